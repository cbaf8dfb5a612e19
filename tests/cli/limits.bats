#!/usr/bin/env bats
# Too few descriptors cost measurements, and never the command.

load ../support/common

# It makes "ran", and exits with 7 on SIGTERM.  A shell would need descriptor 10 for a redirection.
TRAPS_TERM='trap "exit 7" TERM; touch ran; while :; do sleep 0.05; done'

has_started_or_ended() {
    [[ -e ran ]] || is_gone "$PID"
}

# Clock ticks of CPU time that these processes have used.
ticks_of() {
    local pid
    for pid; do
        cat "/proc/$pid/stat"
    done | awk '{ sum += $14 + $15 } END { print sum }'
}

# Below 4, the dynamic loader cannot open a library, so no program starts.
@test "with any limit on descriptors, run refuses and says why, or passes on signals and status" {
    scenario 'Gpu=A100'
    for limit in {4..40}; do
        echo "limit $limit"
        rm -f ran
        start prlimit --nofile="$limit" gpuward run -o "rec$limit" sh -c "$TRAPS_TERM" 2>stderr
        eventually has_started_or_ended
        [[ ! -e ran ]] || kill -TERM "$PID"
        await_end
        if [[ -e ran ]]; then
            same "$CODE" 7
            contains "$(<stderr)" 'exit status 7'
        else
            same "$CODE" 125
            contains "$(<stderr)" 'Too many open files'
            holds "$limit < 16"
        fi
    done
}

@test "if poll fails in the middle of a run, nothing spins and nothing is lost" {
    no_leak_check
    for limit in 0 2; do
        rm -f ran
        start gpuward run -o "rec$limit" sh -c "$TRAPS_TERM" 2>stderr
        eventually test -e ran
        mapfile -t sentinels < <(children gw-witness)
        for pid in "$PID" "${sentinels[@]}"; do
            end_later "$pid"
            prlimit --pid "$pid" --nofile="$limit":
        done
        kill -WINCH -- "-$PID" # each leaves the wait that it began under the old limit
        before=$(ticks_of "$PID" "${sentinels[@]}")
        sleep 1
        holds "$(ticks_of "$PID" "${sentinels[@]}") - $before < 10"
        kill -TERM "$PID"
        await_end
        same "$CODE" 7
        load_report "rec$limit"
        expect '.complete and quiet and .exit_code == 7'
    done
}

@test "a sampler whose poll fails does not spin, and still samples and obeys" {
    scenario 'Gpu=A100'
    start gpuward run -o rec sh -c "$TRAPS_TERM" 2>stderr
    eventually test -e ran
    mapfile -t samplers < <(children 'gw-(host|gpu)')
    same "${#samplers[@]}" 2
    for pid in "${samplers[@]}"; do
        prlimit --pid "$pid" --nofile=1:
    done
    before=$(ticks_of "${samplers[@]}")
    sleep 1
    holds "$(ticks_of "${samplers[@]}") - $before < 10"
    kill -TERM "$PID"
    await_end
    load_report rec
    expect '.complete and .exit_code == 7 and (warned("sampler.lost") | not)'
    expect_rows task 'length >= 8'
}

@test "while poll fails, a signal to the group still arrives once" {
    no_leak_check
    start gpuward run -q -o rec workload log-signals log
    eventually test -s log
    prlimit --pid "$PID" --nofile=0:
    kill -USR1 -- "-$PID"
    sleep 0.3
    kill -USR2 "$PID"
    eventually grep -qx 12 log
    kill -RTMAX "$(head -n 1 log)"
    await_end
    same "$(tail -n +2 log | xargs)" '10 12'
}
