#!/usr/bin/env bats
# Which GPUs are the command's, and who else is on them.

load ../support/common

# The PCI buses of the GPUs that a run measures.
buses() {
    measure "$@" true
    jq -r '[.nodes[0].gpus[].gpu_pci[5:7]] | join(" ")' report.json
}

# Put gw() in a device cgroup that allows, of these stand-in GPUs, only one minor number.
allow_only_minor() {
    new_cgroup devices
    mkdir root/dev
    for minor in {0..7}; do
        mknod "root/dev/nvidia$minor" c 195 "$minor" || skip "host: cannot make device files"
    done
    echo a >"$CGROUP/devices.deny"
    echo 'c 1:* rw' >"$CGROUP/devices.allow"
    echo "c 195:$1 rw" >"$CGROUP/devices.allow"
}

@test "M2: a device file's minor number is not NVML's index" {
    allow_only_minor 0
    scenario 'Gpu=A100 Idle=50 Minor='{6,1,2,3,4,5} 'Gpu=A100 Idle=300 Minor=0' 'Gpu=A100 Idle=50 Minor=7'
    measure sleep 2
    expect '(gpus | map(.index) == [6]) and (watts | near(300; 16))'
}

@test "M3: the job's GPU 0 is the host's GPU 1, whether or not the driver renumbers" {
    allow_only_minor 1
    for renumber in '' "DevDir=$WORK/root/dev"; do
        scenario "$renumber" 'Gpu=A100' 'Gpu=A100'
        CUDA_VISIBLE_DEVICES=0 measure true
        expect 'gpus | map(.gpu_uuid) == ["GPU-51a00001-0000-0000-0000-000000000000"]'
    done
}

@test "a GPU that the driver refuses is left out, with no alarm" {
    scenario 'Gpu=A100 Denied=yes' 'Gpu=A100'
    same "$(CUDA_VISIBLE_DEVICES=0 buses)" 11
    expect 'warned("gpu.driver") | not'
    scenario 'Gpu=A100 Denied=yes'
    same "$(buses)" ''
    contains "$(<stderr)" 'ask for one with --gpus=1'
}

@test "CUDA_VISIBLE_DEVICES is read as CUDA reads it" {
    scenario 'Gpu=A100 Bus=0x30' 'Gpu=A100 Bus=0x10' 'Gpu=A100 Bus=0x20'
    same "$(buses)" '30 10 20'
    same "$(CUDA_VISIBLE_DEVICES=0 buses)" 10
    same "$(CUDA_VISIBLE_DEVICES='2, 1' buses)" '30 20'
    same "$(CUDA_VISIBLE_DEVICES=0,-1,1 buses)" 10
    same "$(CUDA_VISIBLE_DEVICES=1,1 buses)" 20
    same "$(CUDA_VISIBLE_DEVICES=GPU-51a00002 buses)" 20
    same "$(CUDA_VISIBLE_DEVICES=0 buses env A=b CUDA_VISIBLE_DEVICES=2)" 30
    same "$(CUDA_VISIBLE_DEVICES=0 buses env -u A -C / -- CUDA_VISIBLE_DEVICES=2)" 30
    same "$(CUDA_VISIBLE_DEVICES=0 buses env -u CUDA_VISIBLE_DEVICES)" '30 10 20'
    same "$(CUDA_VISIBLE_DEVICES=0 buses env -i)" '30 10 20'
    for none in '' 3 NoDevFiles GPU-51a; do
        same "$(CUDA_VISIBLE_DEVICES=$none buses)" ''
        contains "$(<stderr)" "CUDA_VISIBLE_DEVICES='$none' names none of the 3 NVIDIA GPUs"
    done
}

@test "among GPUs of several models, CUDA's ordinal 0 is the fastest" {
    scenario "Log=$WORK/calls" 'Gpu=T4' 'Gpu=H100'
    same "$(CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=0 buses)" 10
    same "$(CUDA_VISIBLE_DEVICES=GPU-51a00000 buses)" 10
    same "$(CUDA_VISIBLE_DEVICES=0,1 buses)" '10 11'
    lacks "$(<calls)" cuInit
    same "$(CUDA_VISIBLE_DEVICES=0 buses)" 11
    rm driver/libcuda.so.1
    CUDA_VISIBLE_DEVICES=0 measure true
    contains "$ERR" 'set CUDA_DEVICE_ORDER=PCI_BUS_ID'
}

@test "a MIG slice has its own memory and processes, under either of its names" {
    scenario 'Gpu=A100 Slices=4' 'Process=1 On=0 Slice=0 Memory=9000'
    for name in MIG-51a00000-0002 MIG-GPU-51a00000-0000-0000-0000-000000000000/9/0; do
        CUDA_VISIBLE_DEVICES=$name measure gpusim-load -s 2 -m 700 0.7
        expect 'gpus[0] | .mig_uuids == ["MIG-51a00000-0002-0000-0000-000000000000"]
            and ([.memory_total_bytes, .peak_memory_bytes, .job_peak_memory_bytes] | map(mib)) == [20480, 700, 700]'
        expect 'warned("gpu.shared") | not'
    done
}

