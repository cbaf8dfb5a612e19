#!/usr/bin/env bats
# gpuward top, on a node without Slurm.  ../slurm/top.bats has jobs.

load ../support/common
load ../support/health
load ../support/live

need_screen() {
    [[ -x $BUILD/gpuward-top ]] || skip 'the screen was not built'
}

@test "each GPU has its figures, and a process in no job has its user" {
    gpu_node 'H100 Load=0.5' "A100 Process=$$ On=1 Memory=2048"
    look
    expect '.version == 1 and .node == "n1" and (.gpus | map(.gpu)) == ["0", "1"]'
    expect '.gpus[0] | .utilization_ratio == 0.5 and .power_watts == 335 and .power_limit_watts == 700 and
        .history.power_watts == [335] and .jobs == [] and .others == [] and .health.verdict == null'
    expect ".gpus[1].others | length == 1 and (.[0] | .user == \"$(id -un)\" and (.memory_used_bytes | mib) == 2048 and .processes[0].pid == $$)"
    same "$(calls cu)" 0
    gw top --processes
    contains "$OUT" 'n1: 2 GPUs at'
    contains "$OUT" '0 Simulated H100'
    contains "$OUT" '335/700'
    contains "$OUT" '2.0 in no job'
    contains "$OUT" "pid $$"
    holds "$(wc -L <stdout) <= 80"
    gw top --once --user 54321
    contains "$OUT" 'That user has nothing on these GPUs.'
}

@test "what the driver does not give is null, and a failed driver is an error" {
    gpu_node "H100 Process=$$ On=0 Memory=-1 Process=4194304 On=0 Memory=5" \
        'H100 Fault=nvmlDeviceGetComputeRunningProcesses_v3 On=1 Code=15 Fault=nvmlDeviceGetTemperatureV Code=999'
    look
    expect '.gpus[0] | .temperature_celsius == null and .others[0].memory_used_bytes == null and .others[1].user == null'
    expect 'noted("process.hidden") and noted("gpu.unlisted") and noted("health.unknown")'
    gpus 'H100 Fault=* Hang=yes'
    configure CheckTimeout=500ms
    gw top --json
    same "$CODE" 1
    contains "$ERR" 'the GPU driver did not answer'
    expect '.gpus == [] and noted("driver.unreadable")' stdout
    bare_node
    gpus
    look
    expect '.gpus == [] and noted("gpu.none")'
}

@test "MIG slices follow their board, whose power counts once" {
    gpu_node "A100 Slices=2 Process=$$ On=0 Slice=1 Memory=512"
    slurm_files gpu:2 AutoDetect=nvml
    look
    expect '.gpus | map(.slice) == [false, true, true] and (map(.power_watts | numbers) | length) == 1'
    expect '.gpus | map(.others | length) == [0, 0, 1] and (.[2].gpu | test("^0[.][0-9]+$")) and .[1].gpu != .[2].gpu'
}

@test "a process's name cannot drive the terminal" {
    cp "$(command -v sleep)" $'a\e[2J\xff\nb'
    start ./$'a\e[2J\xff\nb' 60
    eventually grep -qa 2J "/proc/$PID/comm"
    gpu_node "H100 Process=$PID On=0 Memory=1"
    gw top -p
    contains "$OUT" 'a\x1b[2J\xff\x0ab'
    look
    expect '.gpus[0].others[0].processes[0].name == "a\u001b[2J\ufffd\nb"'
    need_screen
    open_screen 120 24 'gpuward top -p'
    await_screen "pid $PID .* a.x1b.2J.xff.x0ab"
    close_screen
}

@test "--json with --interval gives a line for each look, and ends with its reader" {
    gpu_node H100
    gpuward top --json --interval 100ms 3>&- | head -n 3 | jq -s . >report.json
    expect 'length == 3 and .[2].unix_seconds > .[0].unix_seconds'
}

