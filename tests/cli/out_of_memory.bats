#!/usr/bin/env bats
# Running out of memory fails a command, and never drops a part of its result.
# shellcheck disable=SC2016

load ../support/common
load ../support/logs
load ../support/slurm_files

STORED=$BATS_TEST_DIRNAME/../data/v1

# sweep ARGUMENT...: gpuward runs in a folder below ours, so inputs start with "../".
sweep() {
    need_tool python3
    need_replaceable_malloc
    python3 "$SOURCE/tests/support/sweep_allocations.py" "$BUILD/tests/libfail-allocation.so" gpuward "$@"
}

@test "out of memory: report" {
    sweep report "$STORED"
}

@test "out of memory: report --json" {
    sweep report --json "$STORED"
}

@test "out of memory: report --html" {
    sweep report --html page.html "$STORED"
}

@test "out of memory: export as CSV" {
    sweep export "$STORED" -o run.csv
}

@test "out of memory: export as a trace" {
    sweep export "$STORED" --format trace -o run.json
}

@test "out of memory: import" {
    smi_log 2 2 >power.csv
    sweep import ../power.csv -o rec
}

@test "out of memory: lint" {
    sound_files
    spoil etc 'slurm:s/RealMemory/RealMemry/; /^DefMemPerCPU/d' 'cgroup:/Devices/d'
    sweep lint --slurm-version 24.11 ../etc
}

@test "out of memory: plan" {
    sound_files
    sweep plan --slurm-version 24.11 ../etc/slurm.conf
}

@test "out of memory: plan -o" {
    sound_files
    sweep plan --slurm-version 24.11 ../etc/slurm.conf -o out
}

@test "out of memory: impact" {
    sound_files
    cp -r etc new
    spoil new 'slurm:s/128000/64000/; $aNodeName=c1 CPUs=4 RealMemory=9000'
    sweep impact --json --slurm-version 24.11 ../new --old ../etc
}

@test "out of memory: explain" {
    printf '[ 1.0] NVRM: Xid (PCI:0000:%s:00): %d, pid=1, name=python\n' 3b 79 5e 31 5e 31 >log
    sweep explain ../log
}
