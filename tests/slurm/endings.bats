#!/usr/bin/env bats
# Jobs that do not end well still have their reports.

load ../support/common
load cluster
load profile

WAYS=('gpuward run srun' 'srun gpuward run' 'srun')

# start_way NUMBER SBATCH_OPTION...: a job whose tasks keep their GPUs busy for a long time.
start_way() {
    local plugin=()
    (($1 < 2)) || plugin=(--gpuward)
    submit -N2 --gres=gpu:1 "${plugin[@]}" "${@:2}" <<<"${WAYS[$1]} sh -c 'gpusim-load 2 & sleep 1.9; echo up; sleep 200'"
    await_output up
}

ways_up() {
    profile_prepare
    use_plugin
    cluster_start
}

@test "a cancelled job has its report, which says so, in each way" {
    ways_up
    for way in 0 1 2; do
        start_way $way
        alice scancel "$JOB"
        await_job
        load_job "$JOB"
        expect '(.nodes | length) == 2 and .gpu_energy.joules > 2 * 600'
        expect '.ended_by == "cancelled" and .state != "running"'
    done
    expect '.complete'
    contains "$OUT" 'Cancelled after'
}

@test "a script that ends with exec gpuward run loses nothing when it is cancelled" {
    profile_up
    submit --gres=gpu:1 <<<"exec gpuward run sh -c 'gpusim-load 1; echo up; exec sleep 200'"
    await_output up
    alice scancel "$JOB"
    await_job
    contains "$OUT" 'Cancelled after'
    load_job "$JOB"
    expect '.complete and .job.whole'
    expect_energy 1 1
}

@test "a job that uses all its memory is reported as killed for it, in each way" {
    ways_up
    for way in 0 1 2; do
        submit -n1 --mem=200 "$( ((way < 2)) && echo --no-requeue || echo --gpuward)" <<<"${WAYS[way]} sh -c 'sleep 0.2; workload hold 400 1'"
        await_job
        load_job "$JOB"
        expect '.ended_by == "out_of_memory" and warned("memory.killed") and (.peak_memory_bytes | mib) > 140'
        contains "$OUT" 'Ran out of memory after'
    done
}

@test "a node that dies is named, and the totals say that they are partial" {
    profile_up
    submit -N2 --gres=gpu:1 --no-kill <<<"gpuward run timeout -s KILL 2.5 srun sh -c 'echo up; app 5'"
    await_output up
    sleep 0.5
    cluster crash n2
    await_output 'GPU energy'
    contains "$(<"$HOME_DIR/out-$JOB")" 'The totals are partial: the recording of n2 stops early'
    load_job "$JOB"
    expect '.complete == false and .gpu_energy.partial and (.nodes | map(.complete)) == [true, false]'
}

@test "a requeued job keeps each attempt, even in one folder, and report adds them up without accounts" {
    profile_up
    submit -N2 --open-mode=append <<<'gpuward run -o rec srun sh -c "echo up; sleep \$((SLURM_RESTART_COUNT ? 1 : 99))"'
    await_output up
    eventually test -s "$HOME_DIR/rec/n1.gwr"
    admin scontrol requeue "$JOB"
    eventually job_is "$JOB" PENDING
    admin scontrol update job "$JOB" StartTime=now
    await_job
    job_is "$JOB" COMPLETED
    load_job "$JOB"
    expect '.job.restarts == 1 and .exit_code == 0 and (.job.attempts | map(.ended_by)) == ["requeued", null]'
    load_report "$HOME_DIR/rec/n1.gwr"
    expect '.job.restarts == 0'
}

@test "report finds a job that Slurm has forgotten, and says where one was whose folder has gone" {
    profile_up
    batch <<<'gpuward run -q -o rec true'
    admin scontrol shutdown
    load_job "$JOB"
    rm -r "$HOME_DIR/rec"
    alice gpuward report "$JOB" 2>err && fail 'it was found'
    contains "$(<err)" "job $JOB was recorded in $HOME_DIR/rec"
    bob gpuward report -j "$JOB" 2>err && fail 'it was found'
    contains "$(<err)" "you have no recording of job $JOB"
}