@test "wrong usage names the cause" {
    while IFS='|' read -r words cause; do
        # shellcheck disable=SC2086
        gw top $words
        same "$CODE/$OUT" 2/
        contains "$ERR" "$cause"
    done <<'END'
n2|top shows the node that it runs on
--interval 2|'2' needs a unit
--interval 1ms|not between 100ms and 1h
-u no-such-user|no user called 'no-such-user'
END
}

@test "the screen fits 80 by 24, follows a resize, scrolls, and gives the terminal back" {
    need_screen
    gpu_node 'H100 Load=1' H100 H100 H100 H100 H100 H100 "H100 Process=$$ On=7 Memory=1024"
    open_screen 80 24 'stty -g >before; gpuward top --interval 200ms; stty -g >after; true'
    await_screen '^7 +Simulated H100'
    await_screen '^0 .* 100% .* 600/700 .*█$'
    await_screen '^n1: 8 GPUs.{62}[0-9:]{8}$'
    terminal send-keys p
    await_screen "pid $$"
    terminal resize-window -x 50 -y 7
    await_screen '^n1: 8 GPUs.{32}[0-9:]{8}$'
    screen_lacks '^7 '
    terminal send-keys Down Down Down Down
    await_screen '^7 +Simulated H100'
    screen_has '^GPU +Job' && screen_lacks '^3 ' || fail "$(screen)"
    terminal resize-window -x 132 -y 40
    await_screen '^n1: 8 GPUs.{114}[0-9:]{8}$'
    await_screen '^0 .* 100% '
    contains "$(terminal capture-pane -p -e)" '[32m'
    terminal send-keys i
    await_screen 'No job is idle'
    close_screen
    cmp before after
}

@test "a hung driver leaves the keys working, and old figures are marked and then withdrawn" {
    need_screen
    gpu_node 'H100 Load=1'
    open_screen 80 24 'NO_COLOR=1 gpuward top --interval 100ms'
    await_screen '100% '
    lacks "$(terminal capture-pane -p -e)" '[32m'
    feed=$(pgrep -x -P "$(pgrep -x -P "$(terminal display -p '#{pane_pid}')" gpuward-top)" gw-feed)
    gpus 'H100 Fault=* Hang=yes'
    kill -STOP "$(pgrep -P "$feed" -x gw-poll)"
    await_screen 'These figures are [0-9]+ s old'
    await_screen 'There are no figures: the GPU driver did not answer'
    screen_lacks '100% '
    kill -STOP "$feed"
    close_screen
    eventually is_gone "$feed"
}

@test "a screen that the kernel will not let wait ends with the reason, and does not spin" {
    no_leak_check
    need_screen
    need_tool prlimit
    gpu_node 'H100 Load=1'
    open_screen 80 24 'gpuward top --interval 100ms'
    await_screen '100% '
    # poll() refuses more descriptors than the limit on open files.
    prlimit --nofile=1: --pid "$(pgrep -x -P "$(terminal display -p '#{pane_pid}')" gpuward-top)"
    await_screen '^gpuward: cannot wait for keys and figures: Invalid argument'
    await_screen '^status 1'
}

@test "without the screen's program, top says what to do instead" {
    gpu_node H100
    mkdir bin && cp "$BUILD/gpuward" bin/
    open_screen 200 24 'bin/gpuward top; bin/gpuward top --once'
    await_screen 'built without ncurses'
    await_screen '^0 +Simulated H100'
}

@test "every key of the JSON, and every warning, is in the manual" {
    gpu_node "H100 Process=$$ On=0 Memory=1"
    look
    for name in $(grep -ohE '\{"[a-z_.]+",' "$SOURCE"/src/live/top/{top,json}.c | tr -d '{",') $(jq -r '[paths | .[] | strings] | unique[]' report.json); do
        grep -qF "\`$name\`" "$SOURCE/docs/top.md" || fail "docs/top.md lacks $name"
    done
}
