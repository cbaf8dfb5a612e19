#!/usr/bin/env bats
# Sensors that behave as real ones have been seen to, and how hard the driver is asked.

load ../support/common
load ../support/health

# amd_files BUS: an AMD card, whose folder in the hardware tree is then $CARD.
amd_files() {
    CARD=sys/class/drm/card0/device
    put $CARD/uevent "$(printf 'DRIVER=amdgpu\nPCI_ID=1002:74A1\nPCI_SLOT_NAME=0000:%s:00.0' "$1")"
}

@test "a power that the board cannot draw gives no figure, frozen far above its limit or just above" {
    scenario 'Gpu=T4 Idle=588' 'Gpu=T4 Idle=100' 'Gpu=T4 Idle=75'
    measure sleep 2.5
    expect '[gpus[0, 1] | .energy.joules, .peak_power_watts] == [null, null, null, null]'
    expect '.gpu_energy.partial and (watts | near(75; 2)) and warned("energy.impossible")'
    gw doctor
    contains "$OUT" 'it reads 588 W, which it cannot draw'
}

@test "a counter that dips, jumps or spikes costs the figure nothing" {
    scenario 'Gpu=A100 Idle=100 '{'Offset=-255 OffsetFrom=0.5 OffsetUntil=1.2','Offset=-255 OffsetUntil=1','Offset=90000 OffsetFrom=1','Offset=900 OffsetFrom=1 OffsetUntil=1.3'}
    measure sleep 2
    expect 'gpus | length == 4 and all(.mean_power_watts | near(100; 6))'
    expect 'warned("energy.counter_faulty")'
}

@test "so do a small spike, a jump just past the limit, and a counter that stops at the very end" {
    scenario 'Gpu=H100 Idle=100 '{'Offset=100 OffsetFrom=0.5 OffsetUntil=0.8','Offset=150 OffsetFrom=1','StuckFrom=1.85'}
    measure sleep 2
    expect 'gpus | length == 3 and all(.mean_power_watts | near(100; 6))'
}

@test "a moment of idling does not stand for a run whose other readings cannot be true" {
    scenario 'Gpu=T4 Idle=30 Busy=588 Counter=no'
    measure sh -c 'sleep 0.3; gpusim-load 2'
    expect '.gpu_energy.joules == null and warned("energy.impossible") and warned("energy.gap")'
}

@test "beside a Grace, energy and power are both the GPU's and not the module's" {
    scenario 'Gpu=H100 Coherent=yes Idle=78 Module=82'
    measure sleep 1.2
    expect 'gpus[0] | (.mean_power_watts | near(78; 0.5)) and (.peak_power_watts | near(78; 0.5))'
    expect quiet
    gw doctor
    contains "$OUT" 'its energy counter includes the CPU'
}

@test "mean power lies between least and peak, also where the counter disagrees" {
    scenario 'Gpu=A100 Idle=100 CounterGain=1.5' 'Gpu=A100 Idle=100 CounterGain=0.6'
    measure sleep 2
    expect 'gpus | all(.min_power_watts <= .mean_power_watts and .mean_power_watts <= .peak_power_watts)'
    expect 'gpus[0].peak_power_watts > 130 and gpus[1].min_power_watts < 75'
}

@test "runs of 50 ms add up to the truth" {
    scenario Gpu=H100
    for run in {1..20}; do
        gw run -q -o "run$run" gpusim-load 0.05
        sleep "0.0$((run * 37 % 90 + 10))"
    done
    gpuward report --json run* >report.json
    expect '.totals | .gpu_energy.joules / (20 * 0.05 * 530 + .wall_seconds * 70) | near(1; 0.1)'
}

@test "a sensor that is a mean over a second is waited for, and is not called hung" {
    scenario Gpu=K40m
    measure gpusim-load 0.3
    expect '(.gpu_energy.joules / (0.3 * 130 + .wall_seconds * 20) | near(1; 0.02)) and (warned("gpu.hung") | not)'
}

@test "what a sensor shows late is the run's, though a slow driver's last reading is not" {
    scenario 'Gpu=K40m Fault=nvmlDeviceGetPowerUsage Delay=0.004'
    measure gpusim-load 0.3
    expect '.gpu_energy.joules / (0.3 * 130 + .wall_seconds * 20) | near(1; 0.03)'
}

@test "an idle GPU that names its power cap is not throttled, and a busy one is" {
    scenario 'Gpu=H100 Throttle=4' 'Gpu=H100 Throttle=4 Load=1'
    measure sleep 1.1
    expect '[gpus[].throttled_by_power_ratio] == [0, 1]'
}

