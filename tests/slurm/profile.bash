# Jobs to profile on the test cluster; load it after ./cluster.

# `app SECONDS` keeps its GPUs busy for that long, burns 0.25 s of CPU, and holds 60 MiB.
profile_prepare() {
    cluster_prepare
    HOME_DIR=$C/home/alice
    cat >"$C/prefix/bin/app" <<'END'
#!/bin/sh
gpusim-load "$1" &
workload hold 60 "$1" >/dev/null &
workload burn 1 0.25
wait
END
    chmod 755 "$C/prefix/bin/app"
}

profile_up() {
    profile_prepare
    cluster_start "$@"
}

# Install the plugin as documented, built for the cluster's Slurm.  Arguments are lines of gpuward.conf.
use_plugin() {
    local plugin=$C/prefix/lib/gpuward/spank_gpuward.so
    [[ -e $plugin ]] || skip 'the plugin was not built'
    [[ -z ${GPUWARD_TEST_OS:-} || -n ${KEEP_OLD_PLUGIN:-} ]] || rebuild_plugin "$GPUWARD_TEST_OS/usr/include"
    echo "optional $plugin" >"$C/etc/plugstack.conf"
    (($# == 0)) || printf '%s\n' "$@" >>"$C/etc/gpuward.conf"
}

# submit SBATCH_OPTION... <SCRIPT: sets $JOB.
submit() {
    { echo '#!/bin/bash' && cat; } >"$HOME_DIR/script"
    JOB=$(alice sbatch --parsable -o 'out-%j' "$@" script)
}

# A heterogeneous job has a state for each component.
job_ended() {
    ! job_state "$JOB" | grep -qE 'PENDING|CONFIGURING|RUNNING|COMPLETING'
}

await_job() {
    local end=$((SECONDS + ${WAIT:-30}))
    until job_ended; do
        ((SECONDS < end)) || fail "job $JOB is still $(job_state "$JOB")"
        sleep "${POLL:-0.1}"
    done
    OUT=$(cat "$HOME_DIR/out-$JOB" 2>/dev/null || true)
}

# The same, wait for it to succeed, and load its report.  Its output is in $OUT.
batch() {
    submit "$@"
    await_job
    [[ $(job_state "$JOB" | sort -u) == COMPLETED ]] || fail "job $JOB is $(job_state "$JOB")" "$OUT"
    load_job "$JOB"
}

# From another folder than the job's.
load_job() {
    alice env -C / gpuward report --json "$1" >"$WORK/report.json"
}

await_output() {
    eventually grep -q "$1" "$HOME_DIR/out-$JOB"
}

names_in() {
    find "$1" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort | xargs
}

summaries_in() {
    grep -c '^GPU energy' <<<"$1" || true
}

# What `app SECONDS` on GPUS GPUs comes to: 600 W for that long, and 70 W for the rest.
expect_energy() {
    expect "[.nodes[].gpus[]] as \$all | (\$all | length) == $1 and (\$all | map(.gpu_uuid) | unique | length) == $1 and
        (.gpu_energy.joules | near(530 * $2 * $1 + 70 * (\$all | map(.wall_seconds) | add); 70 * $1))"
}

# The tasks of numbered steps: COUNT of them, each of which ran `app`.
expect_tasks() {
    expect "[.nodes[].tasks[] | select(.step != \"batch\")] | length == $1 and
        all(.cpu_seconds > 0.24 and .cpu_seconds < 0.6 and .peak_memory_bytes > 60 * 1048576)"
}

# A RAPL counter on each node that only root can read, and that draws 100 W.
add_root_only_rapl() {
    local node zone=root/sys/class/powercap/intel-rapl:0
    for node in $(<"$C/etc/nodes"); do
        mkdir -p "$C/hosts/$node/$zone"
        echo package-0 >"$C/hosts/$node/$zone/name"
        echo 262143328850 >"$C/hosts/$node/$zone/max_energy_range_uj"
        install -m 400 <(echo 000000000000) "$C/hosts/$node/$zone/energy_uj"
        cat >"$C/hosts/$node/boot" <<END
#!/bin/bash
start=\${EPOCHREALTIME/./}
while sleep 0.02; do printf '%012d\n' \$((100 * (\${EPOCHREALTIME/./} - start))) 1<>$C/local/$zone/energy_uj; done &
END
        chmod 755 "$C/hosts/$node/boot"
    done
}

nodes_are_idle() {
    [[ $(admin sinfo -h -o %T) == idle ]]
}
