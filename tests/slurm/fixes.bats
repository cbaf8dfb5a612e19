#!/usr/bin/env bats
# Each fix of ../support/fixes.bash on the daemons: they start on the mended files and run a GPU job,
# and what the fix promises is so.  hwloc pretends the node's cores, so Slurm checks them as real.
# shellcheck disable=SC2016,SC2317,SC2034

load ../support/common
load ../support/slurm_files
load ../support/fixes
load cluster
load daemons

# allocate OPTION...: on g1, at once or not at all.
allocate() {
    alice salloc --quiet --no-shell --immediate -w g1 "$@" 2>>"$C/log/user"
}

on_g1() {
    alice timeout 30 srun -w g1 "$@" 2>&1
}

takes_gpu_job() {
    node_is g1 idle && on_g1 --gres=gpu:1 --mem=100 true >>"$C/log/user"
}

has_all_cpus() {
    allocate -c 32 --gres=gpu:4
}

# submit COUNT OPTION...
submit() {
    alice bash -ec 'for _ in $(seq "$0"); do sbatch -Q -o /dev/null -w g1 "$@" --wrap "exec sleep 600"; done' "$@" 2>>"$C/log/user"
}

starts_a_job_on_each_gpu() {
    for _ in 1 2 3 4; do allocate --gres=gpu:1 "$@" || return; done
}

are_running() {
    [[ $(admin squeue -h -t running -o %A | wc -l) == "$1" ]]
}

# come_to_run COUNT.  Before the fix the wait is short, since it is expected to be in vain.
come_to_run() {
    if [[ $IS_MENDED ]]; then eventually are_running "$1"; else WAIT=1 eventually are_running "$1" 2>/dev/null; fi
}

# With only DefMemPerGPU, Slurm knows a job's memory from its second try on.
starts_a_batch_job_on_each_gpu() {
    submit 4 --gres=gpu:1 && come_to_run 4
}

# Return true if CPU jobs get all but a core for each GPU.
fill_cpu_partition() {
    local jobs=0
    while allocate -p cpu -c 2 -t 10; do jobs=$((jobs + 1)); done
    ((jobs == 12))
}

starts_gpu_jobs_beside_cpu_jobs() {
    fill_cpu_partition && starts_a_job_on_each_gpu -c 2
}

starts_gpu_jobs_past_a_cpu_queue() {
    fill_cpu_partition && submit 1 -p cpu -c 2 -t 10 && submit 4 --gres=gpu:1 -c 2 -t 60 && come_to_run 16
}

suspends_no_cpu_job() {
    allocate -p cpu -c 8 && allocate --gres=gpu:4 -c 32 && are_running 2
}

runs_two_jobs() {
    allocate && allocate
}

books_memory() {
    allocate --mem=3000 && ! allocate --mem=3000
}

sees_only_its_gpu() {
    [[ $(on_g1 --gres=gpu:1 cat /dev/nvidia{0..3} | grep -c 'Operation not permitted') == 3 ]]
}

# Swap would hide the limit from a program that tried it.
is_held_to_its_memory() {
    on_g1 --mem=50 find /sys/fs/cgroup -path '*/job_*' '(' -name memory.limit_in_bytes -o -name memory.max ')' -exec cat {} + |
        grep -qx $((50 << 20))
}

opens_its_shell_on_the_node() {
    alice timeout 30 env SHELL=/bin/hostname salloc -Q -w g1 </dev/null 2>>"$C/log/user" | grep -q '^g1'
}

goes_to_gpu2() {
    [[ $(on_g1 printenv SLURM_JOB_PARTITION) == gpu2 ]]
}

has_no_jobs() {
    [[ -z $(admin squeue -h) ]]
}

# passes TEST, which may leave jobs behind.
passes() {
    local status=0
    "$1" || status=1
    [[ $1 != takes_gpu_job || -n ${KEEPS:-} ]] || return "$status"
    admin scancel -u alice
    eventually has_no_jobs
    return "$status"
}

has_registered() {
    ! kill -0 "$CONTROLLER" || ! kill -0 "$SLURMD" || node_is g1 'idle|drain.*|inval'
}

controller_has_spoken() {
    ! kill -0 "$CONTROLLER" || grep -q 'Running as primary' "$C/log/slurmctld.out"
}

