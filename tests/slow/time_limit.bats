#!/usr/bin/env bats
# Slurm's shortest time limit is a minute, and it looks every half minute.

load ../support/common
load ../slurm/cluster
load ../slurm/profile

@test "a job that reaches its time limit has its report, which says so, in each way" {
    local way
    GPUS=3 profile_prepare
    use_plugin
    cluster_start
    submit -N2 --gres=gpu:1 -t 1 <<<'gpuward run srun sleep 999'
    submit -N2 --gres=gpu:1 -t 1 <<<'srun gpuward run sleep 999'
    submit -N2 --gres=gpu:1 -t 1 --gpuward <<<'srun sleep 999'
    submit -t 1 <<<'gpuward run sh -c "sleep 62; kill -KILL \$PPID"' # as when Slurm's SIGKILL comes first
    for way in 1 2 3; do
        JOB=$way WAIT=120 await_job
        load_job $way
        expect '.ended_by == "time_limit" and .wall_seconds > 50 and (watts | near(140; 10))'
        expect '.job | .requested.time_seconds == 60 and .used.time_seconds > 50'
    done
    contains "$OUT" 'Stopped at the time limit after'
    load_job 4
    expect '.wall_seconds > 56' # a slow write would have 55
}
