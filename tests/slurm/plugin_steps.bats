#!/usr/bin/env bats
# Under the plugin, a step waits for no sensor, and leaves nothing behind that adds up.

load ../support/common
load cluster
load profile
load cap

@test "a step runs while the driver starts, and that time is a gap in its energy" {
    cap_prepare
    echo 'Fault=nvmlInit_v2 Delay=2' >>"$C/hosts/n1/driver/scenario"
    cluster_start
    alice srun --gpuward=rec --gres=gpu:1 sleep 6
    load_report "$HOME_DIR/rec"
    expect 'gpus[0].energy | (.gap_seconds | near(2; 0.9)) and covers(6 * 70)'
}

# Count the files in a folder of StateDir, once the job waits after its steps.
count_state() {
    WAIT=100 eventually grep -q 'steps are over' "$HOME_DIR/out"
    cluster on n1 root find "/run/gpuward/$1" -type f | wc -l
}

write_many_steps() {
    cat >"$HOME_DIR/steps" <<END
#!/bin/sh
{ srun "\$@" app 1; for i in \$(seq 70); do srun "\$@" true; done; srun "\$@" app 1; echo steps are over; } >out
until [ -e go ]; do sleep 0.1; done
END
    chmod 755 "$HOME_DIR/steps"
}

# expect_account JOB: it has both runs of `app 1`, though the first was folded.
expect_account() {
    touch "$HOME_DIR/go"
    eventually grep -q "gpuward.*\"job_id\":\"$1\"" "$C/log/syslog-n1"
    rm "$HOME_DIR"/{go,out}
    sed -n 's/^[^{]*gpuward[^{]*{/{/p' "$C/log/syslog-n1" | tail -n 1 >account.json
    expect '.complete and .gpu_count == 1 and (.gpu_joules - 70 * .gpu_seconds | near(2 * 530; 160))
        and .cpu_seconds > 0.5 and .peak_memory_bytes > 60 * 1048576' account.json
}

@test "a job's account has few files however many steps it has, and still adds up" {
    cap_up ProfileAllJobs=yes
    write_many_steps
    alice sbatch -Q --gres=gpu:1 steps
    holds "$(count_state profile) <= 33"
    expect_account 1
    start "$CLUSTER" on "$C" login alice salloc -Q --gres=gpu:1 ./steps
    holds "$(count_state profile) <= 33"
    expect_account 2
}

@test "the ledgers of steps that have ended are removed while their job runs" {
    cap_up
    write_many_steps
    alice sbatch -Q --gres=shard:2 steps --gpu-mem=1G
    holds "$(count_state caps) <= 33"
}
