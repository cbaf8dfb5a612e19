# The benchmarks of libgpuward-cap.so.  bench/run sources this.
# shellcheck disable=SC2016

cap() {
    local library bare live processes pair call round added
    library=$(dirname "$(command -v gpuward)")/libgpuward-cap.so
    echo 'An allocation and its free, over a driver that does nothing'
    for live in 1 10000; do
        read -r bare _ < <(bench-pair $live)
        for processes in 1 2; do
            rm -rf rec
            read -r pair call < <(gpuward run -q -o rec --gpu-mem 1G sh -c \
                'for _ in $(seq "$0"); do bench-pair "$1" & done | sort -rn' $processes $live)
            row "added, with $live live in each of $processes" '%7.0f ns ' "$pair - $bare" "at most getppid: $call"
        done
    done

    echo 'Starting true, median of 21 rounds of 200'
    for ((round = 0; round < 21; round++)); do
        echo $(($(LD_PRELOAD=$library bench-cost wall 200 true) - $(bench-cost wall 200 true)))
    done >added
    added=$(sort -n added | sed -n 11p)
    row 'added by the library' '%7.3f ms ' "$added / 1000" 'at most 0.2'
}
