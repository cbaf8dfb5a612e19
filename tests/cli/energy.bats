#!/usr/bin/env bats
# GPU energy, through the simulated driver.  M1 to M15 are faults that other tools have had.

load ../support/common

@test "M1: a job with one GPU of eight is charged for one" {
    scenario 'Gpu=A100 Idle=100'{,,,,,,,}
    CUDA_VISIBLE_DEVICES=3 measure sleep 10
    expect 'gpus | map(.gpu_pci) == ["0000:13:00.0"]'
    expect '(watts * 10 | near(1000; 15)) and (.gpu_energy | covers(1000) and .basis == "counter")'
    expect quiet
}

@test "M4: with no counter, power is integrated and labelled so" {
    scenario 'Gpu=P100 Idle=200'
    measure sleep 10
    expect '(watts * 10 | near(2000; 1)) and .gpu_energy.basis == "integrated"'
    contains "$ERR" '200 W 200 W 0% 0 B 32 C integrated'
}

@test "M9: a counter that is flat under load is dropped, with a warning" {
    scenario 'Gpu=A100 Idle=250 StuckFrom=0'
    measure sleep 2
    expect '(watts | near(250; 1)) and .gpu_energy.basis == "integrated"'
    expect 'warned("energy.counter_stuck")'
}

@test "M9: an AMD counter's ticks are not microjoules" {
    card=sys/class/drm/card0/device
    put $card/uevent $'DRIVER=amdgpu\nPCI_ID=1002:738C\nPCI_SLOT_NAME=0000:c1:00.0\n'
    { printf '\170\0\1\3' && head -c 20 /dev/zero && printf '\1' && head -c 95 /dev/zero; } >root/$card/gpu_metrics
    printf '\xb1\xd1\x66\x14' >ticks # 342282672 more
    measure sh -c "sleep 2.03; dd if=ticks of=root/$card/gpu_metrics bs=1 seek=24 conv=notrunc; sleep 0.02"
    expect 'gpus[0] | .vendor == "AMD" and (.energy.joules | near(5222.8; 500))'
}

@test "M10: a job far shorter than a monitoring interval does not get 0 J" {
    scenario 'Gpu=H100 Idle=247.5'
    measure sleep 0.05
    expect '(watts | near(247.5; 1)) and warned("energy.too_short")'
    contains "$ERR" 'Repeat the work for at least 1.00 s'
}

@test "M11: four MIG slices of a 52 W board are 52 W, once, and shared" {
    scenario 'Gpu=H100 Idle=52 Slices=4'
    slices=$(echo MIG-51a00000-000{0..3}-0000-0000-000000000000 | tr ' ' ,)
    CUDA_VISIBLE_DEVICES=$slices measure sleep 2
    expect '(watts | near(52; 3)) and warned("gpu.split")'
    expect 'gpus | length == 1 and .[0].shared and (.[0].mig_uuids | length) == 4'
    expect 'gpus[0].utilization_ratio == null and noted("gpu.unreported")'
    contains "$ERR" 'counter, shared'
}

@test "M15: when counter and power disagree, both are shown and the range covers both" {
    scenario 'Gpu=A100 Idle=65.4 CounterGain=0.5719'
    measure sleep 5
    expect '(5 / .wall_seconds) as $k | gpus[0].energy
        | (.checked_counter_joules * $k | near(187; 6))
          and (.checked_integrated_joules * $k | near(327; 9)) and covers(187) and covers(327)'
    expect 'warned("energy.disagree")'
    [[ $(tr -s ' \n' ' ' <<<"$ERR") =~ 1[89].\ J\ against\ 3[23].\ J ]]
}

