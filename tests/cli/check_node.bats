#!/usr/bin/env bats
# `gpuward check`: which GPUs a node should have, and which of them are checked.

load ../support/common
load ../support/health

@test "a node with no GPUs is ok, unless some are expected" {
    bare_node
    scenario Fault=nvmlInit_v2 Code=9
    check_finds gpu.none:ok
    configure ExpectedGpus=2
    check_finds driver.not_loaded:fail
    rm driver/*
    check_finds driver.library:fail
    configure ExpectedGpus=0
    check_finds gpu.none:ok
}

@test "GPUs on the bus with no driver fail, but not those of a guest, a screen or an audio function" {
    bare_node
    scenario Fault=nvmlInit_v2 Code=9
    pci_device 0000:20:00.0 0x10de 0x030200 vfio-pci
    pci_device 0000:20:00.1 0x10de 0x040300 snd_hda_intel
    pci_device 0000:21:00.0 0x1002 0x030000 radeon
    pci_device 0000:22:00.0 0x10de 0x068000
    check_finds gpu.none:ok
    pci_device 0000:23:00.0 0x10de 0x030200 nouveau
    check_finds driver.not_loaded:fail
}

@test "H7: one GPU of eight that the driver did not take is named by its address" {
    gpu_node H100 H100 H100 H100 H100 H100 H100
    slurm_files gpu:8 AutoDetect=nvml
    pci_device 0000:b3:00.0 0x10de 0x030200
    kernel_says 'NVRM: The NVIDIA GPU 0000:b3:00.0\x0aNVRM: (PCI ID: 10de:26b5) installed in this system has\x0aNVRM: fallen off the bus and is not responding to commands.'
    check_finds 'gpu.count:fail gpu.lost:fail gpu.missing:fail'
    expect '[.findings[] | select(.id != "gpu.count") | .gpu_pci] == ["0000:b3:00.0", "0000:b3:00.0"]'
    contains "$OUT" 'slurm.conf promises 8 GPUs, but the driver has 7'
}

@test "a GPU that gres.conf lists must be there, and one that it leaves out may be broken" {
    gpu_node H100 'H100 Recovery=1' H100
    slurm_files gpu:2 'Name=gpu File=/dev/nvidia[0,2]'
    check_finds ''
    expect '[.gpus[].device] == ["/dev/nvidia0", "/dev/nvidia2"]'
    slurm_files gpu:2 'Name=gpu File=/dev/nvidia[0,3]'
    check_finds gpu.missing:fail
    contains "$OUT" /dev/nvidia3
}

@test "gres.conf may name MIG instances by their files in /dev/nvidia-caps" {
    gpu_node A100 'A100 Slices=2'
    mkdir -p root/proc/driver/nvidia/capabilities/gpu1/mig/gi{1,2}
    for detect in off nvml; do
        slurm_files gpu:3 AutoDetect=$detect 'Name=gpu File=/dev/nvidia0' 'Name=gpu File=/dev/nvidia-caps/nvidia-cap[147,157]'
        check_finds ''
        expect '[.gpus[].device] == ["/dev/nvidia0", "/dev/nvidia1"]'
        SLURM_JOB_ID=7 SLURM_JOB_GPUS=2 check_finds ''
        expect '[.gpus[].device] == ["/dev/nvidia1"]'
    done
    slurm_files gpu:1 'Name=gpu File=/dev/nvidia-caps/nvidia-cap12'
    check_finds mig.missing:fail
}

@test "a GPU's MultipleFiles may start with one that all GPUs share" {
    gpu_node H100 'H100 Recovery=1'
    slurm_files gpu:1 'Name=gpu MultipleFiles=/dev/nvidiactl,/dev/nvidia-uvm,/dev/nvidia0'
    check_finds ''
    expect '[.gpus[].device] == ["/dev/nvidia0"]'
}

@test "with AutoDetect, gres.conf may list only some of the GPUs" {
    gpu_node H100 H100 H100
    slurm_files gpu:3 AutoDetect=nvml 'Name=gpu File=/dev/nvidia0'
    check_finds ''
    expect '.gpus | length == 3'
    SLURM_JOB_ID=7 SLURM_JOB_GPUS=2 check_finds ''
    expect '[.gpus[].device] == ["/dev/nvidia2"]'
}

@test "a change to Slurm's files shows at once, though they are not read each time" {
    gpu_node H100 H100
    slurm_files gpu:1 'Include gpus.conf'
    echo 'Name=gpu File=/dev/nvidia0' >gpus.conf
    sleep 2
    check_finds ''
    check_finds ''
    expect '[.gpus[].device] == ["/dev/nvidia0"]'
    echo 'Name=gpu File=/dev/nvidia1' >gpus.conf
    check_finds ''
    expect '[.gpus[].device] == ["/dev/nvidia1"]'
}

@test "a GPU that the site has excluded from the driver is not missed" {
    gpu_node H100
    nvidia_files 11 1
    sed -i 's/Excluded:.*/Excluded:\t Yes/' root/proc/driver/nvidia/gpus/0000:11:00.0/information
    check_finds ''
}

@test "GPUs of a maker that we cannot check are no failure" {
    bare_node
    put sys/class/drm/card0/device/uevent "$(printf 'DRIVER=xe\nPCI_SLOT_NAME=0000:29:00.0')"
    slurm_files gpu:1 AutoDetect=oneapi
    check_finds gpu.unsupported:ok
}

@test "--devices takes indexes, addresses and UUIDs, and says what it cannot find" {
    gpu_node H100 'H100 Recovery=1' H100 'A100 Slices=2'
    check_finds '' --devices 0,12:00,MIG-51a00003-0001
    expect '[.gpus[].gpu_pci] == ["0000:10:00.0", "0000:12:00.0", "0000:13:00.0"]'
    check_finds gpu.reset_needed:fail --devices GPU-51a00001
    gw check --devices 4 && same "$CODE" 3
    contains "$ERR" "'4' is not the index, UUID or PCI address of any of the 4 GPUs"
    gw check --devices GPU-51a && same "$CODE" 3
    contains "$ERR" 'matches 4 GPUs'
}

@test "where /proc shows no GPUs, as in some containers, the library is asked" {
    bare_node
    gpus H100 'H100 Recovery=1'
    check_finds gpu.reset_needed:fail
    expect '[.gpus[].verdict] == ["ok", "fail"]'
    gpus 'H100 Fault=nvmlInit_v2 Code=18'
    check_finds driver.mismatch:fail
}
