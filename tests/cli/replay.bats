#!/usr/bin/env bats
# A driver's answers in a snapshot, and the simulator's three ways to take a real machine.

load ../support/common
load ../support/health
load ../support/doctor

# What check, top and run say of the tree $1 with the present scenario, less ids and times.
driver_answers() {
    rm -rf state rec
    gw check --json --sysroot "$1"
    jq -c '.verdict, (.gpus[] | del(.gpu_uuid, .seconds)), (.findings[] | [.id, .verdict, .gpu_pci])' <<<"$OUT"
    gw top --json --sysroot "$1"
    jq -c '.gpus[] | [.gpu, .gpu_pci, .model, .power_watts, .memory_used_bytes, .temperature_celsius,
        [.others[].memory_used_bytes]]' <<<"$OUT"
    gw run -q -o rec --sysroot "$1" sleep 0.4
    gpuward report --json rec | jq -c '.nodes[0].gpus[] | [.gpu_pci, .energy.basis, .power_limit_watts]'
}

replay_snapshot() {
    scenario Replay=gpuward-snapshot/answers
}

@test "a sick node's snapshot gives the same answers with no GPU" {
    gpu_node 'H100 Recovery=1 Lanes=8 Idle=91' 'A100 Slices=2 Unowned=107' 'V100 Retired=63 Uncorrected=2 Links=6 LinksUp=4' \
        'H100 Coherent=yes Module=82 Fabric=3 FabricVersion=2 FabricMask=0x19' 'RTX3090 WrongResults=yes' T4 P100 H100
    printf '%s\n' 'Process=4000000 On=0 Memory=500' 'Fault=cuMemAlloc_v2 On=5 Code=2' 'Fault=* On=6 Code=15' \
        'Fault=nvmlDeviceGetTotalEccErrors On=7 Code=999' >>scenario
    configure ExpectedNvLinks=6
    driver_answers root >original
    for id in gpu.reset_needed pcie.narrow retire.failed nvlink.down fabric.broken cuda.wrong_result cuda.failed \
        gpu.lost check.incomplete process.leftover; do
        contains "$(<original)" "$id"
    done
    snapshot root
    reveals_none 51a0000 4000000
    replay_snapshot
    driver_answers gpuward-snapshot >replayed
    diff original replayed
}

@test "a snapshot has every call that gpuward makes of NVML, with its time, which is replayed" {
    gpu_node 'A100 Slices=1 Fault=nvmlDeviceGetPowerUsage Delay=0.02 Fault=nvmlDeviceGetFieldValues Code=3'
    snapshot root
    same "$(grep -oE '^nvmlReturn_t \w+' "$SOURCE/src/gpu/nvidia/nvml_api.h" | cut -d' ' -f2 | while read -r call; do
        grep -q "^Answer=$call " gpuward-snapshot/answers || echo "$call"
    done | xargs)" 'nvmlShutdown nvmlDeviceGetHandleByUUID' # only the cap's library makes these two
    replay_snapshot
    examine
    expect '.sources[0].read_seconds >= 0.02'
}

@test "a snapshot makes a context only on a GPU that is free, and survives a driver that crashes it" {
    gpu_node H100 H100 "H100 Process=$$ On=1 Memory=500"
    snapshot root
    same "$(contexts 0) $(contexts 1) $(contexts 2)" '1 0 1'
    gpus H100 'H100 Fault=nvmlDeviceGetRemappedRows On=0 Crash=yes' H100
    snapshot root
    contains "$(<gpuward-snapshot/answers)" 'Answer=nvmlDeviceGetRemappedRows On=0 Crash=yes Answer=nvmlDeviceGetHandleByIndex_v2 On=1'
    replay_snapshot
    check_finds check.crashed:unknown --sysroot gpuward-snapshot
}

@test "the simulator takes a machine from nvidia-smi -q, errors and all" {
    bare_node
    cat >capture <<'END'
==============NVSMI LOG==============

Driver Version                            : 550.54.15
GPU 00000000:3B:00.0
    Product Name                          : NVIDIA A30
    Product Architecture                  : Ampere
    MIG Mode
        Current                           : Enabled
        Pending                           : Enabled
    MIG Device
        GPU Instance ID                   : 1
        Compute Instance ID               : 0
        FB Memory Usage
            Total                         : 12032 MiB
            Used                          : 25 MiB
    MIG Device
        GPU Instance ID                   : 1
        Compute Instance ID               : 1
        FB Memory Usage
            Total                         : 12032 MiB
            Used                          : 25 MiB
    Minor Number                          : 2
    PCI
        Bus                               : 0x3B
        Device                            : 0x00
        Domain                            : 0x0000
    Compute Mode                          : Unknown Error
    GPU Power Readings
        Power Draw                        : 31.50 W
        Current Power Limit               : 165.00 W
END
    scenario Capture=capture
    check_finds check.incomplete:unknown
    expect '.gpus | map(.gpu_pci) == ["0000:3b:00.0"]'
    measure sleep 0.3
    expect 'gpus[0] | .model == "Simulated NVIDIA A30" and .power_limit_watts == 165 and (.mean_power_watts | near(31.5; 0.5))'
    expect '(gpus[0].memory_total_bytes | mib) == 12032' # two compute instances have one memory
    scenario Capture=gpuward.conf
    contains "$(gpusim-load 1 2>&1)" "it is not the output of 'nvidia-smi -q'"
    check_finds driver.error:fail
}

@test "the simulator takes a sensor from a power log" {
    printf '%s\n' 'timestamp, utilization.gpu [%], power.draw [W]' '2026/07/14 10:00:00.000, 0, 50.00 W' \
        '2026/07/14 10:00:05.000, 0, 60.00 W' '2026/07/14 10:00:05.900, 80, 250.00 W' >log
    scenario 'Gpu=A100 Trace=log TraceFrom=5'
    measure sleep 1.5
    expect 'gpus[0] | .min_power_watts == 60 and .peak_power_watts == 250 and .energy.basis == "integrated"'
    expect 'gpus[0].utilization_ratio | . > 0.1 and . < 0.6'
}
