#!/usr/bin/env bats
# shellcheck disable=SC2016 # for awk

load ../../tests/support/common
load ../../tests/support/live
load ../../tests/slurm/cluster
load ../../tests/slurm/profile
load ../../tests/slurm/cap
load ../hooks/rows

on_n1() {
    cluster on n1 root "$@"
}

# The microseconds of a process, and of the children that it has reaped, which are counted in ticks.
whole_cpu_us() {
    echo $(($(on_n1 bench-cost cpu "$1") + $(on_n1 awk -v hz="$(getconf CLK_TCK)" '{ printf "%d", ($16 + $17) * 1e6 / hz }' "/proc/$1/stat")))
}

# kib FILE KEY PID
kib() {
    on_n1 awk -v key="$2:" '$1 == key { print $2 }' "/proc/$3/$1"
}

@test "watching 8 GPUs and 64 jobs" {
    local seconds=$((3 * ${SAMPLES:-40})) pids=() before=() used=() i
    GPUS=8 HARDWARE='Sockets=1 CoresPerSocket=64 RealMemory=16000' cap_prepare \
        MetricsDir=/run/gpuward/metrics DcgmJobMapDir=/run/dcgm-jobs JobstatsDir=/run/gpustat
    cp "$BUILD/bench/bench-cost" "$C/prefix/bin/"
    cluster_start
    on_n1 gpuward check >/dev/null
    submit --array=1-64 --gres=shard:1 <<<"gpusim-load -l 0.1 $((seconds + 300))"
    until [[ $(on_n1 pgrep -cx gpusim-load) == 64 ]]; do sleep 1 && ((SECONDS < 240)); done
    cluster daemon n1 gpuward watch 3>&- &
    on_n1 prometheus-node-exporter --web.listen-address=127.0.0.1:9100 &>/dev/null 3>&- &
    on_n1 sh -c 'while sleep 15; do curl -s 127.0.0.1:9100/metrics; done' &>/dev/null 3>&- &
    sleep 20
    for i in gpuward gw-poll prometheus-node; do pids+=("$(on_n1 pgrep -x $i)"); done
    for i in 0 1 2; do before+=("$(whole_cpu_us "${pids[i]}")"); done
    sleep "$seconds"
    for i in 0 1 2; do used+=($(($(whole_cpu_us "${pids[i]}") - before[i]))); done
    on_n1 cat /run/gpuward/metrics/gpuward.prom >file
    same "$(metric gpuward_job_memory_cap_bytes file | wc -w)" 64

    row 'gpuward watch and its passing children, of a core' '%7.3f %%  ' "${used[0]} / $seconds / 1e4"
    row 'gw-poll, with the simulated driver' '%7.3f %%  ' "${used[1]} / $seconds / 1e4"
    row 'together' '%7.3f %%  ' "(${used[0]} + ${used[1]}) / $seconds / 1e4" 'under 0.2, beside the driver'
    row 'node_exporter, scraped every 15 s' '%7.3f %%  ' "${used[2]} / $seconds / 1e4"
    row 'resident, shared pages counted once (PSS)' '%7.2f MiB' \
        "($(kib smaps_rollup Pss "${pids[0]}") + $(kib smaps_rollup Pss "${pids[1]}")) / 1024" 'under 8'
    row "the same, summing both processes' peak RSS" '%7.2f MiB' \
        "($(kib status VmHWM "${pids[0]}") + $(kib status VmHWM "${pids[1]}")) / 1024"
    row 'node_exporter, PSS' '%7.2f MiB' "$(kib smaps_rollup Pss "${pids[2]}") / 1024"
    row 'the file' '%7.0f kB ' "$(wc -c <file) / 1000"
}
