# One job for each way in, side by side on a cluster with accounts; load it after ./profile.

# What stands for srun in a script, in each way.
LAUNCH=('gpuward run -q srun' 'srun gpuward run -q' srun)

add_await() {
    cat >"$C/prefix/bin/await" <<'END'
#!/bin/sh
# await FILE: say that this task waits, and wait for that file.
touch "waits.$SLURM_JOB_ID.$SLURM_PROCID"
until [ -e "$1" ]; do sleep 0.1; done
END
    chmod 755 "$C/prefix/bin/await"
}

matrix_prepare() {
    GPUS=${GPUS:-3} profile_prepare
    use_plugin
    use_accounts
    add_await
}

# Each argument is one more line of slurm.conf.
matrix_up() {
    matrix_prepare
    cluster_start "$@"
}

# submit_each SBATCH_OPTION... <SCRIPT: in the script, LAUNCH stands for srun.  Sets $JOBS.
submit_each() {
    local script way plugin
    script=$(cat)
    JOBS=()
    for way in 0 1 2; do
        plugin=()
        ((way < 2)) || plugin=(--gpuward)
        submit "${plugin[@]}" "$@" <<<"${script//LAUNCH/${LAUNCH[way]}}"
        JOBS+=("$JOB")
    done
}

has_stored_work() {
    load_job "$1" && expect '.gpu_energy.joules - 70 * ([.nodes[].gpus[].wall_seconds] | add) > 2 * 500'
}

# Wait until both tasks of each job have called `await`, and their second of work is on the disk.
await_waiting() {
    local job
    for job in "${JOBS[@]}"; do
        eventually rm "$HOME_DIR/waits.$job.0"
        eventually rm "$HOME_DIR/waits.$job.1"
        eventually has_stored_work "$job"
    done
}

is_forgotten() {
    sleep 0.5
    ! admin scontrol show job "$1" >/dev/null
}

# Print what sacct has of $JOB as JSON: an object for each attempt, with the steps that users launched.
accounts() {
    admin sacct -nP -D -j "$JOB${HAS_SECOND_COMPONENT:+,$((JOB + 1))}" -o JobIDRaw,JobName,State,ElapsedRaw,Suspended,TotalCPU | jq -Rn '
        def seconds: split(":") | reduce .[] as $part (0; . * 60 + ($part | tonumber));
        reduce (inputs | split("|")) as [$id, $name, $state, $elapsed, $suspended, $cpu] ([];
            ($id | split(".")) as [$job, $step] |
            if $step == null then
                . + [{job: $job, state: ($state | split(" ")[0]), seconds: ($elapsed | tonumber),
                      suspended: ($suspended | seconds), steps: []}]
            elif $step | test("^[0-9]") then
                .[-1].steps += [{step: $step, name: $name, state: $state, cpu: ($cpu | seconds)}]
            else . end)'
}

accounts_are_closed() {
    accounts >"$WORK/accounts.json"
    jq -e 'length > 0 and all(.[], .[].steps[]; .state | test("RUNNING|PENDING") | not) and .[-1].state != "REQUEUED"' \
        "$WORK/accounts.json" >/dev/null
}

# Wait for $JOB to end, and load its report with Slurm's accounts of it as .sacct.  In way 1 those
# leave out the steps of gpuward's recorders.
load_with_accounts() {
    await_job
    eventually accounts_are_closed
    load_job "$JOB"
    jq --slurpfile sacct "$WORK/accounts.json" --argjson way "$WAY" \
        '.sacct = ($sacct[0] | if $way == 0 then map(.steps |= map(select(.name != "gpuward"))) else . end)' \
        "$WORK/report.json" >"$WORK/both.json"
    mv "$WORK/both.json" "$WORK/report.json"
}

# for_each_job COMMAND...: run it on each job's report, with $WAY and $JOB set.
for_each_job() {
    for WAY in 0 1 2; do
        JOB=${JOBS[WAY]}
        echo "way $((WAY + 1)), job $JOB"
        load_with_accounts
        "$@"
    done
}

# The report has Slurm's attempts and steps.  Slurm counts whole seconds, at both ends.
agrees_with_sacct() {
    expect '(.job.attempts | length) == (.sacct | length)'
    expect '[.job.attempts, .sacct] | transpose | all(.[0].time_seconds - .[1].seconds | fabs <= 2.5)'
    expect '.job.used.time_seconds == .job.attempts[-1].time_seconds'
    expect '(.steps | map(.step | select(. != "batch"))) == [.sacct[].steps[].step]'
}

# true_joules BUSY_GPU_SECONDS: a simulated GPU draws 600 W while it works, and else 70 W.
true_joules() {
    expect "(530 * $1 + 70 * ([.nodes[].gpus[].wall_seconds] | add)) as \$truth |
        .gpu_energy | (.joules | near(\$truth; 0.05 * \$truth)) and covers(\$truth)"
}
