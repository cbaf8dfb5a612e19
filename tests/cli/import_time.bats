#!/usr/bin/env bats
# Time in a power log: pauses, runs, and changes of the clock.

load ../support/common
load ../support/logs

export TZ=CET-1CEST,M3.5.0,M10.5.0/3

# steady START SECONDS [PACE [GPU]]: rows of 200 W from this Unix time on, by the local clock.
steady() {
    local at
    for ((at = $1; at <= $1 + $2; at += ${3:-1})); do
        printf '%(%Y/%m/%d %T)T.000, 0, 00000000:%s:00.0, 200.00 W\n' "$at" "${4:-17}"
    done
}

header() {
    echo 'timestamp, index, pci.bus_id, power.draw [W]'
}

NOON=1784023200 SPRING=1774746000 AUTUMN=1792890000 # the last two are when the clock changes

@test "midnight and a clock that is set back lose and gain no time" {
    smi_log 2 20 86390 >log
    report log
    expect '(.wall_seconds | near(20; 0.002)) and quiet'
    smi_log | sed '202,$s/ 10:/ 09:/' | like_clean
    expect 'warned("import.clock")'
    smi_log 1 | sed -E '100,$s/ 10:00:/ 09:58:/' >log
    report log
    expect '(.gpu_energy.joules | near(2502.5; 3)) and warned("import.clock")'
    smi_log 1 | { read -r header && echo "$header" && tac; } >log
    refused 1 'its time keeps going back' report log
}

@test "summer time follows the zone's rules, and any other hour that is skipped is a pause" {
    for change in $SPRING $AUTUMN; do
        { header && steady $((change - 30)) 60; } >"$change.csv"
        report "$change.csv"
        expect ".wall_seconds == 60 and .gpu_energy.joules == 12000 and .start_unix_seconds == $change - 30 and quiet"
    done
    report $SPRING.csv --from 03:00:20
    expect '.wall_seconds == 10'
    { header && steady $NOON 30 && steady $((NOON + 3631)) 30; } >log
    report log
    expect '.totals | .run_count == 2 and .gpu_energy.joules == 12000'
}

@test "a run that begins in the hour that comes twice follows the run before it" {
    { header && steady $((AUTUMN - 30)) 1200 10 && steady $((AUTUMN + 3000)) 1200 10; } >log
    report log
    expect "(.runs | map(.start_unix_seconds - $AUTUMN)) == [-30, 3000] and .totals.gpu_energy.joules == 480000"
}

@test "a long pause parts a log into runs, and is never filled" {
    { header && steady $NOON 60 && header && steady $((NOON + 7 * 86400)) 30; } >log
    report log
    expect '(.runs | map([.name, .gpu_energy.joules])) == [["log, run 1", 12000], ["log, run 2", 6000]]
        and .totals.gpu_seconds == 90'
    report log --from 2026-07-20
    expect '.gpu_energy.joules == 6000'
    refused 2 'that is 2 runs' export log -o out.csv
    gpuward import log -o rec
    same "$(echo rec/*)" 'rec/run1 rec/run2'
    report rec/run1
    expect '.gpu_energy.joules == 12000'
    refused 1 'holds a recording already' import log -o rec

    # A new header shows a new logger, so even a short pause before it is no gap.
    { header && steady $NOON 60 && header && steady $((NOON + 90)) 30; } >log
    report log
    expect '.totals.gpu_energy.joules == 18000'

    # A slow pace is no pause.
    { header && steady $NOON 18000 1800; } >log
    report log
    expect '.gpu_energy.joules == 3600000'
}

@test "a look at the GPUs before a log begins adds no time" {
    for lead in 300 1000 90000; do
        for gpu in 17 CA; do
            [[ $lead$gpu != 300CA ]] || continue
            { header && steady $((NOON - lead)) 0 1 $gpu && steady $NOON 60; } >log
            report log
            expect '.wall_seconds == 60 and .gpu_energy.joules == 12000 and noted("import.lone")'
        done
    done
}

@test "nothing is counted for a GPU before its first row or after its last" {
    { header && steady $NOON 60 1 17 && steady $((NOON + 61)) 90 1 CA; } >log
    report log
    expect '(gpus | map(.energy.joules)) == [12000, 18000] and .gpu_energy.partial == false and warned("import.part")'
    report log --from 50s --to 70s
    expect '(gpus | map(.energy.joules)) == [2000, 1800]'
}

@test "time that a second logger writes over again is counted once" {
    { header && steady $NOON 100 && echo '00:17:00.0, 200.00 W' && steady $((NOON + 70)) 130; } >log
    report log
    expect '.gpu_energy.joules == 40000 and warned("import.overlap")'
}

@test "several looks before or after a run are no slow logger" {
    { header && steady $((NOON - 9000)) 6000 3000 && steady $NOON 600 && steady $((NOON + 3000)) 3000 3000; } >log
    report log
    expect '(.gpu_energy.joules | near(120000; 200)) and noted("import.lone")'
}

@test "pieces that overlap do not pass for a change of the clock" {
    { header && steady $NOON 400 && steady $((NOON + 300)) 300; } >log
    refused 1 'on line 403 it goes back over' report log
    { header && tail -n +2 log | sort; } >sorted
    report sorted --gpus 1
    expect '.gpu_energy.joules == 120000'
}

@test "nodes whose clocks are far apart are told by their UUIDs" {
    { echo 'timestamp, index, uuid, power.draw [W]' && paste -d'\n' <(steady $NOON 60) <(steady $((NOON + 700)) 60 1 CA); } >log
    report log
    expect '.gpu_energy.joules | near(24000; 200)'
}