@test "--devices takes indexes, UUIDs and PCI addresses, and overrides the environment" {
    scenario 'Gpu=A100 Bus=0x3b' 'Gpu=A100 Bus=0x10' 'Gpu=A100 Bus=0x20'
    export CUDA_VISIBLE_DEVICES=
    same "$(buses --devices 0)" 3b
    same "$(buses --devices 00000000:3B:00.0,GPU-51a00002,2)" '3b 20'
}

@test "a wrong --devices stops before the command, and leaves nothing" {
    scenario 'Gpu=A100' 'Gpu=A100'
    gw run -o rec --devices 0,7 touch ran
    same "$CODE" 125
    contains "$ERR" "--devices: '7' is not the index, UUID or PCI address of any of the 2 GPUs"
    gw run -o rec --devices GPU-51a touch ran
    contains "$ERR" 'matches 2 GPUs'
    [[ ! -e ran && ! -e rec ]]
}

@test "a stranger's process makes a GPU shared, and its memory is not the job's" {
    scenario 'Gpu=A100' "Process=$$ On=0 Memory=5000"
    measure sh -c 'gpusim-load -m 100 -l 0.5 1 & setsid -f gpusim-load -m 20 -l 0.5 1; wait'
    expect 'gpus[0] | .shared and (.job_peak_memory_bytes | mib) == 120 and (.peak_memory_bytes | mib) == 5120'
    expect 'warned("gpu.shared")'
}

@test "in a container, a host's pid that was there before the command is a stranger" {
    need_root
    unshare -pf --mount-proc true || skip "host: cannot make a pid namespace"
    scenario 'Gpu=A100 Load=1' 'Process=31000 On=0 Memory=5000'
    wrap_in unshare -pf --mount-proc
    measure sleep 1.5
    expect 'gpus[0] | .shared and .job_peak_memory_bytes == null'
    expect 'warned("gpu.owners") and .advice == []'
}

@test "in a container, memory that no listed process holds means a neighbour" {
    need_root
    unshare -pf --mount-proc true || skip "host: cannot make a pid namespace"
    wrap_in unshare -pf --mount-proc
    scenario 'Gpu=H100 Unowned=40000 Load=0.9' 'Gpu=A100 Slices=2 Unowned=107' 'Gpu=H100'
    measure gpusim-load -g 2 -m 9000 1.1
    expect '[gpus[0, 2].shared] == [true, false] and warned("gpu.shared") and warned("gpu.owners")'
    expect '[gpus[].job_peak_memory_bytes | mib] == [0, 0, 9000]'
    contains "$ERR" 'GPU 0: shared with other processes'
    scenario 'Gpu=H100 Coherent=yes Unowned=20000'
    measure sleep 0.3
    expect 'warned("gpu.owners") and (warned("gpu.shared") | not)'
}

@test "the longer records of early 535 drivers give the right processes" {
    scenario 'Gpu=A100 LongRecords=yes'
    measure sh -c 'gpusim-load -m 1000 1 & gpusim-load -m 2000 1 & gpusim-load -m 4000 1; wait'
    expect 'gpus[0] | (.job_peak_memory_bytes | mib) == 7000 and .shared == false'
}

@test "a driver that will not start is explained, and the rest is still measured" {
    scenario 'Gpu=A100' 'Fault=nvmlInit_v2 Code=18'
    measure true
    expect '.gpu_energy.joules == null and warned("gpu.driver") and .cpu_seconds > 0'
    contains "$ERR" 'different versions; the node needs a reboot'
    rm driver/*
    measure true
    contains "$ERR" "cannot load NVIDIA's library"
}

@test "an Intel GPU has energy from its counter alone" {
    card=sys/class/drm/card1/device
    put $card/uevent $'DRIVER=i915\nPCI_ID=8086:56C0\nPCI_SLOT_NAME=0000:4d:00.0\n'
    put $card/hwmon/hwmon4/energy1_input 1000000
    measure sh -c "sleep 1.03; echo 91000000 1<>root/$card/hwmon/hwmon4/energy1_input; sleep 0.02"
    expect 'gpus[0] | .vendor == "Intel" and .energy.basis == "counter" and (.energy.joules | near(90; 9))'
}

@test "an APU is left out beside a discrete GPU, and labelled when it is measured" {
    card=sys/class/drm/card0/device
    put $card/uevent $'DRIVER=amdgpu\nPCI_ID=1002:164E\nPCI_SLOT_NAME=0000:c1:00.0\n'
    printf '\200\0\2\1' >root/$card/gpu_metrics
    same "$(buses)" c1
    expect 'warned("gpu.apu")'
    scenario 'Gpu=H100'
    same "$(CUDA_VISIBLE_DEVICES=0 buses)" 10
    same "$(buses --devices 1)" c1
}
