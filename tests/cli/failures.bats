#!/usr/bin/env bats
# Whatever fails costs measurements, and never the command.

load ../support/common

# Measure a command that takes this long, and check that we add under 2 s at each end.
measure_on_time() {
    began=$(date +%s.%N)
    measure sh -c "date +%s.%N; sleep $1; date +%s.%N"
    holds "$(head -n 1 stdout) - $began < 2 && $(stat -c %.9Y stderr) - $(tail -n 1 stdout) < 2"
}

@test "with a driver that hangs from the start, the command starts and we return within 2 s" {
    scenario 'Gpu=A100' 'Fault=nvmlInit_v2 Hang=yes'
    measure_on_time 0
    expect '.complete and .gpu_energy.joules == null and warned("gpu.hung") and .cpu_seconds > 0'
}

@test "a driver that hangs midway keeps the energy so far, and all of the host's figures" {
    scenario 'Gpu=A100 Idle=100' 'Fault=* From=2.2 Hang=yes'
    measure_on_time 3
    expect 'warned("gpu.hung") and warned("energy.gap") and (.gpu_energy | covers(300))'
    expect_rows task 'length > 25'
}

@test "a driver that is slow to start joins late" {
    scenario 'Gpu=A100 Idle=100' 'Fault=nvmlInit_v2 Delay=2.5'
    measure_on_time 3
    expect '(gpus[0].energy.gap_seconds | near(1.1; 0.4)) and (watts | near(100; 7))
        and (warned("gpu.hung") | not)'
}

@test "a driver that crashes the sampler is reported" {
    scenario 'Gpu=A100' 'Fault=nvmlDeviceGetUtilizationRates From=0.5 Crash=yes'
    measure sleep 1
    expect '.complete and warned("sampler.lost") and .gpu_energy.joules > 0'
}

@test "a helper holds none of the command's descriptors, even when stuck" {
    scenario 'Gpu=A100' 'Fault=nvmlInit_v2 Hang=yes'
    start sh -c 'exec gpuward run sh -c ": >ran; sleep 30" <scenario >out 2>err 7>extra'
    eventually test -e ran
    same "$(for pid in $(children 'gw-(gpu|host)'); do readlink /proc/"$pid"/fd/{0,1,2}; done | uniq -c | xargs)" '6 /dev/null'
    for pid in $(children 'gw-(gpu|host|writer)'); do
        lacks "$(ls -l /proc/"$pid"/fd)" "$WORK/extra"
    done
}

@test "an unwritable folder gives one warning and the summary" {
    scenario 'Gpu=A100'
    drop_root
    cd "$WORK" && mkdir -m 555 locked && cd locked
    for option in '' '-o sub/rec'; do
        # shellcheck disable=SC2086
        gw run $option sh -c 'sleep 0.6; exit 3'
        same "$CODE/$(grep -c 'Permission denied' <<<"$ERR")" 3/1
        contains "$ERR" 'Simulated A100'
        lacks "$ERR" 'Recorded in'
    done
}

@test "a full disk gives one warning and the summary, and a later gap is survived" {
    need_root
    unshare -m true || skip "host: cannot make a mount namespace"
    scenario 'Gpu=V100 Idle=100'
    mkdir disk
    wrap_in unshare -m sh -c 'mount -t tmpfs -o size=16k none disk && head -c 12288 /dev/zero >disk/filler &&
        "$@"; cp -r disk/rec .' -
    gw run -o disk/rec --interval 20ms sh -c 'sleep 2; rm disk/filler; sleep 0.3'
    same "$(grep -c 'No space left on device' <<<"$ERR")" 1
    contains "$ERR" '100 W 100 W'
    load_report rec
    expect '.complete and warned("recording.damaged") and (watts | near(100; 2))'
}

@test "a file size limit does not kill us" {
    same "$(ulimit -f 1 && gpuward run -o rec sleep 0.1 2>&1 | grep -cE 'File too large|^Finished')" 2
}

@test "a file system that stops answering does not hold up the end" {
    start gpuward run -o rec sh -c ': >ran; until [ -e go ]; do sleep 0.05; done; date +%s.%N >ended' 2>stderr
    eventually test -e ran
    writer=$(children gw-writer)
    kill -STOP "$writer"
    : >go
    wait "$PID"
    holds "$(stat -c %.9Y stderr) - $(<ended) < 2"
    contains "$(<stderr)" 'did not answer in time'
    contains "$(<stderr)" 'Finished in'
    is_gone "$writer"
}

