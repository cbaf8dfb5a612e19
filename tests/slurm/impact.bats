#!/usr/bin/env bats
# For each kind of change: start jobs, ask `gpuward impact`, apply the change as it says, and compare
# the jobs that it named with those that Slurm really ended.

load ../support/common
load cluster
load daemons
load impact

# Each function below changes the files in $C/new, and says which jobs must go, by their names in
# ./impact.bash.  What Slurm does is the judge; the lists only keep a test from passing on nothing.

# scontrol shows none of these as it is written.
RESPELLED=(PrologFlags=contain SlurmdDebug=3 PriorityMaxAge=7-0 SlurmdTimeout=200 EnforcePartLimits=yes
    Prolog=/bin/true Prolog=/usr/bin/true PreemptMode=off
    'PartitionName=odd Nodes=n1 MaxTime=90 AllowGroups=alice DefMemPerCPU=10 Priority=3 MaxNodes=1')

CLOSED=('PartitionName=one Nodes=n1 State=DOWN' 'PartitionName=two Nodes=n1 State=DOWN')
PATIENT=(OverTimeLimit=60 'PartitionName=patient Nodes=n1 OverTimeLimit=60')

# From 25.11, a waiting job outlives the loss of one of its partitions.
waiting_on_side() {
    if ((SLURM < 2511)); then echo waits_both waits_side; else echo waits_side; fi
}

rename_partition() {
    edit 's/^PartitionName=side/PartitionName=other/'
    try_it 'kills' "both shell $(waiting_on_side)"
}

# squeue shows only the partition that a job runs in.
remove_second_choice() {
    local name effect=unknown lost=1
    ((SLURM < 2511)) || effect=none lost=0
    for name in one two; do
        alice sbatch -Q -J "$name" -x n2 -p "$name,main" --wrap 'exec sleep 600'
        eventually has_state "$name" RUNNING
    done
    admin squeue -h -o %A >"$C/before"
    edit '/^PartitionName=one /d'
    ask
    expect "[.changes[].effect] == [\"$effect\"]" "$C/impact.json"
    admin sh -ec "$(jq -r '.procedure[].commands[] | select(test("delete"))' "$C/impact.json")"
    apply
    same "$(losses)" ''
    edit '/^PartitionName=two /d'
    apply
    same "$(losses | wc -l)" "$lost"
}

forget_partition() {
    admin scontrol create PartitionName=extra Nodes=n1
    alice sbatch -J extra -p extra --wrap 'sleep 600' >/dev/null
    eventually has_state extra RUNNING
    try_it 'kills' 'extra'
}

keep_partition() {
    admin scontrol create PartitionName=extra Nodes=n1
    alice sbatch -J extra -p extra --wrap 'sleep 600' >/dev/null
    eventually has_state extra RUNNING
    try_it 'none' ''
}

remove_node() {
    edit '/^NodeName=n1 /d; s/Nodes=n1,n2/Nodes=n2/'
    edit '/^NodeName=n1 /d' gres.conf
    try_it 'kills' "$ON_N1 waits_n1"
}

more_cores() {
    edit '/^NodeName=n1 /s/CoresPerSocket=8/CoresPerSocket=10/'
    try_it 'kills' "$ON_N1"
}

fewer_cores() {
    edit '/^NodeName=n1 /s/CoresPerSocket=8/CoresPerSocket=7/'
    try_it 'kills' "$ON_N1"
}

reshape() {
    edit '/^NodeName=n1 /s/Sockets=2 CoresPerSocket=8/Sockets=1 CoresPerSocket=16/'
    edit '/^NodeName=n2 /s/ThreadsPerCore=1/ThreadsPerCore=2/'
    try_it 'unknown' ''
}

fewer_gpus() {
    edit 's/gpu:sim:4/gpu:sim:3/; s/gpu:sim:2/gpu:sim:1/'
    edit 's/nvidia\[0-3\]/nvidia[0-2]/; s/nvidia\[0-1\]/nvidia0/' gres.conf
    try_it 'kills requeues' 'gpu typed once whole'
}

