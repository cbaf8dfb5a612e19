#!/usr/bin/env bats
# Advice is tested by taking it: its line goes below the script's own options, and the job runs again.

load ../support/common
load cluster
load profile

advice_up() {
    NODES=n1 GPUS=3 HARDWARE='Sockets=1 CoresPerSocket=4 RealMemory=16000' profile_prepare
    use_plugin
    cluster_start
}

# first_run OPTIONS BODY: run a script with these #SBATCH options, and load its report.
first_run() {
    OPTIONS=$1 BODY=$2
    batch <<<"#SBATCH $OPTIONS"$'\n'"$BODY"
}

paste_of() {
    jq -er --arg id "$1" '.advice[] | select(.id == $id).paste' "$WORK/report.json" ||
        fail "no line for $1 in: $(jq -c '.advice, .warnings, .job' "$WORK/report.json")"
}

# take ID: run the script again with that advice.  It must succeed, and not be given the advice again.
take() {
    local line
    line=$(paste_of "$1")
    batch <<<"#SBATCH $OPTIONS"$'\n'"$line"$'\n'"$BODY"
    expect "all(.advice[]; .id != \"$1\")"
}

no_line_shrinks() {
    expect 'all(.advice[]; .paste // "" | test("#SBATCH") | not)'
}

@test "idle GPUs: the line overrides whichever option asked for them" {
    local options
    advice_up
    for options in --gres=gpu:3 --gres=gpu:sim:3 --gpus=3 --gpus=sim:2 --gpus-per-node=3; do
        first_run "$options" 'gpuward run -q gpusim-load -g 0 1.2'
        take gpu.idle
        expect '.job.requested.gpus == 1 and (gpus | length == 1 and .[0].utilization_ratio > 0.5)'
    done
    first_run '--gpuward --gres=gpu:2' 'srun gpusim-load -g 0 1.2'
    take gpu.idle
    expect '.job.requested.gpus == 1'
}

@test "no line takes a job's last GPU, which it may open between two samples" {
    advice_up
    first_run '--gpuward --gres=gpu:1' 'sleep 0.7; gpusim-alloc alloc 1G; sleep 0.7'
    no_line_shrinks
    first_run --gres=gpu:2 'gpuward run -q sleep 1.2'
    no_line_shrinks
    contains "$(alice gpuward report "$JOB")" 'If nothing in the job needs one, leave out the request.'
}

@test "a job without a script is given the option itself" {
    advice_up
    alice salloc -Q --mem=8G srun gpuward run -q sleep 1.2
    JOB=1 && await_job && load_job 1
    same "$(paste_of memory.unused)" --mem=1G
    alice salloc -Q --mem=8G "$(paste_of memory.unused)" srun gpuward run -q sleep 1.2
}

@test "24.11: the lines for GPUs and memory are taken there too" {
    use_debian13
    advice_up
    first_run '--gpus-per-node=sim:2 --mem=8G' 'gpuward run -q gpusim-load -g 0 1.2'
    take gpu.idle
    expect '.job.requested.gpus == 1'
    take memory.unused
    expect '.job.requested.memory_bytes == 1024 * 1048576'
    first_run '--exclusive --gres=gpu:1' 'gpuward run -q gpusim-load -g 0 1.2'
    no_line_shrinks
}

@test "no line gives up a GPU that the program holds or names, or that its other resources go with" {
    advice_up
    first_run --gres=gpu:2 'gpuward run -q gpusim-load -g 1 1.2'
    no_line_shrinks
    first_run --gres=gpu:1 'gpuward run -q gpusim-load -l 0 1.2'
    no_line_shrinks
    first_run '--gres=gpu:2 --cpus-per-gpu=2' 'gpuward run -q gpusim-load -g 0 1.2'
    no_line_shrinks
    first_run '--gpus=2 --ntasks-per-gpu=2' 'gpuward run -q gpusim-load -g 0 1.2'
    no_line_shrinks
    first_run '--exclusive --gres=gpu:1' 'gpuward run -q gpusim-load -g 0 1.2'
    no_line_shrinks
    contains "$(alice gpuward report "$JOB")" --exclusive
    first_run '-n2 --gres=gpu:2' 'gpuward run -q srun --gpus-per-task=1 sh -c "[ \$SLURM_PROCID = 1 ] && sleep 1 || gpusim-load 1.2"'
    no_line_shrinks
    first_run '-n2 --gpus-per-task=1' 'gpuward run -q srun sh -c "[ \$SLURM_PROCID = 1 ] || gpusim-load 1.2"'
    no_line_shrinks
    expect 'any(.advice[]; .id == "gpu.idle")'
}

@test "unused memory: the job runs with the line, files in /dev/shm and all" {
    local options body='head -c 900M /dev/zero >/dev/shm/data; gpuward run -q workload hold 300 1.2; rm /dev/shm/data'
    advice_up
    for options in --mem=8G '-c2 --mem-per-cpu=4G' '--gres=gpu:2 --mem-per-gpu=4G'; do
        first_run "$options" "$body"
        take memory.unused
        expect '.job.requested.memory_bytes == 2048 * 1048576 and task.oom_kills == 0'
    done
    first_run '--gpuward --mem=8G' 'srun workload hold 1200 1.2'
    take memory.unused
    expect '.job.requested.memory_bytes == 2048 * 1048576'
}

