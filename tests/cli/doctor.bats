#!/usr/bin/env bats

load ../support/common
load ../support/doctor

@test "doctor gives each GPU's cost and period, and the interval that they allow" {
    scenario 'Gpu=H100' 'Gpu=A100 StuckFrom=0' 'Gpu=H100'
    CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=0,1 examine
    expect '.sources | map(select(.id == "gpu") | [.status, .period_basis])
        == [["ok", "observed"], ["limited", "model"], ["absent", null]]'
    expect '.sources[0] | (.period_seconds | near(0.1; 0.01)) and .read_seconds > 0'
    expect '.shortest_interval_seconds | . == 0.1 or . == 0.2'
}

@test "a slow driver makes a longer interval sensible" {
    scenario 'Gpu=V100' 'Fault=nvmlDeviceGetFieldValues Delay=0.02'
    examine
    expect '(.sources[0].read_seconds | near(0.025; 0.005)) and .shortest_interval_seconds == 5'
}

@test "doctor lists every source, with the reason for each that does not work" {
    put sys/class/powercap/intel-rapl:0/name package-0
    put sys/class/powercap/intel-rapl:0/energy_uj 1
    chmod 0 root/sys/class/powercap/intel-rapl:0/energy_uj
    scenario 'Gpu=A100' 'Fault=nvmlInit_v2 Code=9'
    drop_root
    gw doctor
    contains "$OUT" 'GPU driver failed NVML did not start: the NVIDIA driver is not loaded'
    contains "$OUT" 'Processes ok'
    contains "$OUT" 'Permission denied; an administrator can make it readable'
    contains "$OUT" 'Lustre traffic absent this node has none'
    contains "$OUT" 'The shortest --interval that makes sense here is'
}

@test "doctor answers when the driver does not" {
    scenario 'Gpu=A100' 'Fault=nvmlDeviceGetCount_v2 Hang=yes'
    examine
    expect '.sources[0] | .id == "gpu.hung" and .status == "failed"'
    expect 'any(.sources[]; .id == "process" and .status == "ok")'
}