# Start both on the files in ./etc.
start_daemons() {
    rm -f "$C"/etc/*.conf
    cp etc/*.conf "$C/etc/"
    STARTS=$((STARTS + 1))
    cat slurm.site - >>"$C/etc/slurm.conf" <<<"FirstJobId=${STARTS}00" # or slurmd takes a job for an old one
    cat cgroup.site >>"$C/etc/cgroup.conf"
    : >"$C/log/slurmctld.out"
    { cluster daemon login slurmctld -D || true; } >"$C/log/slurmctld.out" 2>&1 3>&- &
    CONTROLLER=$!
    eventually controller_has_spoken
    { cluster daemon g1 env 'HWLOC_SYNTHETIC=package:2 core:8 pu:2' slurmd -D -N g1 || true; } >"$C/log/slurmd.out" 2>&1 3>&- &
    SLURMD=$!
    eventually has_registered
}

# stop_daemons SIGNAL
stop_daemons() {
    stop_daemon g1 slurmd-g1 KILL
    stop_daemon login slurmctld "$1"
    wait "$CONTROLLER" "$SLURMD"
}

is_back() {
    admin scontrol update NodeName=g1 State=RESUME || true
    node_is g1 idle
}

fix() {
    local sum test was_drained='' IS_MENDED=''
    is_for_release && [[ ${DAEMONS:-$RELEASE} == "$RELEASE" ]] || return 0
    spoil_for_row "${@:2}"
    rm -rf "$C"/{state,spool/g1}/* "$C/log/user"
    if [[ -n ${SHOWS:-}${KEEPS:-} ]]; then
        start_daemons
        node_is g1 idle || was_drained=yes
        [[ -z ${SHOWS:-} ]] || ! passes "$SHOWS" || WRONG+=("$*: $SHOWS without the fix")
        [[ -z ${KEEPS:-} ]] || passes "$KEEPS" || WRONG+=("$*: not $KEEPS without the fix")
        # A drained node is to come back from the saved state.
        if [[ $was_drained ]]; then stop_daemons TERM; else stop_daemons KILL && rm -rf "$C"/state/*; fi
    fi
    mend "$1"
    IS_MENDED=yes
    sum=$(cat etc/*.conf | sort | cksum)
    [[ -n ${SHOWS:-}${KEEPS:-} || -z ${HAS_RUN[$sum]:-} ]] || return 0
    HAS_RUN[$sum]=yes
    start_daemons
    [[ ! $was_drained ]] || eventually is_back || true
    for test in ${SHOWS:-takes_gpu_job} ${KEEPS:-}; do
        passes "$test" || WRONG+=("$*: not $test" "$(cat "$C"/log/{*.out,user} | grep -E 'fatal|error' | tail -n 4)")
    done
    stop_daemons KILL
}

advice() {
    :
}

fixes_work() {
    local -A HAS_RUN
    use_release "$1"
    NODES=g1 GPUS=4 cluster_prepare
    echo '127.0.0.1 g2 c1' >>etc/hosts
    cluster_start
    stop_daemon g1 slurmd-g1 KILL
    stop_daemon login slurmctld KILL
    mkdir files
    grep -E '^(SlurmUser|Auth|State|Slurm.*(Dir|PidFile)|MailProg|Mpi|Proctrack|SchedulerParameters)' etc/slurm.conf >files/slurm.site
    grep -v Constrain etc/cgroup.conf >files/cgroup.site
    cd files || return
    RELEASE=$TESTED_RELEASE STARTS=0 WRONG=()
    each_fix
    ((${#WRONG[@]} == 0)) || fail "${WRONG[@]}"
}

@test "22.05: each of lint's fixes works" { fixes_work 22.05; }
@test "24.11: each of lint's fixes works" { fixes_work 24.11; }

@test "with the fix of R37, the accounts have a job's GPUs" {
    NODES=n1 cluster_prepare
    use_accounts
    sed -i /^AccountingStorageTRES/d etc/slurm.conf
    OPTIONS=()
    mend R37
    cluster_start
    alice srun --gres=gpu:1 true
    eventually sh -c "'$CLUSTER' on '$C' login root sacct -aXnP -o AllocTRES | grep -q gres/gpu=1"
}