@test "the true energy of a burst lies in the range, on every kind of sensor" {
    scenario 'Gpu=K40m' 'Gpu=P100' 'Gpu=V100' 'Gpu=T4' 'Gpu=A100' 'Gpu=H100' \
        'Gpu=RTX3090 Counter=no Instant=no'
    sed -i 's/$/ Idle=30 Busy=70/' scenario
    measure sh -c 'sleep 0.5; for g in 0 1 2 3 4 5 6; do gpusim-load -g $g 1.5 & done; wait'
    expect '(30 * .wall_seconds + 40 * 1.5) as $true | gpus | length == 7 and all(.energy | covers($true))'
    expect 'gpus | map(.energy.sensor_window_seconds) == [1, 0.01, 0.01, 0.1, 0.025, 0.025, 1]'
    expect '(warned("energy.disagree") | not) and warned("energy.too_short")'
}

@test "a counter that is reset loses nothing" {
    scenario 'Gpu=V100 Idle=100 ResetAt=1'
    measure sleep 2
    expect '(watts | near(100; 3)) and .gpu_energy.basis == "mixed" and warned("energy.counter_reset")'
}

@test "a time with no readings is a gap, which widens the range" {
    scenario 'Gpu=P100 Idle=100' 'Fault=* From=1 Until=2.5 Code=15'
    measure sleep 4
    expect '(watts | near(100; 1)) and (gpus[0].energy.gap_seconds | near(1.5; 0.3))'
    expect '.gpu_energy | .low_joules < 270 and .high_joules > 580'
    expect 'warned("energy.gap")'
    contains "$ERR" 'fallen off the bus'
}

@test "a GPU with no sensor is unknown, and the total says that it lacks one" {
    scenario 'Gpu=P100 Idle=100' 'Gpu=P100' 'Fault=nvmlDeviceGetPowerUsage On=1 Code=3' \
        'Fault=nvmlDeviceGetFieldValues On=1 Code=3'
    measure sleep 0.5
    expect 'gpus[1].energy.joules == null and .gpu_energy.partial and (watts | near(100; 1))'
    contains "$ERR" 'GPU energy at least'
}

@test "power is read as often as the sensor changes, whatever the interval" {
    scenario "Log=$WORK/calls" 'Gpu=V100' 'Gpu=H100'
    for interval in 10ms 1s; do
        rm -f calls
        measure --interval $interval sleep 2
        # Readings begin before the command does, and go on until the sensor has caught up.
        span=$(awk '/GetFieldValues/ { if (!first) first = $1; last = $1 } END { print last - first }' calls)
        holds "$(grep -c 'GetFieldValues 0' calls) >= 70 && $(grep -c 'GetFieldValues 0' calls) <= $span / 0.02 + 5"
        holds "$(grep -c 'GetFieldValues 1' calls) >= 17 && $(grep -c 'GetFieldValues 1' calls) <= $span / 0.1 + 5"
    done
}

@test "a row holds the least and greatest power inside it" {
    scenario 'Gpu=V100 Idle=40 Busy=270'
    measure --interval 2s sh -c 'sleep 0.5; gpusim-load 0.2; sleep 1.6'
    expect_rows gpu 'length == 3 and (.[1] | .power_min == 40000 and .power_max == 270000)'
}

@test "rows come every 100 ms at first" {
    scenario 'Gpu=H100'
    measure sleep 2
    expect_rows gpu 'length | near(22; 4)'
    expect_rows task 'length | near(22; 4)'
}

@test "use, memory, temperature, clocks and throttling are reported, by old drivers too" {
    scenario 'Gpu=A100 Throttle=0x48'
    for driver in driver old-driver; do
        use_driver $driver
        measure gpusim-load -m 3000 -l 0.6 2
        expect 'gpus[0] | (.utilization_ratio | near(0.55; 0.1)) and (.job_peak_memory_bytes | mib) == 3000
            and (.memory_total_bytes | mib) == 81920 and .peak_temperature_celsius > 40
            and .mean_memory_clock_hertz == 1600000000 and .mean_clock_hertz > 1e9 and .shared == false
            and .throttled_by_heat_ratio == 1 and .throttled_by_hardware_ratio == 0'
        expect '.advice | map(.id) == ["gpu.throttled"]'
    done
    expect '(gpus[0].peak_memory_bytes | mib) == 3512' # the old call includes what is reserved
}