more_gpus() {
    cluster on n1 root mknod /dev/nvidia4 c 195 4
    edit 's/gpu:sim:4/gpu:sim:5/'
    edit 's/nvidia\[0-3\]/nvidia[0-4]/' gres.conf
    try_it 'kills' 'gpu typed once'
}

rename_type() {
    edit '/^NodeName=n1 /s/gpu:sim/gpu:new/'
    edit '/^NodeName=n1 /s/Type=sim/Type=new/' gres.conf
    if [[ $RELEASE == 22.05 ]]; then try_it 'none' ''; else try_it 'kills' 'gpu typed once'; fi
}

shrink_gres_conf() {
    edit 's/nvidia\[0-3\]/nvidia[0-2]/' gres.conf
    edit '/^NodeName=n2 /s/Type=sim/Type=new/' gres.conf
    try_it 'drains unknown' ''
    eventually node_is n1 'drain.*|inval.*'
    eventually node_is n2 'drain.*|inval.*'
}

add_cores_and_shards() {
    edit 's/gpu:sim:4/gpu:sim:4,shard:8/'
    edit '/^NodeName=n1 /s/$/ Cores=0-7\nNodeName=n1 Name=shard Count=8/' gres.conf
    [[ $RELEASE == 22.05 ]] || edit '/^NodeName=n1 /s/$/ RestrictedCoresPerGPU=1/'
    try_it 'none' ''
    eventually node_is n1 'mixed.*'
}

leave_cons_tres() {
    edit 's,select/cons_tres,select/linear,; s/CR_Core_Memory/CR_Memory/; s/^GresTypes=.*/GresTypes=gpu/'
    try_it 'kills unknown' 'once'
}

set_down() {
    echo 'DownNodes=n1 State=DOWN Reason=test' >>"$C/new/slurm.conf"
    try_it 'kills' "$ON_N1"
}

declare_down() {
    edit '/^NodeName=n1 /s/$/ State=DOWN/'
    try_it 'kills' "$ON_N1"
}

leave_partition() {
    edit 's/Nodes=n1,n2/Nodes=n2/; s/Nodes=ALL/Nodes=n2/'
    try_it 'none' ''
}

lower_limits() {
    edit '/^NodeName=n1 /s/RealMemory=4000/RealMemory=500/; s/^DefMemPerCPU=.*/DefMemPerCPU=100/'
    edit '/^PartitionName=/s/$/ MaxCPUsPerNode=2 MaxTime=1 DefaultTime=1/'
    edit 's/ConstrainSwapSpace=yes/ConstrainSwapSpace=no/' cgroup.conf
    try_it 'none' ''
}

exceed_hardware() {
    admin slurmd -C | sed -n '1s/^NodeName=[^ ]*/NodeName=n1/p' >"$C/hardware"
    edit '/config_overrides/d; /^NodeName=n1 /s/RealMemory=4000/RealMemory=99000000/'
    # shellcheck disable=SC2034
    OPTIONS=(--hardware "$C/hardware")
    try_it 'drains unknown' ''
    eventually node_is n1 'drain.*|inval.*'
}

rename_cluster() {
    edit 's/^ClusterName=.*/ClusterName=other/'
    ask
    expect '[.changes[].effect] == ["unknown"] and (.procedure[0].text | test("Do not apply"))' "$C/impact.json"
    cp "$C"/new/*.conf "$C/etc/"
    stop_daemon login slurmctld
    cluster daemon login slurmctld -D 2>"$C/refusal" && fail 'it started'
    contains "$(<"$C/refusal")" "$(jq -r '.changes[0].slurm_message' "$C/impact.json")"
}

start_clean() {
    edit 's/^SlurmctldPort=.*/SlurmctldPort=16819/'
    ask
    contains "$(jq -r '.procedure[].text' "$C/impact.json")" 'never with -c, which deletes every job'
    restart_daemons -c
    same "$(admin squeue -h -t all)" ''
}

