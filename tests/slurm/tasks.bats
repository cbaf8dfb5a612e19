#!/usr/bin/env bats
# Way 2: srun gpuward run, once in each task.

load ../support/common
load cluster
load profile

per_task_gpus() {
    profile_up
    alice srun -N2 -n4 --gpus-per-task=1 -t 5 gpuward run app 1 2>err
    same "$(summaries_in "$(<err)")" 1
    contains "$(<err)" 'on n[1-2], in job 1'
    same "$(names_in "$HOME_DIR/gpuward-1.0")" 'n1.1.0.t0.gwr n1.1.0.t1.gwr n2.1.0.t2.gwr n2.1.0.t3.gwr'
    load_job 1
    expect '.complete and quiet and .job.requested.time_seconds == 300'
    expect_energy 4 1
    expect_tasks 4
}

@test "tasks that see different GPUs give one summary and one recording" {
    per_task_gpus
}

@test "24.11: tasks that see different GPUs give one summary and one recording" {
    use_debian13
    per_task_gpus
}

@test "a GPU and a meter that tasks share are read by one at a time, and counted once to the last end" {
    NODES=n1 GPUS=1 profile_prepare
    add_root_only_rapl
    chmod 444 "$C"/hosts/n1/root/sys/class/powercap/*/energy_uj
    install -m 666 /dev/null calls
    sed -i "1s|^|Log=$C/calls |" "$C/hosts/n1/driver/scenario"
    echo 'Load=1' >>"$C/hosts/n1/driver/scenario"
    cluster_start
    alice srun -n4 --gres=gpu:1 gpuward run -o rec sh -c 'exec gpusim-load -l 0 $((SLURM_PROCID + 1))' 2>err
    same "$(summaries_in "$(<err)")" 1
    load_report "$HOME_DIR/rec"
    expect 'quiet and (gpus | length == 1 and .[0].shared == false) and (watts | near(600; 30))'
    expect 'whole.cpu_dram_joules / .wall_seconds | near(100; 8)'
    holds "$(grep -c nvmlDeviceGetTotalEnergyConsumption calls) < 70" # four readers would make 110
}

@test "uneven work shows as imbalance, and the worst exit status is the step's" {
    profile_up
    alice srun -N2 -n4 gpuward run -q sh -c 'workload burn 1 $((SLURM_PROCID == 3 ? 8 : 2))e-1; exit $SLURM_PROCID' 2>err || true
    load_job 1
    expect '.exit_code == 3 and (.imbalance.cpu_ratio | near(0.55; 0.04))'
    contains "$(alice gpuward report 1)" '(task 3 on n2)'
}

@test "runs that follow each other in a step get folders of their own" {
    profile_up
    alice srun -N2 sh -c 'gpuward run sleep 0.1; gpuward run sleep 0.2' 2>err
    same "$(summaries_in "$(<err)")" 2
    same "$(cd "$HOME_DIR" && echo gpuward-*/*)" \
        'gpuward-1.0-2/n1.1.0.t0.gwr gpuward-1.0-2/n2.1.0.t1.gwr gpuward-1.0/n1.1.0.t0.gwr gpuward-1.0/n2.1.0.t1.gwr'
}

@test "tasks with folders of their own each print their own summary, and report merges them" {
    profile_up
    alice srun -n2 -N1 --gres=gpu:1 sh -c 'gpuward run -o rec$SLURM_PROCID gpusim-load -l 0.5 0.8' 2>err
    same "$(summaries_in "$(<err)")" 2
    load_report "$HOME_DIR/rec1"
    expect '.complete and noted("job.one_task") and .gpu_energy.joules > 400'
    load_job 1
    expect_energy 1 0.8
    expect '.nodes[0].tasks | length == 2'
}

@test "where the nodes share no folder, one summary names the node that it lacks" {
    profile_up
    alice srun -N2 -n4 --chdir=/tmp gpuward run sleep 0.2 2>err
    same "$(summaries_in "$(<err)")" 1
    contains "$(<err)" 'partial: n2 never reported'
}

@test "a folder that holds another step's recording is refused" {
    profile_up
    alice srun -N2 gpuward run -q -o rec true
    alice srun -N2 gpuward run -q -o rec true 2>err && fail 'it ran'
    contains "$(<err)" 'rec already holds a recording'
}

@test "clocks that differ between nodes change no total" {
    profile_prepare
    echo 86400 >"$C/hosts/n2/uptime"
    cluster_start
    holds "$(alice srun -w n2 cut -d. -f1 /proc/uptime) > $(cut -d. -f1 /proc/uptime) + 80000"
    batch -N2 --gres=gpu:1 <<'END'
gpuward run -q -o one srun app 0.8
srun gpuward run -q -o two app 0.8
END
    for way in one two; do
        load_report "$HOME_DIR/$way"
        expect '.wall_seconds < 2 and all(.nodes[].tasks[]; .start_seconds < 0.5 and .wall_seconds > 0.75)'
        expect_energy 2 0.8
    done
}
