#!/usr/bin/env bats
# A short run of each fuzzer, from the seeds and with a fixed random seed.

load ../support/common

fuzz() {
    local program=${GPUWARD_FUZZ_BUILD:-$SOURCE/build/fuzz}/tests/fuzz/fuzz_$1
    [[ -x $program ]] || skip 'clang with libFuzzer is not installed'
    mkdir corpus
    "$program" -seed=1 "-runs=$2" -timeout=10 -verbosity=0 corpus "$BATS_TEST_DIRNAME/seeds/$1/"
    [[ -n $(ls corpus) ]] # it found paths that the seeds do not take
}

@test "fuzz: recordings" { fuzz recording 20000; }
@test "fuzz: settings" { fuzz settings 200000; }
@test "fuzz: kernel files" { fuzz kernel 200000; }
@test "fuzz: users' words" { fuzz words 100000; }
