#!/usr/bin/env bats
# On made-up nodes, every command agrees on which GPU is which.  ../recorded/ does so on real ones.

load ../support/common
load ../support/health
load ../support/hooks
load ../support/agreement

# The addresses of the GPUs that a job is given, by the prolog's record and by its check.
given_to_job() {
    SLURM_JOB_ID=7 SLURM_JOB_GPUS=$1 SLURM_SCRIPT_CONTEXT=prolog_slurmd ask '.gpus[].gpu_pci[5:7]' check --json | xargs
}

@test "where NVML's order is not that of the bus, nor that of the device files" {
    bare_node
    nvidia_files 3b 1 && nvidia_files 10 2 && nvidia_files 20 0
    gpus 'A100 Bus=0x3b Minor=1' 'A100 Bus=0x10 Minor=2' 'A100 Bus=0x20 Minor=0'
    all_commands_agree '3b 10 20'
}

@test "plan ties each device file to its own board's socket, and leaves out a CPU's graphics" {
    [[ -x $BUILD/gpuward-topology ]] || skip 'hwloc is not installed'
    bare_node
    nvidia_files 3b 1 && nvidia_files 10 2 && nvidia_files 20 0
    gpus 'A100 Bus=0x3b Minor=1' 'A100 Bus=0x10 Minor=2' 'A100 Bus=0x20 Minor=0'
    ryzen_graphics 0 06
    socket=0
    for bus in 10 20 3b; do
        put "sys/bus/pci/devices/0000:$bus:00.0/numa_node" "$socket"
        put "sys/bus/pci/devices/0000:$bus:00.0/local_cpulist" "$((4 * socket))-$((4 * socket + 3))"
        socket=$((socket + 1))
    done
    HWLOC_SYNTHETIC='package:3 numa:1(memory=64GiB) core:4 pu:1' gw plan --node here --slurm-version 24.11 -o out
    same "$(grep -o 'File=.*' out/gres.conf | xargs)" \
        'File=/dev/nvidia2 Cores=0-3 File=/dev/nvidia0 Cores=4-7 File=/dev/nvidia1 Cores=8-11'

    slurm_files gpu:3 "$(sed 's/^NodeName=here //' out/gres.conf)"
    same "$(given_to_job 0)/$(given_to_job 1)/$(given_to_job 2)" 10/20/3b
}

@test "with MIG slices, and in a container whose /proc shows no GPUs" {
    bare_node
    gpus 'A100 Slices=3' H100
    slurm_files gpu:4 AutoDetect=nvml
    all_commands_agree '10 11'
}

@test "where AMD's cards are numbered against the bus" {
    bare_node
    amd_card 0 c1 && kfd_node 2 c1 0 128
    amd_card 1 05 && kfd_node 3 05 0 129
    all_commands_agree '05 c1'
}

@test "with the GPUs of three vendors" {
    gpu_node H100 H100
    intel_card 0 03
    amd_card 1 05 && kfd_node 2 05 0 129
    all_commands_agree '10 11 05 03'
}

@test "a GPU that the job may not use moves no other's index" {
    gpu_node 'A100 Denied=yes' A100
    same "$(boards_of_run --devices 1 | cut -d' ' -f1,2)" '1 0000:11:00.0'
    same "$(boards_of_top | cut -d' ' -f1,2)" '1 0000:11:00.0'
    check_agrees 1 '0000:11:00.0 GPU-51a00001-0000-0000-0000-000000000000'
}

@test "a CPU's own graphics takes no place among Slurm's GPUs" {
    hook_node RTX3090 'RTX3090 Recovery=1'
    ryzen_graphics 0 06
    for detector in nvml nvidia NVML; do
        slurm_files gpu:2 "AutoDetect=$detector"
        same "$(given_to_job 0)/$(given_to_job 1)" 10/11
    done
    check_finds gpu.reset_needed:fail
    admits 1 0
    refuses gpu.reset_needed 2 1
}

@test "nor does it make up for a missing GPU" {
    gpu_node RTX3090
    ryzen_graphics 0 06
    slurm_files gpu:2 AutoDetect=nvml
    check_finds gpu.count:fail
    rm slurm.conf
    configure ExpectedGpus=2
    check_finds gpu.count:fail
}

@test "another vendor's GPU takes no place that AutoDetect would not give it" {
    gpu_node H100
    amd_card 0 05 && kfd_node 2 05 0 128
    slurm_files gpu:1 AutoDetect=nvml
    same "$(given_to_job 0)" 10
    slurm_files gpu:1 AutoDetect=rsmi
    same "$(given_to_job 0)" 05
}

@test "each partition of an MI300 is its board's, and the board is shown once" {
    hook_node
    amd_card 0 05
    for partition in {0..7}; do kfd_node $((2 + partition)) 05 "$partition" $((128 + partition)); done
    put sys/class/drm/card0/device/ras/umc_err_count $'ue: 3\nce: 0'
    for line in 'Name=gpu File=/dev/dri/renderD[128-135]' AutoDetect=rsmi; do
        slurm_files gpu:8 "$line"
        same "$(given_to_job 0)/$(given_to_job 3)/$(given_to_job 7)" 05/05/05
        same "$(boards_of_top)" '0 0000:05:00.0 null'
    done
    refuses ecc.uncontained 2 3
}
