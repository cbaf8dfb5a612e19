#!/usr/bin/env bats
# The command runs as it would without us.

load ../support/common

@test "the exit status is the command's, and so is death by a signal" {
    gw run -q sh -c 'exit 42'
    same "$CODE/$OUT/$ERR" 42//
    for signal in 2 9 11 15; do
        workload account gpuward run -o "rec$signal" sh -c "ulimit -c 0; kill -$signal \$\$" \
            >stdout 2>stderr
        contains "$(<stdout)" "signal $signal "
        contains "$(<stderr)" "Ended by signal $signal"
    done
    load_report rec15
    expect '.complete and .exit_signal == 15 and .exit_code == null'
}

@test "a command that cannot start gives 126 or 127, and no recording" {
    gw run -o rec no-such-command
    same "$CODE/$ERR" "127/gpuward: cannot run 'no-such-command': No such file or directory"
    gw run -o rec ./scenario
    same "$CODE" 126
    gw run -o rec A=b true
    contains "$ERR" "put 'env' before an assignment"
    [[ ! -e rec ]]
}

@test "stdin, stdout and stderr pass through, and the summary is on stderr" {
    head -c 300000 /dev/urandom >in
    gpuward run sh -c 'cat; echo own >&2' <in >out 2>stderr
    cmp in out
    same "$(head -n 1 stderr)" own
    contains "$(<stderr)" 'Finished in'
}

@test "the command has exactly the descriptors that we were given" {
    list='for fd in 0 1 2 3 4 5 6 7 8 9 10 11 12; do [ ! -e /proc/$$/fd/$fd ] || open="$open $fd"; done
        echo $open >&7'
    sh -c "$list" 7>plain <&- >&- 2>&-
    gpuward run sh -c "$list" 7>wrapped <&- >&- 2>&-
    same "$(<wrapped)" "$(<plain)"
}

@test "when the command closes a pipe, its reader sees the end at once" {
    mkfifo out extra
    for kernel in '' 'workload old-kernel'; do
        start sh -c "exec $kernel gpuward run -q sh -c 'exec >&- 7>&-; sleep 30' >out 7>extra"
        timeout 10 paste out extra
    done
}

@test "the signal mask, ignored signals, limits, umask and group are untouched" {
    show=(grep -hE '^(Sig(Blk|Ign)|Umask|NSpgid|NSsid|Max)' /proc/self/status /proc/self/limits)
    ulimit -Sn 500
    same "$(workload odd-state gpuward run -q "${show[@]}")" "$(workload odd-state "${show[@]}")"
}

@test "the environment gains only GPUWARD_MARKS, and is not recorded" {
    export SECRET=hunter2
    same "$(diff <(env -u _) <(gpuward run -q -o rec env -u _) | grep '^[<>]' | cut -d= -f1)" '> GPUWARD_MARKS'
    same "$(grep -ac hunter2 rec/*)" 0
}

@test "options after the command are the command's" {
    gw run -q echo -q --help -- x
    same "$OUT" '-q --help -- x'
}

@test "a closed stderr pipe does not change the exit status" {
    mkfifo pipe
    start sh -c ': <pipe'
    same "$(workload account sh -c 'exec gpuward run sh -c "sleep 0.3; exit 3" 2>pipe' | cut -d' ' -f1,2)" 'exit 3'
}

@test "a signal that the command sends to its parent reaches ours" {
    for after in 'sleep 0.3' :; do
        sh -c 'trap "echo got" USR1
            gpuward run -q sh -c "kill -USR1 \$PPID; $0; echo survived"; echo $?' "$after" >stdout
        same "$(xargs <stdout)" 'survived got 0'
    done
}

@test "the summary waits for a stream that the command left full and non-blocking" {
    gpuward run sh -c 'dd if=/dev/zero bs=4k oflag=nonblock >&2 2>/dev/null' 2>&1 |
        { sleep 1 && tr -d '\0'; } >stderr
    contains "$(<stderr)" 'Measuring cost'
}