wrong_means() {
    edit '/^NodeName=n1 /d; s/Nodes=n1,n2/Nodes=n2/'
    ask
    cp "$C"/new/*.conf "$C/etc/"
    admin timeout 3 scontrol reconfigure || true
    if [[ $(jq .reconfigure_crashes "$C/impact.json") == true ]]; then
        eventually grep -q 'fatal: ' "$C/log/slurmctld"
    else
        eventually has_state named NODE_FAIL
    fi
}

half_applied() {
    edit 's/gpu:sim:4/gpu:sim:3/'
    edit 's/nvidia\[0-3\]/nvidia[0-2]/' gres.conf
    cp "$NEW"/*.conf "$C/etc/"
    admin scontrol reconfigure || true
    count_running 9
    try_it 'kills' 'gpu typed once'
}

edited_in_place() {
    NEW=$C/etc
    echo '# a comment' >>"$C/etc/slurm.conf"
    ask
    expect '.changes == [] and (.notes[0] | test("not the one that the controller runs"))' "$C/impact.json"
    edit '/^Prolog=/d'
    ask
    expect '[.changes[].text | test("^Prolog goes from .*/usr/bin/true to its default")] == [true]' "$C/impact.json"
    edit '/^NodeName=n1 /s/CoresPerSocket=8/CoresPerSocket=10/; s/^PartitionName=side/PartitionName=other/'
    try_it 'kills' "$ON_N1 $(waiting_on_side)"
}

prepare_everyday_changes() {
    set_round 0
}

# Unlike the held ones, these jobs meet the scheduler under the new limits.
queue_more_jobs() {
    # shellcheck disable=SC2016
    alice bash -ec '
        job() { sbatch -Q -t 30 -J "$1" "${@:2}" --wrap "exec sleep 600"; }
        job licensed -x n2 -L cad -C old
        job needs_licence -x n2 -L cad:2 -C old
        job needs_room -p side -x n1 --array=1-5'
    eventually have_started 10
}

everyday_changes() {
    queue_more_jobs
    try_round 1 reconfigure
    try_round 2 reconfigure
    if ((SLURM < 2311)); then try_round 3 restart; else try_round 3 reconfigure; fi
    try_round 4 restart
}

prepare_account_changes() {
    use_accounts
    set_round A0
    cat >>"$C/hosts/login/boot" <<'END'
sacctmgr -i add cluster test
sacctmgr -i add qos high
END
}

account_changes() {
    set_pair partition AllowQos=absent
    ask
    expect '[.changes[].effect] == ["unknown"]' "$C/impact.json"
    try_round A1 reconfigure
    try_round A2 reconfigure
    set_pair slurm AccountingStorageEnforce=associations
    try_it 'unknown' ''
    try_round A3 restart
}

missing_prolog() {
    set_pair slurm Prolog=/no/such/program
    try_it 'unknown' ''
    alice sbatch -Q -w n1 --wrap true
    eventually node_is n1 'drain.*'
}

# No time limit is less than a minute, and both timers are looked at twice a minute.
shorter_timers() {
    local job
    set_pair slurm InactiveLimit=12 # with less, the pings crowd out the order to end a job
    set_pair slurm OverTimeLimit=0
    # shellcheck disable=SC2016
    alice sh -c 'salloc -Q -J deaf -x n2 -t 30 sh -c "kill -KILL \$PPID"' || true
    alice sbatch -Q -J excused -x n2 -p patient -t 30 --wrap 'exec sleep 600'
    eventually has_state excused RUNNING
    for job in plain excused; do
        admin scontrol update "JobId=$(admin squeue -h -n "$job" -o %A)" TimeLimit=1
    done
    WAIT=120 eventually is_overdue excused
    admin squeue -h -o %A >"$C/before"
    ask
    expect '[.changes[].jobs[] | [.name, .effect, .certain]] | sort ==
        [["deaf", "kills", false], ["plain", "kills", true], ["shell", "kills", false]]' "$C/impact.json"
    apply
    WAIT=90 eventually has_state plain TIMEOUT
    WAIT=90 eventually has_state deaf TIMEOUT
    same "$(losses | wc -l)" 2
}

