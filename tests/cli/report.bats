#!/usr/bin/env bats

load ../support/common

STORED=$BATS_TEST_DIRNAME/../data/v1

@test "report prints what run printed" {
    scenario 'Gpu=H100' 'Gpu=P100'
    measure sh -c 'gpuward mark work; gpusim-load 1.1'
    same "$(printf '\n%s' "$(gpuward report "$WORK/rec")")" "$ERR"
    [[ $ERR =~ Measuring\ cost\ [0-9.]+\ ms\ of\ CPU ]]
    expect '.overhead_cpu_seconds > 0'
}

@test "report works while the run goes on" {
    scenario 'Gpu=V100 Idle=100'
    start gpuward run -q -o rec sleep 30
    sleep 2.2
    load_report rec
    expect '.state == "running" and .complete == false and .wall_seconds > 1
        and (watts | near(100; 3)) and quiet and .advice == []'
    contains "$(gpuward report rec)" 'Still running after'
}

@test "eight GPUs and advice fit a screen of 80 by 24" {
    scenario 'Gpu=H100'{,,,,,,,}
    SLURM_JOB_ID=77 measure sh -c "gpusim-load -g 2 1.2 & gpusim-load -g 5 1.2; : $(seq -s ' ' 100)"
    holds "$(gpuward report rec | wc -l) <= 24 && $(wc -L <stderr) <= 80"
    contains "$ERR" 'in job 77'
    contains "$ERR" 'left GPUs 0, 1, 3, 4, 6 and 7 idle'
    expect '.advice | map([.id, .paste]) == [["gpu.idle", null]]'
    lacks "$ERR" $'\033'
}

@test "advice about an idle GPU can be pasted" {
    scenario 'Gpu=H100' 'Gpu=H100'
    measure gpusim-load -g 1 1.2
    $(jq -r '.advice[0].paste' report.json) -q -o again gpusim-load -g 1 1.2
    load_report again
    expect '(gpus | map(.index) == [1]) and .advice == []'
}

@test "far more memory requested than used is advice, whose line must wait for the job's end" {
    export SLURM_JOB_ID=7 SLURM_CPUS_ON_NODE=4
    SLURM_MEM_PER_CPU=16384 measure workload hold 100 1
    expect '(.nodes[0].memory_requested_bytes | mib) == 65536'
    expect '.advice | map([.id, .paste]) == [["memory.unused", "gpuward report 7"]]'
    SLURM_MEM_PER_NODE=0 measure workload hold 100 1
    expect '.advice == []'
}

@test "any command line can be recorded and shown" {
    measure true $'\033]0;title\a\n\xff' "$(head -c 100000 /dev/zero | tr '\0' x)" more
    expect '.command | .[1] == "\u001b]0;title\u0007\n\ufffd" and .[-1] == "..."'
    lacks "$ERR" $'\033'
}

@test "the stored version 1 recording gives the same report" {
    load_report "$STORED"
    # Later releases may add keys, reword text, and refine the range.  Two phases are too short for the sensor.
    jq --slurpfile old "$STORED.json" '. as $new | $old[0]
        | del(.warnings, .advice, (.. | .low_joules?, .high_joules?))
        | del(.phases[0, 3].gpu_energy, .phases[0].gpu_utilization_ratio) | . as $old
        | [paths(type != "object" and type != "array") as $path
           | select(($new | getpath($path)) != ($old | getpath($path))) | $path]' report.json >changed.json
    expect '. == []' changed.json
    expect '.complete and (.phases | length) == 4 and (whole.meters | length) == 2'
}

@test "a damaged recording keeps its totals, and says that it is damaged" {
    cp "$STORED"/*.gwr damaged.gwr
    dd if=/dev/zero of=damaged.gwr bs=1 seek=12 count=4096 conv=notrunc 2>/dev/null
    load_report damaged.gwr
    expect "warned(\"recording.damaged\")
        and (.gpu_energy.joules / $(jq .gpu_energy.joules "$STORED.json") | near(1; 0.001))"
    expect ".cpu_seconds == $(jq .cpu_seconds "$STORED.json")"
}

@test "a file that is no recording gets a message that names the cause" {
    whole=("$STORED"/*.gwr)
    mkdir folder
    : >empty
    echo 'Dear diary' >foreign
    head -c 10 "${whole[0]}" >stub
    head -c 200 "${whole[0]}" >short
    { head -c 8 "${whole[0]}" && printf '\2\0\0\0'; } >newer
    tr -d '\r' <"${whole[0]}" >converted
    while IFS=: read -r file cause; do
        gw report "$file"
        same "$CODE/$OUT" 1/
        contains "$ERR" "$file"
        contains "$ERR" "$cause"
    done <<'END'
missing:No such file or directory
folder:holds no .gwr file
empty:the file is empty
foreign:not a gpuward recording
stub:cut short
short:cut short
newer:format version 2
converted:binary mode
END
}

@test "a result that cannot be written is a failure" {
    CODE=0
    gpuward report "$STORED" >/dev/full 2>stderr || CODE=$?
    same "$CODE/$(<stderr)" '1/gpuward: cannot write the result: No space left on device'
}

@test "no advice resizes a job that the run saw only part of" {
    scenario 'Gpu=H100'
    export SLURM_JOB_ID=7 SLURM_MEM_PER_NODE=65536
    measure sleep 1.1
    expect '.advice | map(.id) == ["gpu.idle", "memory.unused"]'
    SLURM_NTASKS=4 measure sleep 1.1
    expect '.advice == []'
    cp "$BUILD/tests/workload" docker
    measure ./docker hold 1 1.1
    expect '.advice == [] and warned("process.launcher")'
}

@test "a GPU that was used between readings, or hardly watched, is not called idle" {
    scenario 'Gpu=H100'
    measure --interval 1s sh -c 'sleep 0.4; gpusim-load -m 5000 0.5; sleep 0.5'
    expect '.advice == [] and gpus[0].job_peak_memory_bytes == null'
    scenario 'Gpu=H100' 'Fault=* From=0.5 Hang=yes'
    measure sleep 1.5
    expect '.advice == []'
}

@test "a slow report shows progress, but only on a terminal" {
    need_tool tmux
    slowly="{ sleep 1.3; cat '$STORED'/*.gwr; } | gpuward report /dev/stdin >text"
    same "$(sh -c "$slowly" 2>&1)" ''
    tmux -S "$WORK/tmux" -f /dev/null new-session -d "export PATH='$PATH'; $slowly; sleep 30" \; \
        pipe-pane "cat >$WORK/seen" 3>&-
    eventually grep -q 'Reading: .* of the run so far' seen
}
