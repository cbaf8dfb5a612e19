#!/usr/bin/env bats
# Exports too large to be held in memory.

load ../support/common
load ../support/logs

@test "HDF5 of a long run goes through a scratch file, which does not outlive it" {
    make-recording rec 1 16 7500 1
    mkdir scratch
    TMPDIR=$WORK/nowhere refused 1 "cannot write in $WORK/nowhere" export rec -o job.h5
    TMPDIR=$WORK/scratch gpuward export rec -o job.h5
    same "$(ls -A scratch)" ''
    report job.h5
    expect ".gpu_energy.joules / $(gpuward report --json rec | jq .gpu_energy.joules) | near(1; 0.0001)"
}
