#!/usr/bin/env bats
# Way 1: gpuward run srun, with a recorder on each node.

load ../support/common
load cluster
load profile

# Make bin/srun, which fails if its arguments match this pattern.
refuse_srun() {
    mkdir "$HOME_DIR/bin"
    printf '#!/bin/sh\ncase "$*" in %s) echo "srun: error: no room" >&2; exit 1 ;; esac\nexec /usr/bin/srun "$@"\n' "$1" >"$HOME_DIR/bin/srun"
    chmod 755 "$HOME_DIR/bin/srun"
}

whole_job() {
    profile_up
    batch -N2 -n4 --gpus-per-task=1 -t 5 -J solver <<<'gpuward run srun app 1'
    same "$(summaries_in "$OUT")" 1
    expect '.complete and .exit_code == 0 and (.nodes | map(.name)) == ["n1", "n2"] and quiet'
    expect_energy 4 1
    expect_tasks 4
    expect '.steps | length == 1 and .[0].task_count == 4 and .[0].node_count == 2'
    expect '.launchers | length == 1 and .[0].cpu_seconds < 0.2'
    expect '.job | .name == "solver" and .requested == {cpus: 4, memory_bytes: (800 * 1048576), gpus: 4, time_seconds: 300}'
    expect '.peak_memory_basis == "cgroup" and (.peak_memory_bytes | mib | near(135; 15))'
    expect 'all(.nodes[].gpus[]; .shared == false and .job_peak_memory_bytes > 0)'
}

@test "every node's tasks and all its GPUs are measured, also with --gpus-per-task" {
    whole_job
}

@test "24.11: every node's tasks and all its GPUs are measured" {
    use_debian13
    whole_job
}

odd_shapes() {
    GPUS='2 1' SHARDS=4 profile_up
    batch -N2 -n3 --gpus-per-task=1 <<<'gpuward run srun app 0.5'
    expect '.nodes | map(.gpus | length) == [2, 1]'
    expect_energy 3 0.5
    batch -N2 --gres=gpu:1 --exclusive --mem=0 --export=NONE <<<"$C/prefix/bin/gpuward run srun /bin/env PATH=$C/prefix/bin app 0.5"
    expect_tasks 2
    batch -N2 --gres=shard:2 <<<'gpuward run srun app 0.5'
    expect_energy 2 0.5
    batch -N2 <<<'gpuward run srun workload burn 1 0.3'
    expect '.complete and .gpu_energy.joules == null and noted("gpu.none") and .cpu_seconds > 0.6'
}

@test "uneven GPUs, --exclusive with all the memory, --export=NONE, shards, and no GPUs" {
    odd_shapes
}

@test "24.11: uneven GPUs, --exclusive with all the memory, --export=NONE, shards, and no GPUs" {
    use_debian13
    odd_shapes
}

# Two steps end while the node's samplers are stopped, which go on only when Slurm has removed their
# cgroups.  One has a task that burns 0.7 s and an idle one; the other idles.  A third step has come
# and gone beside them.
ends_unseen() {
    NODES=n1 profile_up
    alice mkfifo burnt
    cat >"$HOME_DIR/idle" <<<'read -r line <burnt || :' # one that polls would take a share of the time
    cat >"$HOME_DIR/task" <<'END'
[ "$SLURM_PROCID" = 0 ] || exec sh idle
until [ -e alone ]; do sleep 0.2; done
workload burn 1 0.4
pgrep -x gw-host >samplers && xargs kill -STOP <samplers
workload burn 1 0.3
: >burnt
END
    cat >"$HOME_DIR/steps" <<'END'
srun --exact -n2 sh task &
srun --exact -n1 sh idle &
sleep 0.3
srun --exact -n1 workload burn 1 0.9
touch alone
wait
sleep 0.3
xargs kill -CONT <samplers
END
    batch -n4 <<<'gpuward run sh steps'
    expect '.nodes[0].tasks | map(select(.step != "batch").cpu_seconds) | sort |
        length == 4 and .[1] < 0.1 and .[2] > 0.69 and .[2] < 0.8 and .[3] > 0.89 and .[3] < 1'
}

@test "a task's CPU time is whole though its cgroup is gone before the recorder sees it end" {
    ends_unseen
}

@test "24.11: a task's CPU time is whole though its cgroup is gone before the recorder sees it end" {
    use_debian13
    ends_unseen
}

@test "if Slurm refuses one step for several nodes, each gets its own" {
    profile_up
    [[ $(alice srun -V) =~ \ (22|23\.02)\. ]] || skip 'host: on its Slurm, recorders ask for no GPUs'
    refuse_srun '*--job-name=gpuward*--gres=gpu:*'
    batch -N2 -n4 --gpus-per-task=1 <<<'PATH=$PWD/bin:$PATH gpuward run srun app 1'
    expect '.complete and quiet and .steps[0].step == "2"'
    expect_energy 4 1
}

@test "a script's steps are told apart, its marks name phases on every node, and no step waits" {
    profile_up
    cat >"$HOME_DIR/steps" <<'END'
gpuward mark first
srun -N2 -n2 app 1
gpuward mark second
srun -N1 -n1 -w n2 --gres=none workload burn 1 0.4
END
    batch -N2 -n2 --gres=gpu:1 <<<'gpuward run bash steps'
    lacks "$OUT" 'temporarily disabled'
    expect '.steps | map([.step, .task_count]) == [["batch", 1], ["1", 2], ["2", 1]]'
    expect '.steps[2].cpu_seconds | near(0.42; 0.04)'
    expect_energy 2 1
    expect '.phases[-2:] | map(.name) == ["first", "second"] and .[0].gpu_energy.joules > 1000 and .[1].cpu_seconds > 0.35'
}

