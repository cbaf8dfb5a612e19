#!/usr/bin/env bats
# A report never passes a part of a job for all of it, and compares only what ran together.

load ../support/common
load cluster
load profile
load matrix

# Requeue $JOB once it waits, and start it again with these changes.
requeue_with() {
    eventually rm "$HOME_DIR/waits.$JOB.0"
    admin scontrol requeue "$JOB"
    eventually job_is "$JOB" PENDING
    touch "$HOME_DIR/go"
    admin scontrol update job "$JOB" StartTime=now "$@"
    await_job
    load_job "$JOB"
}

last_attempt_is_missed() {
    submit --gres=gpu:1 <<<'[ "$SLURM_RESTART_COUNT" ] || gpuward run -q app 1; await go; sleep 1'
    requeue_with
    eventually accounts_agree
    expect '.ended_by == "requeued" and .job.whole == false and .gpu_energy.partial and .advice == []'
    contains "$(alice gpuward report "$JOB")" '1 of its 2 attempts left no recording'
}

accounts_agree() {
    load_job "$JOB" && expect 'warned("job.requeued")'
}

@test "a last attempt that left no recording is missed, by the accounts" {
    matrix_up
    last_attempt_is_missed
}

@test "a last attempt that left no recording is missed, by the controller alone" {
    profile_prepare
    add_await
    cluster_start
    last_attempt_is_missed
}

@test "a last attempt that the accounts do not have yet is missed all the same" {
    matrix_up
    last_attempt_is_missed
    cat >"$C/prefix/bin/sacct" <<END
#!/bin/sh
touch "$HOME_DIR/asked"
$(admin which sacct) "\$@" | grep REQUEUED
END
    chmod 755 "$C/prefix/bin/sacct"
    eventually alice sacct -D -j "$JOB"
    rm "$HOME_DIR/asked"
    accounts_agree
    test -e "$HOME_DIR/asked"
}

@test "attempts on different nodes are not taken for nodes that ran side by side" {
    matrix_up
    submit -w n1 --gres=gpu:1 --gpuward <<<'[ "$SLURM_RESTART_COUNT" ] && exec app 1.5; workload hold 60 1.5; await go'
    requeue_with ReqNodeList=n2
    expect '(.nodes | length) == 2 and .advice == [] and .imbalance.gpu_utilization_ratio == null and quiet'
    expect '.job.used.memory_bytes == .nodes[1].peak_memory_bytes'
    alice gpuward report --csv "$JOB" | jq -Rn '[inputs | split(",")] | transpose | map({(.[0]): .[1]}) | add' >row.json
    expect '.node_count == "1" and .gpu_count == "1"' row.json
    alice gpuward report --json --from -1s "$JOB" >report.json
    expect '(.job.attempts | map(.restarts)) == [1] and .peak_memory_bytes > 10 * 1048576'
}

@test "GPUs that the job held while nothing measured them make its totals partial" {
    matrix_up
    batch -N2 --gres=gpu:1 --gpuward <<<'gpuward mark prepare; sleep 4; gpuward mark train; srun gpusim-load 1.5'
    contains "$OUT" job.gpus_unmeasured
    [[ $OUT =~ prepare\ [^$'\n']*\> ]]
    expect '.gpu_energy.partial and .imbalance.gpu_utilization_ratio == null'
    expect '.phases[] | select(.name == "prepare").gpu_energy.partial'
    batch --gres=gpu:2 <<<'srun --gres=gpu:1 gpuward run -q app 1'
    expect '.gpu_energy.partial and warned("job.gpus_unmeasured")'
    batch --gres=gpu:1 <<<'gpuward run -q app 1; gpusim-load 2; gpuward run -q app 1'
    expect '.gpu_energy.partial and warned("job.gpus_unmeasured")'
    alice salloc -Q --gpuward --gres=gpu:1 sh -c 'srun app 1; sleep 6; srun app 1' 2>err
    contains "$(<err)" '--gpuward records only while a step runs'
    contains "$(<err)" 'GPU energy at least'
}

@test "a prolog is not work that went unrecorded, but work after the run is" {
    matrix_prepare
    printf '#!/bin/sh\nsleep 7\n' | install /dev/stdin "$C/etc/prolog"
    cluster_start "Prolog=$C/etc/prolog"
    submit --gres=gpu:2 <<<'gpuward run -q gpusim-load -g 0 1.5'
    local whole=$JOB
    batch --gres=gpu:1 <<<'gpuward run -q app 1; gpusim-load 4'
    expect '.job.whole == false and .gpu_energy.partial'
    JOB=$whole && await_job && load_job "$JOB"
    expect '.job.used.time_seconds > 7 and .job.whole and quiet and .advice[0].paste == "#SBATCH --gres=gpu:1"'
}

@test "steps are compared with what the whole job was given" {
    matrix_up
    batch -n1 --gpuward <<<'srun sleep 0.3'
    contains "$OUT" 'of 1 CPU '
    batch -n2 <<<'for i in 1 2; do srun -n1 --exact --mem=100 gpuward run -q sleep 1 & done; wait'
    expect '(.nodes[0].memory_requested_bytes | mib) == 400'
    contains "$(alice gpuward report "$JOB")" 'of 2 CPUs'
}

@test "an array that is a list has its missing tasks named too" {
    matrix_up
    submit --array=0,2,3,7 <<<'[ $SLURM_ARRAY_TASK_ID = 3 ] || gpuward run -q true'
    await_job
    contains "$(alice gpuward report "$JOB")" "tasks of array $JOB: ${JOB}_3."
}

# Suspend $JOB for eight seconds once it waits.  Meanwhile another user's program works on its GPU.
suspend_beside_work() {
    eventually rm "$HOME_DIR/waits.$JOB.0"
    admin scontrol suspend "$JOB"
    sleep 4
    cluster on n1 root gpusim-load -g 0 3
    sleep 1
    admin scontrol resume "$JOB"
    sleep 1
    touch "$HOME_DIR/go"
    WAY=2 load_with_accounts
    expect '.job.used.time_seconds - .sacct[0].seconds | fabs <= 1'
    expect '.job.suspended_seconds > 4 and .job.whole and (noted("job.suspended") | not)'
    true_joules 2
}

@test "a suspension between two recorded steps is not time used" {
    matrix_up
    submit -w n1 --gres=gpu:1 <<<'srun gpuward run -q app 1; await go; srun gpuward run -q app 1'
    suspend_beside_work
}

@test "without cgroups, the plugin sees a suspension all the same" {
    CGROUP=no GPUS=1 matrix_up
    submit -w n1 --gres=gpu:1 --gpuward <<<'app 1; await go; app 1'
    suspend_beside_work
}
