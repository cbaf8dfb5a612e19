#!/usr/bin/env bats

load ../../tests/support/common
load ../../tests/slurm/cluster
load ../../tests/slurm/profile
load ../hooks/rows

# cpu_us PGREP_ARGUMENT...: of the processes on n1 that match.
cpu_us() {
    # shellcheck disable=SC2016
    cluster on n1 root sh -c 'bench-cost cpu $(pgrep "$@")' sh "$@"
}

@test "sampling a step" {
    local seconds=${SAMPLES:-40} before after
    NODES=n1 HARDWARE='Sockets=1 CoresPerSocket=32 RealMemory=16000' profile_prepare
    cp "$BUILD/bench/bench-cost" "$C/prefix/bin/"
    install -d "$C/profiles"
    echo "ProfileHDF5Dir=$C/profiles" >"$C/etc/acct_gather.conf"
    cluster_start AcctGatherProfileType=acct_gather_profile/hdf5
    submit -n32 <<<"gpuward run -q --interval 1s srun --profile=task --acctg-freq=task=1 workload tree 1 0.25 $((seconds + 45))"
    sleep 36 # until the tasks are no longer young
    before=("$(cpu_us -f '^slurmstepd: \[1\.1\]')" "$(cpu_us '^(gpuward|gw-.*|srun)$')" "$(cpu_us -f '^slurmstepd: \[1\.0\]')")
    sleep "$seconds"
    after=("$(cpu_us -f '^slurmstepd: \[1\.1\]')" "$(cpu_us '^(gpuward|gw-.*|srun)$')" "$(cpu_us -f '^slurmstepd: \[1\.0\]')")
    job_is "$JOB" RUNNING || fail "$(<"$HOME_DIR/out-$JOB")"
    local peer=$((after[0] - before[0])) ours=$((after[1] - before[1] + after[2] - before[2]))
    row 'slurmstepd --profile=task, CPU per sample' '%7.2f ms ' "$peer / $seconds / 1000"
    row 'gpuward, with its srun and slurmstepd' '%7.2f ms ' "$ours / $seconds / 1000"
    row 'gpuward / slurmstepd' '%7.2f    ' "$ours / $peer" 'at most 0.2'
}

round_trips() {
    profile_up
    cp "$BUILD/bench/bench-cost" "$C/prefix/bin/"
    submit -N2 --gres=gpu:2 <<<'bench-cost wall 31 srun true; bench-cost wall 31 gpuward run -q srun true'
    WAIT=120 await_job
    read -r bare wrapped < <(xargs <<<"$OUT")
    row "$(alice sinfo --version): srun true on two nodes" '%7.1f ms ' "$bare / 1000"
    row 'added by gpuward run, in round trips' '%7.2f    ' "$wrapped / $bare - 1" 'at most 2'
}

@test "starting recorders" {
    round_trips
}

@test "starting recorders on Debian 13" {
    use_debian13
    round_trips
}

# step_cost LABEL SBATCH_OPTION...: steps on n2, which has the plugin, take turns with steps on n3, which
# has not.  The script is on n1.
step_cost() {
    local added bare
    submit -N3 --gres=gpu:2 "${@:2}" <<END
for i in {1..201}; do
    echo \$(bench-cost wall 1 env srun -N1 -n1 -w n2 true) \\
        \$(bench-cost wall 1 env SLURM_CONF=$C/etc/bare.conf srun -N1 -n1 -w n3 true)
done >times
END
    WAIT=120 POLL=2 await_job
    added=$(awk '{ print $1 - $2 }' "$HOME_DIR/times" | sort -n | sed -n 101p)
    bare=$(awk '{ print $2 }' "$HOME_DIR/times" | sort -n | sed -n 101p)
    row "$1: added to $((bare / 1000)) ms" '%7.1f ms ' "$added / 1000" 'at most 10'
}

@test "the plugin's cost to a step" {
    NODES='n1 n2 n3' profile_prepare
    add_root_only_rapl
    cp "$BUILD/bench/bench-cost" "$C/prefix/bin/"
    use_plugin
    tee "$C"/hosts/{login,n1,n2}/plugstack.conf <"$C/etc/plugstack.conf" >/dev/null
    echo "include $C/local/plugstack.conf" >"$C/etc/plugstack.conf"
    : >"$C/hosts/n3/plugstack.conf"
    sed 's|^PlugStackConfig=.*|PlugStackConfig=/dev/null|' "$C/etc/slurm.conf" >"$C/etc/bare.conf"
    cluster_start
    step_cost 'not asked for'
    step_cost --gpuward --gpuward
    printf '%s\n' ProfileAllJobs=yes ShareRootCounters=yes >>"$C/etc/gpuward.conf"
    step_cost 'all jobs, and RAPL'
    step_cost 'all three' --gpuward
}
