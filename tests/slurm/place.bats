#!/usr/bin/env bats
# gpuward peak, and knowing where in a job one is.

load ../support/common
load cluster
load profile

peak_of_job() {
    profile_up PrologFlags=Contain
    submit -N2 -n4 --mem=500 <<'END'
srun -N2 -n2 sh -c 'workload hold $((100 + 100 * SLURM_NODEID)) 0 >/dev/null'
srun gpuward peak --json >json
srun gpuward peak
END
    await_job
    jq -s 'sort_by(.node)' "$HOME_DIR/json" >report.json
    expect 'map(.node) == ["n1", "n2"] and all(.version == 1 and .only_this_step == false)'
    expect '(.[0].peak_memory_bytes | mib | . > 100 and . < 190) and (.[1].peak_memory_bytes | mib | . > 200 and . < 290)'
    [[ $(sort <<<"$OUT" | xargs) =~ ^n1:\ 1..\ MiB\ peak\ of\ 500\ MiB\ n2:\ 2..\ MiB\ peak\ of\ 500\ MiB$ ]] || fail "$OUT"
}

@test "peak prints one line for each node, with the whole job's peak there" {
    peak_of_job
}

@test "24.11: peak prints one line for each node" {
    use_debian13
    peak_of_job
}

@test "peak says when Slurm has forgotten the earlier steps, or made no cgroup" {
    profile_up
    contains "$(alice salloc -Q sh -c 'srun true; sleep 0.3; srun gpuward peak')" '(this step only'
    cluster down
    sed -i 's|/cgroup$|/none|; s|proctrack/none|proctrack/linuxproc|' "$C/etc/slurm.conf"
    cluster up
    alice srun gpuward peak 2>err && fail 'it printed'
    contains "$(<err)" 'Slurm made no memory cgroup for this job'
}

@test "in salloc's shell, doctor, run and peak say that the GPU is on another host" {
    local said="This shell is on the login host; your allocation is on n2; use 'srun --pty bash', or ask the site for LaunchParameters=use_interactive_step"
    profile_up
    for command in doctor 'run true' peak; do
        contains "$(alice salloc -Q -w n2 --gres=gpu:1 sh -c "gpuward $command" 2>&1)" "$said"
    done
    contains "$(alice srun -w n2 gpuward doctor)" 'This is task 0 of step 4.0 on n2, which was given no GPU'
    contains "$(alice gpuward doctor)" 'This is login, outside any Slurm job.'
}

@test "a batch script that a task submitted is not taken for that task" {
    profile_up
    alice srun -N2 sh -c '[ $SLURM_PROCID = 0 ] || sbatch -N1 -n1 -o out-2 --wrap "gpuward run -o rec true"'
    JOB=2 await_job
    load_report "$HOME_DIR/rec"
    expect '.complete and task.step == "batch" and (noted("job.one_task") | not)'
}
