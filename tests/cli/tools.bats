#!/usr/bin/env bats
# The programs of src/tools, when one allocation fails: the result is whole, or there is none.

load ../support/common

STORED=$BATS_TEST_DIRNAME/../data/v1

need_program() {
    [[ -x $BUILD/$1 ]] || skip "$1 was not built"
    need_replaceable_malloc
}

# without_allocation PROGRAM NUMBER COMMAND...: that allocation of that program fails.  Sets CODE.
without_allocation() {
    CODE=0
    ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0:detect_leaks=0 LD_PRELOAD=$BUILD/tests/libfail-allocation.so \
        FAIL_ALLOCATION_IN=$1 FAIL_ALLOCATION=$2 "${@:3}" >stdout 2>stderr || CODE=$?
}

# The last command must have failed for want of memory.
ran_out() {
    same "$CODE" 1
    contains "$(<stderr)" 'Cannot allocate memory'
}

@test "an import of HDF5 that runs out of memory leaves no recording" {
    need_program gpuward-hdf5
    gpuward export "$STORED" -o job.h5
    for number in 1 {10..100..10}; do
        without_allocation gpuward-hdf5 "$number" gpuward import job.h5 -o rec
        ran_out
        same "$(find . -name '*rec*')" ''
    done
}

@test "an export to HDF5 that runs out of memory leaves no file" {
    need_program gpuward-hdf5
    for number in 1 {50..500..50}; do
        without_allocation gpuward-hdf5 "$number" gpuward export "$STORED" -o job.h5
        ran_out
        same "$(find . -name '*job.h5*')" ''
    done
}

@test "a machine is not described in part" {
    need_program gpuward-topology
    export HWLOC_SYNTHETIC='package:2 core:4 pu:2' HWLOC_PLUGINS_PATH=/dev/null
    for number in {1..20}; do
        without_allocation gpuward-topology "$number" "$BUILD/gpuward-topology" package
        ran_out
        same "$(<stdout)" ''
    done
}
