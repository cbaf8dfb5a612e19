# The benchmark of gpuward watch.  bench/run sources this.
# shellcheck disable=SC2154 # that sets top

watch() (
    cd "$top" || exit
    provide bats slurm prometheus
    GPUWARD_BUILD=$top/build/bench bats --tap bench/watch
)