@test "if every helper is killed, the command goes on and its totals are right" {
    start gpuward run -o rec sh -c ': >ran; sleep 0.5; workload burn 1 0.5; exit 5' 2>stderr
    eventually test -e ran
    # shellcheck disable=SC2046
    kill -KILL $(children 'gw-.*')
    wait "$PID" || same $? 5
    contains "$(<stderr)" 'the process that writes it was killed'
    contains "$(<stderr)" 'sampler was killed'
    [[ $(<stderr) =~ 5[0-4][0-9]\ ms,\ or ]]
}

@test "if we are killed, the command goes on and the helpers go" {
    scenario 'Gpu=A100' 'Fault=* From=0.3 Hang=yes'
    start gpuward run -o rec sh -c 'echo "$GPUWARD_MARKS" >ran; sleep 2
        echo late >>"$GPUWARD_MARKS"; rm "$GPUWARD_MARKS"; : >finished'
    eventually test -s ran
    sleep 0.5
    helpers=$(children 'gw-.*')
    kill -KILL "$PID"
    for pid in $helpers; do
        eventually is_gone "$pid"
    done
    [[ ! -e $(<ran) ]]
    eventually test -e finished
}

@test "after SIGKILL of everything, even at once, the recording opens and says it is partial" {
    start gpuward run -o rec sh -c ': >ran; sleep 30'
    eventually test -e ran
    sleep 0.1
    kill_everything
    load_report rec
    expect '.complete == false and .state == "partial" and warned("recording.partial") and .exit_code == null'
}

@test "a later run removes the files of one that was killed outright, and those of no other" {
    scenario Gpu=A100
    name_files='echo "$GPUWARD_MARKS" "$(echo "$GPUWARD_CAP" | grep -o "/[a-z/]*gpuward-cap-......")" >"$0.new"
        mv "$0.new" "$0"; exec sleep 600'
    start gpuward run -o living-rec --gpu-mem 1G sh -c "$name_files" living.names
    start gpuward run -o killed-rec --gpu-mem 1G sh -c "$name_files" killed.names
    eventually test -e living.names -a -e killed.names
    read -ra living <living.names && read -ra killed <killed.names
    mapfile -t pids < <(children '.*')
    kill -STOP "$PID" "${pids[@]}" && kill -KILL "$PID" "${pids[@]}"
    wait "$PID" || true
    inodes=$(stat -c %i "${living[@]}")
    touch -c -d '1 hour ago' "${living[@]}" "${killed[@]}"
    measure sh -c 'for _ in $(seq 200); do [ -e "$0" ] || [ -e "$1" ] || exit 0; sleep 0.05; done; exit 1' "${killed[@]}"
    same "${#killed[@]} $(stat -c %i "${living[@]}")" "2 $inodes"
    kill -TERM "${STARTED[0]}"
    wait "${STARTED[0]}" || true
}

@test "nothing of ours outlives a run" {
    scenario 'Gpu=A100' 'Fault=* From=0.2 Hang=yes'
    measure sh -c 'pgrep -P $PPID | grep -vx $$; echo "$GPUWARD_MARKS" >marks; sleep 0.4'
    same "$(wc -l <stdout)" 5
    for pid in $OUT; do
        [[ ! -e /proc/$pid ]]
    done
    [[ ! -e $(<marks) ]]
}

@test "an existing recording is never overwritten" {
    measure true
    before=$(cksum rec/*)
    gw run -o rec touch ran
    same "$CODE/$ERR" '125/gpuward: rec already holds a recording; remove it, or choose another -o'
    same "$(cksum rec/*)" "$before"
    [[ ! -e ran ]]
}

@test "runs that start together get a folder each, under the user's umask" {
    umask 077
    seq 8 | xargs -P 8 -I{} gpuward run -q true 3>&-
    same "$(stat -c %a gpuward-*/ gpuward-*/*.gwr | uniq -c | xargs)" '8 700 8 600'
}

@test "a recording that the command removes is warned of" {
    gw run -o rec sh -c 'sleep 0.1; rm -r rec'
    contains "$ERR" 'the recording will be missing or incomplete'
}
