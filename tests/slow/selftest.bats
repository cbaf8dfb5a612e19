#!/usr/bin/env bats
# The self-test's stages that take real time, on the simulator.

load ../support/common
load ../support/health
load ../support/doctor

RELEASE=${GPUWARD_GUEST_BUILD:-$SOURCE/build/release}

# beside NAME STAGES GPU: run it in the background, on a simulated node of its own.
beside() {
    echo "Gpu=$3" >"$1"
    GPUWARD_SIM=$WORK/$1 start gpuward doctor --selftest --json --only "$2" >"$1.json"
}

# ended NAME PASSED
ended() {
    cp "$1.json" report.json
    expect ".passed == $2"
}

@test "each fault of a sensor or a driver shows in its own stage" {
    beside gain energy 'V100 Busy=200 CounterGain=1.4' # under the board's 300 W, which would be a second fault
    beside stuck sensor,energy 'H100 StuckFrom=0'
    beside none sensor,energy 'P100'
    beside flat energy 'T4 Busy=10'
    beside blocks slowdown 'H100 Fault=nvmlDeviceGetFieldValues Delay=0.06 Blocks=yes'
    beside hangs calls,cuda 'H100 Fault=nvmlDeviceGetPersistenceMode Hang=yes'
    beside unlisted layer3 'H100 Fault=nvmlDeviceGetComputeRunningProcesses_v3 Code=999'
    beside busy cuda 'H100 Load=0.5' 2>busy.said
    beside joined sensor,slowdown,layer2 "H100 Log=$WORK/joined.calls"
    eventually awk '/GetFieldValues/ { calls++ } END { exit calls < 20 }' joined.calls # the first stage has begun
    GPUWARD_SIM=$WORK/joined gpusim-load 12 3>&-
    wait "${STARTED[@]}" || true

    ended gain false && stage_is energy fail 'of integrated power' '.counter_joules / .integrated_joules | near(1.4; 0.15)'
    ended stuck false && stage_is sensor fail 'the counter stands still' && stage_is energy fail 'stood still'
    ended none true && stage_is energy skip 'no energy counter; the load took power from 30 W to 220 W'
    ended flat true && stage_is energy warn 'from 10 W to 10 W'
    ended blocks false && stage_is slowdown fail 'slower' '.slowdown_ratio > 0.3'
    ended hangs false && stage_is calls fail 'no answer from nvmlDeviceGetPersistenceMode in 15.0 s' && stage_is cuda pass
    ended unlisted false && stage_is layer3 fail 'the driver gives no entry for a process that took 2.12 GiB'
    contains "$(<busy.said)" 'it is 50% busy'
    ended joined false && stage_is slowdown fail 'the GPU is no longer free: process' && stage_is layer2 skip stopped
}

@test "on cgroup v2, the driver's limit is tried in a cgroup of its own, which is then gone" {
    need_root
    [[ $(uname -m) == x86_64 ]] && command -v apt-get >/dev/null || skip 'host: needs Debian on x86-64'
    need_tool qemu-system-x86_64
    cd "$SOURCE"
    tests/guest/vm build/guest env "BUILD=$RELEASE" bash tests/support/selftest-in-guest >"$WORK/said" 3>&- || fail "$(<"$WORK/said")"
    said=$(<"$WORK/said")
    contains "$said" 'Limits=yes: Cap: the driver pass held 9 of 10 paths'
    contains "$said" 'LimitsIgnored=yes: Cap: the driver fail held 0 of 10 paths'
    contains "$said" "below: Cap: the driver skip this process's cgroup does not hand down the misc controller"
    contains "$said" 'killed: left [] handed down []'
}
