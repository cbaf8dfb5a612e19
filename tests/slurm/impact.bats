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
    PreemptMode=off 'PartitionName=odd Nodes=n1 MaxTime=90 AllowGroups=alice DefMemPerCPU=10 Priority=3 MaxNodes=1')

rename_partition() {
    edit 's/^PartitionName=side/PartitionName=other/'
    try_it 'kills' 'both shell waits_both waits_side'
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
    edit '/^NodeName=n1 /s/CoresPerSocket=8/CoresPerSocket=10/; s/^PartitionName=side/PartitionName=other/'
    try_it 'kills' "$ON_N1 waits_both waits_side"
}

@test "22.05: a partition is renamed, and some jobs name several" { with_jobs 22.05 rename_partition; }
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

@test "24.11: a partition is renamed, and some jobs name several" { with_jobs 24.11 rename_partition; }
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
