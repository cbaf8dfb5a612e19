#!/usr/bin/env bats
# Marks from several tasks and steps, in each way.

load ../support/common
load cluster
load profile
load matrix

# for_each_way SBATCH_OPTION... <SCRIPT: run it in each way, and test $CONDITION on each report.
for_each_way() {
    submit_each "$@"
    for JOB in "${JOBS[@]}"; do
        await_job
        job_is "$JOB" COMPLETED || fail "$OUT"
        load_job "$JOB"
        expect "def named: .phases | map(select(.name)); $CONDITION"
    done
}

marks_up() {
    GPUS=3 HARDWARE='Sockets=1 CoresPerSocket=8 RealMemory=8000' profile_prepare
    use_plugin
    cluster_start
}

@test "tasks that lag by more than a phase make each mark once" {
    marks_up
    echo 'sleep $((2 * SLURM_PROCID)); for i in 1 2; do gpuward mark train; sleep 1.2; gpuward mark eval; sleep 0.2; done' >"$HOME_DIR/skew"
    CONDITION='named | map([.name, .count]) == [["train", 2], ["eval", 2]] and (.[0].wall_seconds | near(2.6; 0.4))' \
        for_each_way -N1 -n2 <<<'LAUNCH sh skew'
}

@test "the first mark of a step on two nodes counts once, however it is made" {
    marks_up
    echo 'for i in 1 2 3; do echo epoch >>"$GPUWARD_MARKS"; sleep 0.6; done' >"$HOME_DIR/plain"
    CONDITION='named | map(.count) == [3]' for_each_way -N2 <<<'LAUNCH sh plain'
    batch -N2 <<<"gpuward run -q sh -c 'for i in 1 2 3 4; do srun gpuward mark train; done'"
    expect '.phases[-1].count == 4'
}

@test "steps that mark side by side are warned of" {
    marks_up
    echo 'for name in a b; do "$@" -n1 --exact sh -c "gpuward mark $name; sleep 1.5" & done; wait' >"$HOME_DIR/both"
    batch -n2 <<<'gpuward run -q sh both srun'
    expect 'warned("phases.parallel")'
    batch -n2 --gpuward <<<'sh both srun'
    expect 'warned("phases.parallel")'
    batch -n2 <<<'gpuward run -q sh -c "srun gpuward mark a; srun gpuward mark b"'
    expect quiet
}

@test "a mark that nothing records does not end the job, and a phase ends with its run" {
    marks_up
    batch <<<'set -e; gpuward mark early; srun gpuward run -q sh -c "gpuward mark a; sleep 1"; sleep 2; srun gpuward run -q true'
    contains "$OUT" 'the mark is lost'
    expect '.phases[] | select(.name == "a").wall_seconds | near(1.2; 0.4)'
}
