#!/usr/bin/env bats
# --from and --to.

load ../support/common
load ../support/logs

STORED=$BATS_TEST_DIRNAME/../data/v1

@test "a window is given by durations or by clock times" {
    smi_log 1 >log
    export TZ=Etc/GMT-2
    while read -r from to; do
        report log --from "$from" --to "$to"
        expect '.wall_seconds == 3 and .window == {start_seconds: 12, whole_seconds: 20}
            and .start_unix_seconds == 1784016012 and .gpu_energy.joules == 450.75'
    done <<'END'
12s 15s
-8s -5s
10:00:12 10:00:15
2026-07-14T10:00:12 15000ms
2026-07-14T08:00:12Z 2026-07-14T09:00:15+01:00
1784016012 08:00:15Z
2026-07-14T10:00:12+05:30 2026-07-14T10:00:15+05:30
END
    contains "$(gpuward report log --from 12s)" 'Part of a run of 20.0 s, from 12.0 s in: 8.00 s'
}

@test "a time of day may lie beyond midnight" {
    smi_log 1 20 86390 >log
    report log --from 23:59:58 --to 00:00:03
    expect '.wall_seconds == 5 and .window.start_seconds == 8'
    report log --from 00:00:03
    expect '.wall_seconds == 7'
}

@test "the parts of a run add up to the whole" {
    sums='[.cpu_seconds, .nodes[0].tasks[0].read_bytes, (.nodes[0].gpus[].energy.joules), .nodes[0].whole_node.cpu_dram_joules]'
    for window in '' '--to 1.55s' '--from 1.55s --to 2.71s' '--from 2.71s'; do
        # shellcheck disable=SC2086
        gpuward report --json "$STORED" $window | jq -c "$sums"
    done | jq -s transpose >parts.json
    expect 'length == 6 and all((.[1:] | add) / .[0] | near(1; 0.01))' parts.json
}

@test "a window has its own phases and peaks, and gives no advice" {
    report "$STORED" --from 1.5s --to 2.5s
    expect '(.phases | map(select(.wall_seconds > 0) | [.name, .wall_seconds])) == [["train", 1]] and .advice == []'
    report "$STORED" --to 1s
    expect 'gpus[0].peak_power_watts < 100'
    measure sh -c 'workload hold 200 0.3; exec workload hold 20 1'
    report rec --from -0.5s --to -0.2s
    expect '.peak_memory_bytes | mib | near(20; 10)'
}

@test "a window's peak is never above the run's" {
    need_tool python3
    head -c 200M /dev/zero >data # its pages are counted in our cgroup, and in the command's RSS
    new_cgroup memory
    measure python3 -c 'import mmap, time; data = open("data"); own = b"x" * (30 << 20)
pages = mmap.mmap(data.fileno(), 0, prot=mmap.PROT_READ); pages.find(b"x"); time.sleep(1.5)'
    peak=$(jq .peak_memory_bytes report.json)
    report rec --from -1s --to -0.3s
    expect ".peak_memory_bytes | . > 30 * 1048576 and . <= $peak"
}

@test "a window cuts every node of a job at the same moment" {
    make-recording rec 3 2 100 1
    report rec --from 2.5s --to 7.5s
    expect '[.nodes[].gpus[].wall_seconds] == [5, 5, 5, 5, 5, 5] and .complete and (.cpu_seconds | near(330; 30))'
}

@test "a window that misses the run is refused, and one that reaches beyond it is told so" {
    smi_log 1 >log
    refused 1 'leave none of the run, which lasts 20.0 s from 2026-07-14 10:00:00' report log --from 1min
    refused 1 'leave none of the run' report log --to 09:00
    refused 1 '--from must be earlier than --to' report log --from 5s --to 3s
    refused 2 "'5' needs a unit" report log --from 5
    refused 2 'could be day first or month first' report log --from '07/08/2026 10:00'
    refused 2 "--to: '25:61' is no time" report log --to 25:61
    columns 7 <log >untimed
    refused 1 'the run has no clock times' report untimed --interval 1s --from 10:00
    report log --from 09:59 --to 5s
    expect '.wall_seconds == 5 and warned("window.beyond")'
}

@test "a calibrated site states a tighter tolerance" {
    smi_log 1 | sed 's/A100-SXM4-40GB/Quadro RTX 6000/' >log
    report log --from 1s --to 9s
    expect '.gpu_energy | .joules == 800 and .low_joules < 720 and .high_joules >= 880'
    echo PowerTolerance=2% >>gpuward.conf
    report log --from 1s --to 9s
    expect '.gpu_energy | .low_joules == 784 and .high_joules == 816'
}