is_overdue() {
    [[ $(admin squeue -h -n "$1" -o %L) =~ ^(INVALID|0:00)$ ]]
}

move_state() {
    set_pair slurm 'StateSaveLocation=@/moved'
    admin squeue -h -o %A >"$C/before"
    ask
    same "$(jq '.changes[].jobs[].id' "$C/impact.json" | sort)" "$(sort "$C/before")"
    stop_daemon login slurmctld
    admin sh -ec "$(jq -r '.procedure[] | select(.text | test("copy")).commands[]' "$C/impact.json")"
    apply
    same "$(losses)" ''
    set_pair slurm 'StateSaveLocation=@/empty'
    mkdir "$C/empty"
    try_it 'kills' "$ON_N1 whole waits waits_both waits_n1 waits_side"
}

prepare_constrain_memory() {
    edit 's/Space=yes/Space=no/' cgroup.conf
}

constrain_memory() {
    local step=(timeout 60 srun -Q --overlap --jobid "$(admin squeue -h -n plain -o %A)" dd if=/dev/zero of=/dev/null bs=300M count=1)
    alice "${step[@]}"
    edit 's/Space=no/Space=yes/' cgroup.conf
    try_it 'unknown' ''
    if alice "${step[@]}"; then fail 'the new limit spared a running job'; fi
}

preempt_by_tier() {
    alice sbatch -Q -J urgent -p side -w n2 --mem=100 --wrap 'exec sleep 600'
    set_pair slurm PreemptType=preempt/partition_prio
    set_pair slurm PreemptMode=CANCEL
    set_pair partition PriorityTier=2
    ask
    expect '[.changes[].effect] | unique == ["unknown"]' "$C/impact.json"
    apply
    WAIT=60 eventually has_state urgent RUNNING
    eventually has_state whole PREEMPTED
}

@test "22.05: a partition is renamed, and some jobs name several" { with_jobs 22.05 rename_partition; }
@test "22.05: a running job's second choice is removed" { with_jobs 22.05 remove_second_choice "${CLOSED[@]}"; }
@test "22.05: a partition that scontrol made is in no file" { with_jobs 22.05 forget_partition; }
@test "22.05: KeepPartInfo keeps such a partition" { with_jobs 22.05 keep_partition ReconfigFlags=KeepPartInfo; }
@test "22.05: a node is removed" { with_jobs 22.05 remove_node; }
@test "22.05: a node gets more cores" { with_jobs 22.05 more_cores; }
@test "22.05: a node gets fewer cores" { with_jobs 22.05 fewer_cores; }
@test "22.05: only threads or the shape change" { with_jobs 22.05 reshape; }
@test "22.05: nodes get fewer GPUs" { with_jobs 22.05 fewer_gpus; }
@test "22.05: a node gets more GPUs" { with_jobs 22.05 more_gpus; }
@test "22.05: a GPU type is renamed" { with_jobs 22.05 rename_type; }
@test "22.05: only gres.conf changes its count or type" { with_jobs 22.05 shrink_gres_conf; }
@test "22.05: Cores and shards are added" { with_jobs 22.05 add_cores_and_shards; }
@test "22.05: SelectType changes" { with_jobs 22.05 leave_cons_tres; }
@test "22.05: a node is set DOWN" { with_jobs 22.05 set_down; }
@test "22.05: a node is declared DOWN" { with_jobs 22.05 declare_down; }
@test "22.05: a node leaves its partitions" { with_jobs 22.05 leave_partition; }
@test "22.05: memory, caps, times and defaults are lowered" { with_jobs 22.05 lower_limits; }
@test "22.05: a node is promised more than it has" { with_jobs 22.05 exceed_hardware; }
@test "22.05: the cluster is renamed" { with_jobs 22.05 rename_cluster; }
@test "22.05: slurmctld -c" { with_jobs 22.05 start_clean; }
@test "22.05: a reconfigure after a node is removed" { with_jobs 22.05 wrong_means; }
@test "22.05: a reconfigure has refused the change" { with_jobs 22.05 half_applied; }
@test "22.05: the installed file was edited in place" { with_jobs 22.05 edited_in_place "${RESPELLED[@]}"; }
@test "22.05: everyday changes end no job" { with_jobs 22.05 everyday_changes; }
@test "22.05: a prolog is missing" { with_jobs 22.05 missing_prolog; }
@test "22.05: InactiveLimit and OverTimeLimit shrink" { with_jobs 22.05 shorter_timers "${PATIENT[@]}"; }
@test "22.05: the saved state moves" { with_jobs 22.05 move_state; }
@test "22.05: memory is constrained" { with_jobs 22.05 constrain_memory; }
@test "22.05: preemption is switched on" { with_jobs 22.05 preempt_by_tier; }
@test "22.05: everyday changes of accounts end no job" { with_jobs 22.05 account_changes; }

