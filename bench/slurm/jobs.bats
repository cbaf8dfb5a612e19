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