@test "AMD's hot spot throttles only near its critical temperature" {
    amd_files 03
    put $CARD/hwmon/hwmon0/power1_input 1000000 && put $CARD/hwmon/hwmon0/temp2_crit 110000
    for celsius in 36:0 64:0 6a:1; do
        { printf '\x78\0\1\3\x35\0%b\0' "\\x${celsius%:*}" && head -c 108 /dev/zero && printf '\x10\0\0\0'; } >root/$CARD/gpu_metrics
        measure sleep 0.3
        expect "gpus[0].throttled_by_heat_ratio == ${celsius#*:} and (noted(\"energy.counter_stuck\") | not)"
    done
}

@test "AMD's error counts are found under either name, and count once under both" {
    bare_node && amd_files 05
    put $CARD/ras/aca_umc $'ue: 3\nce: 0\nde: 0'
    check_finds ecc.uncontained:fail
    put $CARD/ras/umc_err_count $'ue: 3\nce: 0\nde: 0'
    rm -r state
    check_finds ecc.uncontained:fail
    contains "$OUT" 'it has had 3 errors'
}

@test "the counter is read once a row, and with the power where the driver can" {
    gpu_node H100
    measure sleep 1
    same "$(calls nvmlDeviceGetTotalEnergyConsumption)" 0
    use_driver old-driver && rm calls
    measure --interval 500ms sleep 2.2
    holds "$(calls nvmlDeviceGetTotalEnergyConsumption) <= 11 && $(calls nvmlDeviceGetPowerUsage) >= 20"
    expect 'watts | near(70; 1)'
}

@test "processes are listed when memory changes, and seldom when it does not" {
    gpu_node H100
    measure sh -c 'sleep 0.5; gpusim-load -m 3000 0.7; sleep 1'
    expect '(gpus[0].job_peak_memory_bytes | mib) == 3000'
    holds "$(calls nvmlDeviceGetComputeRunningProcesses) <= 6 && $(calls nvmlDeviceGetGraphicsRunningProcesses) <= 1"
}

@test "slow calls are made less often, and a process on each of eight GPUs is still found" {
    gpu_node H100{,,,,,,,}
    printf 'Fault=nvmlDeviceGet%s Delay=0.0045\n' ComputeRunningProcesses_v3 CurrentClocksEventReasons >>scenario
    # shellcheck disable=SC2016
    measure sh -c 'for gpu in 0 1 2 3 4 5 6 7; do gpusim-load -g $gpu -m 2000 5 & done; wait'
    expect 'gpus | all(.job_peak_memory_bytes | mib == 2000)'
    holds "$(calls nvmlDeviceGetComputeRunningProcesses) <= 32 && $(calls nvmlDeviceGetCurrentClocksEventReasons) <= 56"
}

@test "use and memory are still seen where they are slow to read" {
    gpu_node H100{,,,,,,,}
    printf 'Fault=nvmlDeviceGet%s Delay=0.005\n' MemoryInfo_v2 UtilizationRates >>scenario
    measure sh -c 'sleep 0.8; gpusim-load -g 3 -m 30000 1; sleep 0.5'
    expect 'gpus[3] | .utilization_ratio > 0.2 and (.peak_memory_bytes | mib) >= 30000'
}

@test "a peak between two lists is the command's, unless a list has somebody else" {
    gpu_node H100 H100
    echo 'Fault=nvmlDeviceGetComputeRunningProcesses_v3 Delay=0.05' >>scenario # so that only four are affordable
    start sh -c 'until [ -e begun ]; do sleep 0.05; done; exec gpusim-load -g 1 -m 20000 9'
    measure sh -c 'gpusim-load -m 1000 2.5 & gpusim-load -g 1 -m 1000 2.5 &
        sleep 1; touch begun; gpusim-load -m 30000 0.6; wait'
    expect '(gpus[0].job_peak_memory_bytes | mib) == 31000 and (gpus[0].shared | not)'
    expect '(gpus[1].job_peak_memory_bytes | mib) == 1000 and gpus[1].shared'
}

@test "a neighbour that takes over the memory of the command's process is seen" {
    gpu_node H100
    start sh -c 'until [ -e ended ]; do sleep 0.005; done; exec gpusim-load -m 1000 0.55'
    measure sh -c 'gpusim-load -m 1000 0.45; touch ended; sleep 0.65'
    expect 'gpus[0].shared'
}

@test "the self-test takes a GPU whose memory holds Linux's file cache" {
    gpu_node 'H100 Coherent=yes Unowned=20480'
    gw doctor --selftest --only calls
    same "$CODE" 0
    contains "$OUT" 'Driver calls pass'
}
