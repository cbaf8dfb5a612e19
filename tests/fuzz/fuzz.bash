# fuzz NAME RUNS: run fuzz_NAME from seeds/NAME, with a fixed random seed.
fuzz() {
    local program=${GPUWARD_FUZZ_BUILD:-$SOURCE/build/fuzz}/tests/fuzz/fuzz_$1
    [[ -x $program ]] || skip 'clang with libFuzzer is not installed'
    mkdir corpus
    "$program" -seed=1 "-runs=$2" -timeout=10 -verbosity=0 corpus "$BATS_TEST_DIRNAME/seeds/$1/"
    [[ -n $(ls corpus) ]] # it found paths that the seeds do not take
}