@test "no line for memory leaves out a step's own request, an unrecorded step, or later work" {
    advice_up
    first_run '--gpuward --mem=8G' 'srun --mem=2G sleep 1.2'
    no_line_shrinks
    contains "$(alice gpuward report "$JOB")" 'in each srun that asks for its own'
    first_run --mem=8G 'srun gpuward run -q sleep 0.6; srun true; srun gpuward run -q sleep 0.6'
    no_line_shrinks
    first_run --mem=8G 'gpuward run -q sleep 1.2; workload hold 1500 4'
    no_line_shrinks
}

@test "without cgroups, the line for memory survives Slurm's sum over the processes" {
    NODES=n1 CGROUP=no HARDWARE='Sockets=1 CoresPerSocket=4 RealMemory=16000' profile_prepare
    cluster_start JobAcctGatherParams=OverMemoryKill JobAcctGatherFrequency=1
    first_run --mem=8G 'gpuward run -q workload share 4 300 2.5'
    take memory.unused
    expect '.job.requested.memory_bytes == 3072 * 1048576'
}

@test "the summary of a job that goes on names the command that gives the line" {
    advice_up
    first_run --mem=8G 'gpuward run sleep 1.2'
    contains "$OUT" "gpuward report $JOB"
    lacks "$OUT" '#SBATCH'
    contains "$(alice gpuward report "$JOB")" '#SBATCH --mem=1G'
}

@test "a job that failed, went on unrecorded, or was only looked into is not told to shrink" {
    advice_up
    submit --gres=gpu:1 --mem=8G <<<'gpuward run -q gpusim-alloc alloc 78G hold 1.2 alloc 10G'
    await_job && load_job "$JOB"
    expect '.exit_code != 0 and .advice == []'

    submit --gres=gpu:1 --mem=8G <<<'gpuward run -q sleep 1.2; exit 1'
    await_job && load_job "$JOB"
    expect '.advice == []'

    first_run '--gpuward --gres=gpu:1 --mem=8G' 'srun sh -c "sleep 1.2; false" || true'
    expect '.advice == []'

    first_run '--gres=gpu:1 --mem=8G' 'gpuward run -q sleep 1.2; workload hold 3000 7'
    expect '.advice == [] and warned("job.part")'

    submit --gres=gpu:1 --mem=8G <<<'workload hold 1500 60 & sleep 1; echo up; gpusim-load 60'
    await_output up
    alice srun --jobid="$JOB" --overlap gpuward run sleep 1.5 2>err
    contains "$(<err)" "as a part of job $JOB"
    lacks "$(<err)" 'Advice'
    alice scancel "$JOB"
    await_job && load_job "$JOB"
    expect '.advice == [] and .job.whole == false and .job.used.memory_bytes == null'
}

# The job must keep its one CPU full, which a busy machine can deny it.  So on cgroup v1 the cluster
# goes before the tests beside it.
first_starved_run() {
    local group _
    while read -r group; do
        [[ ! -e $group/cpu.shares ]] || echo 65536 >"$group/cpu.shares"
    done <"$C/run/cgroups"
    for _ in {1..6}; do
        first_run --gres=gpu:1 "$1"
        ! paste_of gpu.starved &>/dev/null || return 0
    done
}

@test "a starved GPU: the line doubles each task's CPUs, also in its steps" {
    (($(nproc) >= 2)) || skip 'host: needs two CPUs'
    advice_up
    cat >"$HOME_DIR/starved" <<'END'
echo "cpus: $SLURM_CPUS_ON_NODE"
workload burn 4 0.6 &
gpusim-load -l 0.2 1.2
wait
END
    first_starved_run 'gpuward run -q srun sh starved'
    contains "$OUT" 'cpus: 1'
    line=$(paste_of gpu.starved)
    batch <<<"#SBATCH $OPTIONS"$'\n'"$line"$'\n'"$BODY"
    contains "$OUT" 'cpus: 2'
    expect '.job.requested.cpus == 2'
    batch <<<"#SBATCH $OPTIONS"$'\n'"$line"$'\n'"gpuward run -q srun -c1 echo task"
    same "$OUT" task
}

@test "a throttled GPU: the line asks nvidia-smi about that GPU" {
    local id
    NODES=n1 profile_prepare
    printf '#!/bin/sh\necho "nvidia-smi $*"\n' | install /dev/stdin "$C/prefix/bin/nvidia-smi"
    sed -i '$s/$/ Throttle=0x44/' "$C/hosts/n1/driver/scenario"
    cluster_start
    for id in gpu.throttled gpu.power_bound; do
        first_run --gres=gpu:2 'gpuward run -q sh -c "gpusim-load -g 0 1.2 & gpusim-load -g 1 1.2; wait"'
        batch <<<"#SBATCH $OPTIONS"$'\n'"$(paste_of $id)"$'\n'"$BODY"
        contains "$OUT" "-i $(jq -r '.nodes[0].gpus[1].gpu_pci' report.json)"
    done
}
