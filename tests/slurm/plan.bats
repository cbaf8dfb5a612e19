#!/usr/bin/env bats
# What `gpuward plan` writes, run on Slurm with a pretended node of 56 CPUs, 256000 MiB and 6 GPUs.

load ../support/common
load cluster
load daemons

# start_planned RELEASE [OPTION...]
start_planned() {
    use_release "$1"
    NODES=n1 GPUS=6 CGROUP=no cluster_prepare
    sed -i '/^PartitionName/d; /^DefMemPerCPU/d' "$C/etc/slurm.conf"
    echo ConstrainCores=no >>etc/cgroup.conf # they are only pretended
    echo 'NodeName=n1 CPUs=56 Boards=1 SocketsPerBoard=2 CoresPerSocket=14 ThreadsPerCore=2 RealMemory=256000' >hardware
    sed -i 's/RealMemory=4000//' "$C/etc/slurm.conf"
    gpuward plan etc/slurm.conf --hardware hardware --slurm-version "$TESTED_RELEASE" --cpus-per-gpu 2 "${@:2}" -o planned >/dev/null
    cp planned/* etc/
    cluster_start
}

# submit COUNT OPTION...
submit() {
    # shellcheck disable=SC2016
    alice bash -ec 'for _ in $(seq "$0"); do sbatch -Q -o /dev/null "$@" --wrap "exec sleep 600"; done' "$@"
}

# running PARTITION COUNT
running() {
    [[ $(admin squeue -h -p "$1" -t running -o %A | wc -l) == "$2" ]]
}

cancel() {
    admin scancel -p "$1"
    eventually is_empty "$1"
}

is_empty() {
    [[ -z $(admin squeue -h -p "$1") ]]
}

allocated() {
    admin scontrol show node n1 | grep -oE '(CPUAlloc|AllocMem)=[0-9]+' | xargs
}

# More is asked than fits.  44 CPUs x 1349 MiB is all that the plan leaves.
fill_cpu_partition() {
    submit 24 -p cpu -c 2 "--mem-per-cpu=$(grep -oP 'MaxMemPerCPU=\K[0-9]+' etc/slurm.conf)"
    eventually running cpu 22
    eventually sh -c "'$CLUSTER' on '$C' login root squeue -h -p cpu -t pending -o %r | grep -qv None"
    same "$(allocated)" 'CPUAlloc=44 AllocMem=59356'
}

keeps_its_promises() {
    start_planned "$1" --mem-per-gpu 32G
    submit 1 -p gpu --gres=gpu:1 -c 2 --mem=240G
    eventually running gpu 1
    cancel gpu

    fill_cpu_partition
    submit 1 -p gpu --gres=gpu:1 -c 2 --mem=190G
    eventually running gpu 1
    cancel gpu
    submit 6 -p gpu --gres=gpu:1 -c 2 --mem=32G
    eventually running gpu 6
    cancel gpu
    submit 6 -p gpu --gres=gpu:1 -c 2 --mem=32G --gres-flags=enforce-binding
    eventually running gpu "$2"
    running cpu 22
}

# Slurm gives such a job more CPUs, to stay within MaxMemPerCPU.
large_memory() {
    start_planned "$1" --mem-per-gpu 32G
    submit 3 -p cpu -c 2 --mem=25G
    eventually running cpu "$2"
    submit 1 -p gpu --gres=gpu:1 -c 2 --mem=1G
    eventually running gpu 1
    running cpu "$2"
}

# All that is left must be there for one job, also on a node that has never run any.
keeps_most_cores() {
    start_planned "$1" --cpus-per-gpu 6
    submit 1 -p cpu -c 20
    eventually running cpu 1
    submit 6 -p gpu --gres=gpu:1 -c 6
    eventually running gpu 6
}

# The lines for an older release, on this one.
caps_each_socket() {
    start_planned 24.11 --slurm-version 23.11 --mem-per-gpu 32G
    contains "$(<etc/slurm.conf)" 'MaxCPUsPerSocket=22'
    fill_cpu_partition
    submit 6 -p gpu --gres=gpu:1 -n 1 -c 2 --mem=32G --gres-flags=enforce-binding
    eventually running gpu 6
}

exclusive_job() {
    start_planned "$1" "${@:3}"
    same "$(alice srun -I2 -p cpu --exclusive printenv SLURM_CPUS_ON_NODE || true)" "$2"
}

has_shards() {
    start_planned "$1" --shard-size 20G --gpu-memory 80G
    contains "$(admin sinfo -h -p gpu -o %G)" 'shard:sim:24'
    submit 4 -p gpu --gres=shard:1 -c 2
    eventually running gpu 4
}

repairs_two_names() {
    use_release "$1"
    NODES=n1 GPUS=6 CGROUP=no HARDWARE='Sockets=2 CoresPerSocket=3 ThreadsPerCore=2 RealMemory=229376' cluster_prepare
    sed -i '/^PartitionName/d' etc/slurm.conf
    echo ConstrainCores=no >>etc/cgroup.conf
    cluster_start 'NodeName=n1-cpu NodeAddr=127.0.0.1 Port=17001 Sockets=2 CoresPerSocket=11 ThreadsPerCore=2 RealMemory=229376' \
        'PartitionName=gpu Nodes=n1' 'PartitionName=cpu Nodes=n1-cpu Default=YES'
    alice timeout 10 srun -p cpu true 2>refusal && fail 'the job ran'
    contains "$(gpuward explain refusal)" R01

    bob gpuward plan "$C/etc/slurm.conf" >repair
    patch -s -d etc -p1 <repair
    admin scancel -u alice
    restart_daemons
    admin scontrol update NodeName=n1 State=RESUME 2>/dev/null || true
    same "$(alice srun -p cpu -c 44 hostname)" n1
    same "$(alice srun -p gpu --gres=gpu:6 -c 56 hostname)" n1
}

# On this machine's real cores, from files that have task/none and proctrack/linuxproc.
confines_jobs() {
    local threads
    use_release "$1"
    NODES=n1 GPUS=1 CGROUP=no HARDWARE=CPUs=1 cluster_prepare
    (($(lscpu -p=core | grep -v '#' | sort -u | wc -l) > 1 && $(nproc) == $(nproc --all))) || skip 'host: needs all of two cores or more'
    lscpu -p=socket,core | awk -F, '!/^#/ { cpus++; sockets += !s[$1]++; cores += !c[$2]++ }
        END { printf "NodeName=n1 Boards=1 SocketsPerBoard=%d CoresPerSocket=%d ThreadsPerCore=%d RealMemory=1000\n", sockets, cores / sockets, cpus / cores }' >hardware
    threads=$(grep -oP 'ThreadsPerCore=\K[0-9]+' hardware)
    gpuward plan etc/slurm.conf --hardware hardware --slurm-version "$TESTED_RELEASE" --cpus-per-gpu 1 -o planned >/dev/null
    cp planned/* etc/
    cluster_start
    contains "$(alice srun -p cpu cat /dev/nvidia0 2>&1)" 'Operation not permitted'
    lacks "$(alice srun --gres=gpu:1 cat /dev/nvidia0 2>&1)" 'Operation not permitted'
    same "$(alice srun -p cpu -n 1 -c 1 nproc)" "$threads"
    (($(wc -l </proc/swaps) > 1)) || ! alice srun -p cpu --mem=50 dd if=/dev/zero of=/dev/null bs=200M count=1 || fail 'the job was not held'
    alice srun -p cpu --mem=300 dd if=/dev/zero of=/dev/null bs=200M count=1
}

# The GPU node's limits must not reach the large plain node that shares its CPU partition.
spares_other_nodes() {
    use_release "$1"
    NODES='n1 n2' GPUS='2 0' CGROUP=no HARDWARE='Sockets=1 CoresPerSocket=12 ThreadsPerCore=1 RealMemory=12000' cluster_prepare
    sed -i '/^NodeName=n2/s/=12 /=128 /; /^NodeName=n2/s/=12000/=128000/; s/^PartitionName=main.*/PartitionName=gpu Nodes=n1\nPartitionName=cpu Nodes=ALL Default=YES/' etc/slurm.conf
    gpuward plan etc/slurm.conf --node n1 --slurm-version "$TESTED_RELEASE" --mem-per-gpu 4000M -o planned >/dev/null
    cp planned/* etc/
    cluster_start
    same "$(alice srun -c 1 --mem=100G printenv SLURM_CPUS_ON_NODE)" 1
    submit 1 -p cpu -c 128
    eventually running cpu 1
    submit 5 -p cpu,cpu2 -c 2 --mem-per-cpu=500
    eventually running cpu2 4
    submit 2 -p gpu --gres=gpu:1 -c 2 --mem=4000
    eventually running gpu 2
}

# With time limits, backfill keeps the whole node for the first CPU job that waits.
passes_the_cpu_queue() {
    start_planned "$1"
    submit 24 -p cpu -c 2 --mem=1G -t 10
    eventually running cpu 22
    submit 6 -p gpu --gres=gpu:1 -c 2 --mem=1G -t 60
    eventually running gpu 6
}

# A single small CPU job is enough to keep a GPU job off the node.
takes_turns() {
    start_planned "$1"
    sed -i '/^PartitionName=gpu/s/$/ OverSubscribe=FORCE:2/' etc/slurm.conf
    restart_daemons
    eventually node_is n1 idle
    alice salloc -Q --no-shell -p cpu -c 2
    contains "$(alice salloc -Q --no-shell --immediate -p gpu --gres=gpu:1 -c 2 2>&1)" 'nodes are busy'
    contains "$(gpuward plan etc/slurm.conf --slurm-version "$TESTED_RELEASE")" 'Partition gpu has OverSubscribe=FORCE'
}

@test "22.05: long GPU jobs pass a queue of short CPU jobs" { passes_the_cpu_queue 22.05; }
@test "22.05: a job is held to its GPUs, cores and memory" { confines_jobs 22.05; }
@test "22.05: a large node beside the planned one keeps all its CPUs and memory" { spares_other_nodes 22.05; }
@test "22.05: GPU jobs start beside a full CPU partition; with binding, half do" { keeps_its_promises 22.05 3; }
@test "22.05: a large --mem slips past the cap, as plan says" { large_memory 22.05 3; }
@test "22.05: most cores can be kept" { keeps_most_cores 22.05; }
@test "22.05: an exclusive CPU job is refused, as plan says" { exclusive_job 22.05 ''; }
@test "22.05: the planned shards can be had" { has_shards 22.05; }
@test "22.05: the diff repairs a machine with two names" { repairs_two_names 22.05; }

@test "24.11: GPU jobs start beside a full CPU partition, also with binding" { keeps_its_promises 24.11 6; }
@test "24.11: a large --mem stays within the cap" { large_memory 24.11 2; }
@test "24.11: most cores can be kept" { keeps_most_cores 24.11; }
@test "24.11: an exclusive CPU job gets the node, as plan says" { exclusive_job 24.11 56; }
@test "24.11: the cap for each socket, as planned for 23.11, lets all six bind" { caps_each_socket; }
@test "24.11: the planned shards can be had" { has_shards 24.11; }
@test "24.11: the diff repairs a machine with two names" { repairs_two_names 24.11; }
@test "24.11: an exclusive CPU job is refused where only the node is capped" { exclusive_job 24.11 '' --slurm-version 22.05; }
@test "24.11: an exclusive CPU job gets the node where each socket is capped" { exclusive_job 24.11 56 --slurm-version 23.11; }
@test "24.11: a job is held to its GPUs, cores and memory" { confines_jobs 24.11; }
@test "24.11: a large node beside the planned one keeps all its CPUs and memory" { spares_other_nodes 24.11; }
@test "24.11: long GPU jobs pass a queue of short CPU jobs" { passes_the_cpu_queue 24.11; }
@test "24.11: with FORCE on one partition, jobs take turns, as plan says" { takes_turns 24.11; }
