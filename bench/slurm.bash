# The benchmarks of whole jobs.  bench/run sources this, after convert.bash.
# shellcheck disable=SC2154 # those two set top, seconds and mib

steps() (
    cd "$top" || exit
    provide bats slurm sh5util debootstrap
    tests/slurm/debian13 "${GPUWARD_DEBIAN13:-build/debian13}" >&2
    GPUWARD_BUILD=$top/build/bench bats --tap bench/slurm
)

# report_cost NODES SECONDS
report_cost() {
    rm -rf rec && make-recording rec "$1" 8 "$2" 1
    measured gpuward report --json rec
    row "$1 nodes, $(($2 / 3600)) h ($(du -sm rec | cut -f1) MiB): time" '%7.2f s  ' "$seconds" "${3:-}"
    row 'peak memory' '%7.1f MiB' "$mib" "$4"
    rm -rf rec
}

merge() {
    echo 'Reporting a made-up job with 8 GPUs on each node, and a row a second'
    report_cost 1000 3600 'under 10' 'under 256'
    report_cost 100 3600 '' ''
    report_cost 100 36000 '' 'no more'
}
