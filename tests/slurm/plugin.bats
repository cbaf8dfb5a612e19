#!/usr/bin/env bats
# Way 3: --gpuward, through the SPANK plugin.

load ../support/common
load cluster
load profile

plugin_up() {
    profile_prepare
    use_plugin "$@"
    cluster_start
}

whole_job() {
    plugin_up
    alice sh -c 'umask 077; sbatch --gpuward -o out-1 -N2 -n4 --gpus-per-task=1 --export=NONE --wrap "$0"' \
        "$C/prefix/bin/gpuward mark solve; mkdir sub; cd sub; srun /bin/env PATH=$C/prefix/bin app 1"
    JOB=1 && await_job
    same "$(summaries_in "$OUT")" 1
    contains "$OUT" 'on n[1-2], in job 1'
    same "$(cd "$HOME_DIR/gpuward-1" && stat -c '%n %u %g %a' . -- * | xargs)" \
        '. 4242 4242 700 n1.1.0.gwr 4242 4242 600 n1.1.batch.gwr 4242 4242 600 n2.1.0.gwr 4242 4242 600'
    load_job 1
    expect '.complete and .exit_code == 0 and quiet and .job.requested.gpus == 4'
    expect_energy 4 1
    expect_tasks 4
    expect '.steps | map(.step) == ["batch", "0"]'
    expect 'all(.nodes[].tasks[]; .exit_code == 0) and all(.nodes[].gpus[]; .shared == false)'
    expect '.phases[-1] | .name == "solve" and .gpu_energy.joules > 2000'
}

@test "sbatch --gpuward profiles an unchanged script as its user, and the summary is in its output" {
    whole_job
}

@test "24.11: sbatch --gpuward profiles an unchanged script" {
    use_debian13
    whole_job
}

@test "srun and salloc take --gpuward=DIR, and print one summary" {
    plugin_up
    alice srun --gpuward=a/b -N2 --gres=gpu:1 app 0.5 2>err
    same "$(summaries_in "$(<err)")" 1
    load_report "$HOME_DIR/a/b"
    expect_energy 2 0.5
    alice salloc -Q --gpuward -N2 --gres=gpu:1 sh -c 'srun app 0.4; srun app 0.4' 2>err
    same "$(summaries_in "$(<err)")" 1
    load_report "$HOME_DIR/gpuward-2"
    expect_energy 2 0.8
    expect_tasks 4
}

@test "a job that does not ask is not touched" {
    plugin_up
    submit <<<'srun pgrep "gpuward|gw-"; printenv | grep GPUWARD; echo done'
    await_job
    lacks "$OUT" GPUWARD
    same "$(summaries_in "$OUT")" 0
    same "$(names_in "$HOME_DIR")" 'out-1 script'
}

@test "an array's tasks share a folder and do not collide" {
    plugin_up
    submit --gpuward=all --array=1-3 --gres=gpu:1 <<<'gpusim-load 0.$((3 * SLURM_ARRAY_TASK_ID))'
    await_job
    for task in 1 2 3; do
        load_job "${JOB}_$task"
        expect ".job.array_task_id == \"$task\""
        expect_energy 1 "0.$((3 * task))"
    done
    same "$(summaries_in "$(cat "$HOME_DIR"/out-*)")" 3
}

@test "root reads the root-only counters if the site allows, and only on a grid of 100 ms" {
    profile_prepare
    add_root_only_rapl
    use_plugin
    cluster_start
    batch --gpuward <<<'sleep 0.3'
    expect 'whole.cpu_dram_joules == null and noted("node.rapl")'

    echo ShareRootCounters=yes >>"$C/etc/gpuward.conf"
    batch --gpuward=rec -N2 <<<'for i in {1..40}; do echo $i >>$GPUWARD_MARKS; sleep 0.02; done; srun sleep 1'
    expect '.wall_seconds as $s | (whole.cpu_dram_joules / $s | near(100; 6)) and .nodes[1].whole_node.cpu_dram_joules > 90'
    dump-recording "$HOME_DIR"/rec/*.batch.gwr | jq -s 'map(select(.row == "meter").time_us / 1e5 | floor)' >ticks
    expect 'length > 8 and . == unique' ticks
}

@test "as the site's default it keeps no folder, and logs one line for each job and node" {
    plugin_up ProfileAllJobs=yes
    submit -N2 --gres=gpu:1 <<<'srun app 0.5; srun app 0.5'
    await_job
    same "$(summaries_in "$OUT")" 1
    same "$(names_in "$HOME_DIR")" 'out-1 script'
    for node in n1 n2; do
        eventually grep -q 'gpuward.*: {' "$C/log/syslog-$node"
        sed -n 's/^[^{]*gpuward[^{]*{/{/p' "$C/log/syslog-$node" | jq -s . >lines
        expect "length == 1 and (.[0] | .job_id == \"1\" and .uid == 4242 and .node == \"$node\" and .complete and
            .gpu_count == 1 and (.gpu_joules - 70 * .gpu_seconds | near(530; 80)) and .cpu_seconds > 0.5 and
            .peak_memory_bytes > 60 * 1048576)" lines
        same "$(cluster on $node root ls -A /run/gpuward/profile)" ''
    done
}

@test "no failure of profiling fails a job or drains a node" {
    plugin_up
    same "$(alice srun --gpuward=/etc/not-mine echo worked 2>err)" worked
    contains "$(<err)" 'cannot make the folder /etc/not-mine: Permission denied'

    submit --gpuward <<<'pkill -KILL -u alice -x gpuward; sleep 0.2; echo worked'
    await_job
    same "$(job_state "$JOB") $OUT" 'COMPLETED worked'

    echo 'Fault=* Hang=yes' >>"$C/hosts/n1/driver/scenario"
    batch --gpuward -w n1 --gres=gpu:1 <<<'sleep 1'
    expect 'warned("gpu.hung")'

    echo 'Broken "' >>"$C/etc/gpuward.conf"
    batch --gpuward <<<'true'

    chmod 777 "$C/prefix/bin/gpuward"
    same "$(alice srun --gpuward echo worked 2>err)" worked
    contains "$(cat err "$C"/log/slurmd-*)" "$C/prefix/bin/gpuward"
    rm "$C/prefix/bin/gpuward"
    submit --gpuward <<<'echo worked'
    await_job
    job_is "$JOB" COMPLETED
    eventually nodes_are_idle
}

@test "after an upgrade with the old plugin, slurmd starts, jobs run, and doctor says what is off" {
    ! grep -qa 'plugin for Slurm 24.11' "$BUILD/spank_gpuward.so" || skip 'host: needs two releases of Slurm'
    use_debian13
    KEEP_OLD_PLUGIN=yes plugin_up
    same "$(alice srun echo worked 2>/dev/null)" worked
    alice gpuward doctor --json >report.json
    expect '.sources[] | select(.id == "slurm.plugin") | .status == "failed" and (.text | test("built for Slurm .*, and this is 24.11"))'
}

@test "doctor says how to install the plugin, and warns of 'required'" {
    profile_up
    contains "$(alice gpuward doctor)" "add to $C/etc/plugstack.conf: optional $C/prefix/lib/gpuward/spank_gpuward.so"
    use_plugin
    contains "$(alice gpuward doctor)" 'Slurm plugin ok'
    mkdir "$C/etc/more"
    sed s/optional/required/ "$C/etc/plugstack.conf" >"$C/etc/more/a.conf"
    echo 'include more/*.conf' >"$C/etc/plugstack.conf"
    contains "$(alice gpuward doctor)" "a.conf line 1 says 'required'"
}