@test "24.11: a partition is renamed, and some jobs name several" { with_jobs 24.11 rename_partition; }
@test "24.11: a running job's second choice is removed" { with_jobs 24.11 remove_second_choice "${CLOSED[@]}"; }
@test "24.11: a partition that scontrol made is in no file" { with_jobs 24.11 forget_partition; }
@test "24.11: KeepPartInfo keeps such a partition" { with_jobs 24.11 keep_partition ReconfigFlags=KeepPartInfo; }
@test "24.11: a node is removed" { with_jobs 24.11 remove_node; }
@test "24.11: a node gets more cores" { with_jobs 24.11 more_cores; }
@test "24.11: a node gets fewer cores" { with_jobs 24.11 fewer_cores; }
@test "24.11: only threads or the shape change" { with_jobs 24.11 reshape; }
@test "24.11: nodes get fewer GPUs" { with_jobs 24.11 fewer_gpus; }
@test "24.11: a node gets more GPUs" { with_jobs 24.11 more_gpus; }
@test "24.11: a GPU type is renamed" { with_jobs 24.11 rename_type; }
@test "24.11: only gres.conf changes its count or type" { with_jobs 24.11 shrink_gres_conf; }
@test "24.11: Cores and shards are added" { with_jobs 24.11 add_cores_and_shards; }
@test "24.11: SelectType changes" { with_jobs 24.11 leave_cons_tres; }
@test "24.11: a node is set DOWN" { with_jobs 24.11 set_down; }
@test "24.11: a node is declared DOWN" { with_jobs 24.11 declare_down; }
@test "24.11: a node leaves its partitions" { with_jobs 24.11 leave_partition; }
@test "24.11: memory, caps, times and defaults are lowered" { with_jobs 24.11 lower_limits; }
@test "24.11: a node is promised more than it has" { with_jobs 24.11 exceed_hardware; }
@test "24.11: the cluster is renamed" { with_jobs 24.11 rename_cluster; }
@test "24.11: slurmctld -c" { with_jobs 24.11 start_clean; }
@test "24.11: a reconfigure after a node is removed" { with_jobs 24.11 wrong_means; }
@test "24.11: the installed file was edited in place" { with_jobs 24.11 edited_in_place "${RESPELLED[@]}"; }
@test "24.11: everyday changes end no job" { with_jobs 24.11 everyday_changes; }
@test "24.11: a prolog is missing" { with_jobs 24.11 missing_prolog; }
@test "24.11: InactiveLimit and OverTimeLimit shrink" { with_jobs 24.11 shorter_timers "${PATIENT[@]}"; }
@test "24.11: the saved state moves" { with_jobs 24.11 move_state; }
@test "24.11: memory is constrained" { with_jobs 24.11 constrain_memory; }
@test "24.11: preemption is switched on" { with_jobs 24.11 preempt_by_tier; }
