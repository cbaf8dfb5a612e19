#!/usr/bin/env bats
# `gpuward check` in and beside jobs: whose GPUs and processes are whose.

load ../support/common
load ../support/health

@test "inside a job a user checks its GPUs alone, whatever CUDA's variables say" {
    gpu_node 'H100 Recovery=1' H100
    install -m 666 /dev/null calls
    drop_root
    SLURM_JOB_ID=7 SLURM_STEP_GPUS=1 CUDA_VISIBLE_DEVICES=0 check_finds ''
    expect '[.gpus[] | .device, .cuda] == ["/dev/nvidia1", "works"]'
    SLURM_JOB_ID=7 check_finds gpu.none:ok
    contains "$OUT" 'was given no GPU; ask for one'
    unset SLURMD_NODENAME
    SLURM_JOB_ID=7 SLURM_JOB_NODELIST=gpu07 SLURM_JOB_GPUS=0 check_finds gpu.none:ok
    contains "$OUT" 'This shell is on the login host; your allocation is on gpu07'
}

@test "a process is its job's by its cgroup, also under Slurm 26.05's opaque names" {
    gpu_node H100
    configure CheckTimeout=1s
    own_node
    new_cgroup freezer
    wrap_in "${NODE[@]}"
    # shellcheck disable=SC2153 # new_cgroup sets it
    mkdir -p "$CGROUP"/slurm/{job_8,sA65MANGYEKC00}
    # shellcheck disable=SC2034 # teardown removes these
    CGROUPS=("$CGROUP"/slurm/*/ "$CGROUP/slurm" "$CGROUP")
    squat
    on_node sh -c "echo $PID >$CGROUP/slurm/job_8/cgroup.procs"
    check_finds process.leftover:fail
    contains "$OUT" 'from job 8,'
    on_node sh -c "echo $PID >$CGROUP/slurm/sA65MANGYEKC00/cgroup.procs"
    check_finds process.leftover:fail
    contains "$OUT" 'from an earlier job,'
    squat_in_job 9
    squat
    on_node sh -c "echo $PID >$CGROUP/slurm/sA65MANGYEKC00/cgroup.procs"
    check_finds ''
}

@test "GPUs that a device cgroup hides are neither checked nor missed" {
    gpu_node 'H100 Recovery=1' H100
    device_files 2
    slurm_files gpu:2 AutoDetect=nvml
    echo "DevDir=$WORK/root/dev" >>scenario
    new_cgroup devices
    echo 'c 195:0 rw' >"$CGROUP/devices.deny"
    check_finds ''
    expect '[.gpus[].device] == ["/dev/nvidia1"]'
    SLURM_JOB_ID=7 SLURM_JOB_GPUS=0 check_finds ''
}

@test "H11: a stranger on a GPU is named, and no context is opened beside it" {
    gpu_node H100 H100
    configure CheckTimeout=1s
    own_node
    squat -g 1 -m 2048
    check_finds process.leftover:fail
    contains "$OUT" "GPU 0000:11:00.0 (/dev/nvidia1): process $PID (gpusim-load) of user root holds 2.00 GiB"
    same "$(contexts 1)" 0
    configure AllowedProcesses=gpusim-load@nobody
    check_finds process.leftover:fail
    configure 'AllowedProcesses=gpusim*@root'
    check_finds ''
    same "$(contexts 1)" 1
}

@test "a daemon's name excuses only the system's accounts" {
    gpu_node H100
    configure CheckTimeout=1s
    own_node
    mkdir bin && cp "$BUILD/sim/gpusim-load" bin/nv-hostengine
    install -m 666 /dev/null scenario.loads
    spawn bin/nv-hostengine 600
    eventually test -s scenario.loads
    check_finds ''
    : >scenario.loads
    spawn setpriv --reuid=4242 bin/nv-hostengine 600
    eventually test -s scenario.loads
    check_finds process.leftover:fail
}

@test "while a job runs whose GPUs we were not told, no context is opened on any" {
    gpu_node H100 'H100 ComputeMode=3'
    own_node
    squat_in_job 7
    squat -g 0
    check_finds ''
    expect '[.gpus[].cuda] == ["in_use", "may_be_held"]'
    same "$(calls cu)" 0
}