@test "four runs side by side each report their own GPU and task" {
    NODES=n1 GPUS=4 profile_up
    batch -n4 --gres=gpu:4 <<'END'
for i in 1 2 3 4; do gpuward run -q -o rec$i srun --exact -n1 --gres=gpu:1 --mem=150 app 1.$i & done
wait
END
    expect_energy 4 1.25
    for i in 1 2 3 4; do
        load_report "$HOME_DIR/rec$i"
        expect_energy 1 "1.$i"
        expect_tasks 1
        jq -r '.nodes[0].gpus[0].gpu_uuid' report.json >>uuids
    done
    same "$(sort -u uuids | wc -l)" 4
}

@test "a plain local command starts no step, and one that hides its srun gets recorders late" {
    profile_up
    printf '%s\n' 'sleep 0.6' '$(echo nurs | rev) app 1.5' >"$HOME_DIR/hidden"
    batch -N2 --gres=gpu:1 <<'END'
gpuward run -q -o plain app 0.3
srun -N1 -n1 printenv SLURM_STEP_ID
gpuward run -q -o late bash hidden
gpuward run -q -o never --recorders=never srun sleep 0.3
END
    same "$OUT" 0
    load_report "$HOME_DIR/late"
    expect 'warned("job.late") and (.nodes | length) == 2'
    expect_tasks 2
    load_report "$HOME_DIR/never"
    expect 'warned("process.launcher") and (.nodes | length) == 1'
}

@test "under salloc on the login host, only the job's nodes are reported, with their marks" {
    profile_up
    alice salloc -Q -N2 --gres=gpu:1 gpuward run -o rec srun sh -c 'gpuward mark work; exec app 1.1' 2>err
    same "$(summaries_in "$(<err)")" 1
    load_report "$HOME_DIR/rec"
    expect '(.nodes | map(.name)) == ["n1", "n2"] and .launchers[0].name == "login" and quiet'
    expect_energy 2 1.1
    expect '.phases[-1] | .name == "work" and .count == 1'
    same "$(cluster on n2 root sh -c 'ls /tmp | grep -c marks')" 0
}

@test "with no allocation, it says exactly what to type, and that works" {
    profile_up
    alice gpuward run -q srun -N 2 --gres gpu:1 -l app 0.3 2>err
    contains "$(<err)" 'type: srun -N 2 --gres gpu:1 -l gpuward run app 0.3'
    alice sh -c "$(sed -n 's/.*type: //p' err)" 2>/dev/null
    load_job 2
    expect_energy 2 0.3
}

@test "a real MPI program is followed under mpirun" {
    need_tool mpicc.mpich
    profile_up
    mpicc.mpich -o "$C/prefix/bin/ring" "$SOURCE/tests/slurm/ring.c"
    batch -N2 -n4 <<<'UCX_TLS=tcp,self gpuward run mpirun.mpich -n 4 ring 0.3'
    contains "$OUT" 'ranks: 4'
    expect '.complete and (.nodes | length) == 2 and .cpu_seconds > 1.2 and all(.nodes[]; .cpu_seconds > 0.3)'
    expect '[.nodes[].tasks[].busiest_processes[] | select(.name == "ring")] | length == 4'
}

@test "with no cgroup plugin, tasks are still found, also one that clears its environment" {
    CGROUP=no profile_up
    batch -N2 -n2 --gres=gpu:1 <<<'gpuward run srun env -i PATH=$PATH app 1'
    expect_tasks 2
    expect '.peak_memory_basis == "lower_bound" and noted("memory.cgroup")'
    expect_energy 2 1
}

heterogeneous() {
    profile_up
    batch -n1 -w n1 --gres=gpu:1 : -n2 -w n2 --gpus-per-task=1 -o 'out-%j' <<<'gpuward run srun app 0.6 : app 0.6'
    expect '.complete and .job.requested.gpus == 3'
    expect_tasks 3
    expect_energy 3 0.6
    load_job "$JOB+1"
    expect '.nodes | length == 2'
}

@test "a heterogeneous job is one recording" {
    heterogeneous
}

@test "24.11: a heterogeneous job is one recording" {
    use_debian13
    heterogeneous
}

@test "recorders that cannot start cost the measurements, and not the job" {
    profile_up
    refuse_srun '*--job-name=gpuward*'
    batch -N2 <<<'PATH=$PWD/bin:$PATH gpuward run srun echo worked'
    contains "$OUT" 'worked worked'
    contains "$OUT" 'No recorder ran on n[1-2], so the steps there were not measured: srun: error: no room'
    expect '.complete == false and .missing_nodes != []'
}

@test "a signal for the job's steps does not stop the recorders" {
    profile_up
    submit -N2 --gres=gpu:1 <<<"gpuward run srun sh -c 'trap \"\" USR1; echo up; app 1.5'"
    await_output up
    alice scancel --signal=USR1 "$JOB"
    await_job
    load_job "$JOB"
    expect '.complete and .ended_by == null'
    expect_energy 2 1.5
}

@test "a job's own process that is being killed does not make its GPU shared" {
    profile_up
    batch --gres=gpu:1 <<<"gpuward run -q srun sh -c 'for i in 1 2 3 4; do gpusim-load 30 & sleep 0.6; kill -KILL \$!; done; exec sleep 1'"
    expect 'gpus | length == 1 and .[0].shared == false'
}
