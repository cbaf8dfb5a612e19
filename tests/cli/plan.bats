#!/usr/bin/env bats
# shellcheck disable=SC2016

load ../support/common
load ../support/slurm_files

# plan RELEASE [OPTION...]: a machine of 56 CPUs and 6 GPUs, into ./out.
plan() {
    echo 'NodeName=gpu1 CPUs=56 Boards=1 SocketsPerBoard=2 CoresPerSocket=14 ThreadsPerCore=2 RealMemory=256000' >hardware
    rm -rf out
    gw plan --hardware hardware --gpus 6 --slurm-version "$@" -o out
}

lines_of() {
    grep -h "^$1" "${@:2}"
}

two_names() {
    sound_files
    spoil etc 'slurm:s/CoresPerSocket=8/CoresPerSocket=2/; /^NodeName/s/$/ # the big one/' 'gres:s/0-7/0-1/; s/8-15/2-3/' \
        'slurm:$aNodeName=g1-cpu NodeAddr=g1 Sockets=2 CoresPerSocket=6 ThreadsPerCore=2 RealMemory=128000' \
        'slurm:$aPartitionName=batch Nodes=g1-cpu'
}

# The diff in $OUT turns ./etc into files that lint has nothing against.
diff_applies() {
    patch -s --binary -d etc -p1 <"$WORK/stdout"
    lint "$@"
    same "$FOUND" ''
}

@test "each release gets the best means that it has" {
    plan 22.05 --mem-per-gpu 32G
    same "$(lines_of PartitionName=cpu out/slurm.conf)" 'PartitionName=cpu Nodes=gpu1 Default=YES MaxCPUsPerNode=44 PriorityTier=0 MaxMemPerCPU=1349 DefMemPerCPU=1349'
    same "$(lines_of NodeName out/{slurm,gres}.conf)" 'NodeName=gpu1 Sockets=2 CoresPerSocket=14 ThreadsPerCore=2 RealMemory=256000 Gres=gpu:6
NodeName=gpu1 Name=gpu File=/dev/nvidia[0-2] Cores=0-13
NodeName=gpu1 Name=gpu File=/dev/nvidia[3-5] Cores=14-27'
    contains "$OUT" 'socket 1 [GGG...........] 3 cores for 3 GPUs, 11 shared'
    contains "$OUT" 'On 22.05 a large --mem slips past the CPU cap'
    fits_80_columns "$OUT"
    plan 23.02
    contains "$(<out/slurm.conf)" 'MaxCPUsPerNode=44 MaxCPUsPerSocket=22'
    plan 24.05 --cpus-per-gpu 3
    contains "$(<out/slurm.conf)" 'RestrictedCoresPerGPU=2'
    lacks "$(lines_of Partition out/slurm.conf)" MaxCPUs
}

@test "with no floor asked for, memory has no fixed split" {
    plan 24.11
    lacks "$(<out/slurm.conf)" MaxMemPer
    contains "$OUT" 'Memory is one pool'
}

@test "the files pass lint by themselves, and the printed lines are the same" {
    plan 24.11
    mv out etc
    lint
    same "$CODE $FOUND" '0 R42:note R42:note'
    gpuward plan --hardware hardware --gpus 6 --slurm-version 24.11 >printed
    same "$(grep -v '^#' printed | tr -d "\\\\" | xargs)" "$(grep -hv '^#' etc/{slurm,gres,cgroup}.conf | xargs)"
}

@test "GPUs on one socket cost the other nothing where cores can be restricted" {
    plan 23.11 --gpu-sockets 0,0,0,0,0,0
    contains "$(<out/slurm.conf)" 'MaxCPUsPerNode=32 MaxCPUsPerSocket=16'
    contains "$OUT" 'CPU jobs lose 12 CPUs'
    plan 24.11 --gpu-sockets 0,0,0,0,0,0
    contains "$OUT" 'CPU jobs get 44 of the 56 CPUs'
}

@test "a machine whose memory cannot be read is named" {
    [[ -x $BUILD/gpuward-topology ]] || skip 'hwloc is not installed'
    eight_cpus && rm root/sys/devices/system/node/node1/meminfo
    gw plan --sysroot root --gpus 1 --node gpu7
    contains "$CODE $ERR" '1 gpuward: gpu7: its memory is not known'
}

@test "an impossible request is refused with the arithmetic, and writes nothing" {
    while IFS='|' read -r options message; do
        # shellcheck disable=SC2086
        plan $options
        contains "$CODE $ERR" "$message"
        [[ ! -e out && -z $OUT ]]
    done <<'END'
24.11 --cpus-per-gpu 10|1 gpuward: gpu1: 10 CPUs are 5 cores, and socket 0 has 3 GPUs: 3 x 5 = 15 cores, but it has only 14; ask for at most --cpus-per-gpu 8
24.11 --cpus-per-gpu 14 --gpus 4|4 GPUs x 14 CPUs = 56 CPUs, which leaves none of its 56
24.11 --mem-per-gpu 48G|6 GPUs x 49152 MiB = 294912 MiB, but the node has 256000 MiB
24.11 --gpus 30|socket 0 has 15 GPUs but only 14 cores for jobs, so none can be spared
24.11 --shard-size 4G|give it with --gpu-memory
24.11 --shard-size 32G --gpu-memory 24G|a shard of 32768 MiB does not fit in a GPU of 24576 MiB
21.08 --shard-size 4G|shards only come with Slurm 22.05
24.11 --gpu-sockets 0,1|has 2 entries for 6 GPUs
24.11 --gpus 0|2 gpuward: --gpus: '0' is not a number from 1 to 256
24.11 --mem-per-gpu lots|2 gpuward: --mem-per-gpu:
24.11 --node a=b|'a=b' cannot be a node's name
END
    sed -i s/256000/500/ hardware
    gw plan --hardware hardware --gpus 6 --mem-per-gpu 1G
    contains "$ERR" 'only 498 MiB for jobs, so none can be kept'
}

@test "-o writes over nothing, and leaves nothing half done" {
    sound_files
    mkdir out
    echo mine >out/cgroup.conf
    gw plan etc -o out
    same "$CODE $ERR" '1 gpuward: out/cgroup.conf exists, and is never written over; give -o a new folder'
    same "$(grep -r . out)" out/cgroup.conf:mine
    chmod 600 etc/slurm.conf
    gw plan etc -o a/b
    same "$(stat -c %a a/b/slurm.conf)" 600
}

@test "this machine is read through hwloc and the driver" {
    [[ -x $BUILD/gpuward-topology ]] || skip 'hwloc is not installed'
    scenario Gpu=H100 Gpu=H100
    for gpu in $(gpuward doctor --json | jq -r '.. | .gpu_pci? // empty' | sort -u); do
        put "sys/bus/pci/devices/$gpu/numa_node" 1
        put "sys/bus/pci/devices/$gpu/local_cpulist" 16-31
    done
    HWLOC_SYNTHETIC='package:2 numa:1(memory=64GiB) core:8 pu:2' gw plan --node here --shard-size 10G --slurm-version 24.11 -o out
    contains "$(<out/slurm.conf)" 'NodeName=here Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=130400 Gres=gpu:simulated_h100:2,shard:14'
    contains "$(<out/gres.conf)" 'File=/dev/nvidia[0-1] Cores=8-15'
    contains "$(<out/gres.conf)" 'Name=shard Count=14'
    lacks "$OUT" assumed
}

@test "unlike nodes get a CPU partition each, so that none is held to another's cap" {
    sound_files
    spoil etc 'slurm:s/Nodes=g1/Nodes=g[1-2]/; $aNodeName=g2 Sockets=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=64000 Gres=gpu:1' \
        'gres:$aNodeName=g2 Name=gpu File=/dev/nvidia0'
    gw plan etc --slurm-version 22.05
    contains "$OUT" '+PartitionName=cpu Nodes=g1 MaxTime=2-0 MaxCPUsPerNode=24'
    contains "$OUT" '+PartitionName=cpu2 Nodes=g2 MaxTime=2-0 MaxCPUsPerNode=6'
    gw plan etc --slurm-version 24.11
    contains "$OUT" '+PartitionName=cpu Nodes=g[1-2] MaxTime=2-0'
    spoil etc 'slurm:$aPartitionName=cpu Nodes=ALL MaxTime=60'
    gw plan etc --slurm-version 24.11 --mem-per-gpu 16G
    diff_applies
    same "$(lines_of PartitionName=cpu etc/slurm.conf)" 'PartitionName=cpu Nodes=g1 MaxTime=60 PriorityTier=0 MaxMemPerCPU=2602
PartitionName=cpu2 Nodes=g2 MaxTime=60 PriorityTier=0 MaxMemPerCPU=7936'
    gw plan etc --slurm-version 24.11 --mem-per-gpu 16G
    contains "$OUT" 'The configuration already says all this.'
}

@test "a CPU partition's other nodes get no limit, however it names them" {
    for nodes in ALL g1,c1 every; do
        sound_files
        spoil etc 'slurm:s/Default=YES //; $aNodeName=c1 CPUs=128 RealMemory=512000\nNodeSet=every Nodes=c1,g1\nInclude more.conf' \
            "more:\$aPartitionName=DEFAULT Nodes=$nodes\nPartitionName=cpu Default=YES AllowGroups=lab"
        gw plan etc --slurm-version 24.11
        contains "$OUT" '+PartitionName=cpu Default=YES AllowGroups=lab PriorityTier=0 '
        gw plan etc --slurm-version 22.05 --mem-per-gpu 16G
        contains "$OUT" 'CPU jobs get there through a new one, cpu2'
        diff_applies --slurm-version 22.05
        same "$(lines_of PartitionName=cpu etc/more.conf)" 'PartitionName=cpu Default=YES AllowGroups=lab Nodes=c1
PartitionName=cpu2 Default=NO AllowGroups=lab Nodes=g1 MaxCPUsPerNode=24 PriorityTier=0 MaxMemPerCPU=2602'
    done
}

@test "a new partition is no way round the old one's terms, and minds the DEFAULT line" {
    sound_files
    spoil etc 'slurm:s/Default=YES/& AllowAccounts=ml/; $aPartitionName=DEFAULT MaxCPUsPerNode=4 MaxMemPerNode=9000'
    gw plan etc --slurm-version 24.11
    contains "$OUT" '+PartitionName=cpu Nodes=g1 AllowAccounts=ml MaxTime=2-0 MaxCPUsPerNode=UNLIMITED'
    gw plan etc --slurm-version 24.11 --mem-per-gpu 16G
    contains "$CODE $ERR" '1 gpuward: the CPU partition inherits MaxMemPerNode from line 11'
}

@test "where memory is booked for the first time, every partition gets a default of its own" {
    sound_files
    spoil etc 'slurm:s/_Memory//; /^DefMem/d; $aNodeName=c1 CPUs=8 RealMemory=512000\nPartitionName=fat Nodes=c1'
    gw plan etc --slurm-version 24.11
    contains "$OUT" '+PartitionName=fat Nodes=c1 DefMemPerCPU=64000'
    contains "$OUT" 'A job without --mem in gpu,fat gets the new DefMemPerCPU'
    diff_applies
}

@test "a constraint comes with task/cgroup, and is left off where it would limit other nodes' jobs" {
    sound_files
    spoil etc 'slurm:s/,task.cgroup//' 'cgroup:d'
    gw plan etc --slurm-version 24.11
    diff_applies
    contains "$(<etc/slurm.conf)" TaskPlugin=task/affinity,task/cgroup
    sound_files
    spoil etc 'slurm:s/task.*/task\/none/; $aNodeName=c1 CPUs=8 RealMemory=9000' 'cgroup:d'
    gw plan etc --slurm-version 24.11 -o out
    same "$(lines_of '\(TaskPlugin\|Constrain\)' out/{slurm,cgroup}.conf | xargs)" 'TaskPlugin=task/cgroup ConstrainDevices=yes'
    contains "$OUT" 'A job can use more memory than it has booked. To stop that on all nodes, have ConstrainRAMSpace=yes'
}

@test "each setting of the site's that defeats the plan is named, and nothing is promised against it" {
    while IFS='|' read -r release edit message; do
        sound_files
        gw plan etc --slurm-version "$release"
        lacks "$OUT" "$message"
        spoil etc 'slurm:s/,task.cgroup//' "$edit"
        gw plan etc --slurm-version "$release"
        contains "$CODE $OUT" "$message"
        lacks "$OUT" 'can open only its own'
    done <<'END'
24.11|cgroup:s/Devices=yes/Devices=no/|Any job can open every GPU of its node.
24.11|slurm:$aSlurmdUser=slurm|Run slurmd as root before you add task/cgroup
24.11|slurm:$aJobAcctGatherParams=OverMemoryKill|Take OverMemoryKill out
24.11|slurm:s/Default=YES/& OverSubscribe=EXCLUSIVE/|Partition gpu gives a whole node to one job
24.11|slurm:$aPreemptType=preempt/partition_prio\nPreemptMode=REQUEUE|While a job waits in cpu, later GPU jobs can wait
24.11|slurm:$aPreemptMode=GANG|While a job waits in cpu, later GPU jobs can wait
24.11|slurm:s/Default=YES/& OverSubscribe=FORCE:2/|Partition gpu has OverSubscribe=FORCE, so its jobs do not share
24.11|slurm:$aPartitionName=cpu Nodes=g1 PriorityTier=5|While a job waits in cpu, later GPU jobs can wait
24.11|slurm:/^DefMem/d; $aNodeName=c1 CPUs=8 RealMemory=9000\nPartitionName=all Nodes=ALL|In partition all a job without --mem books all
22.05|slurm:$aNodeName=c1 CPUs=8 RealMemory=9000\nPartitionName=all Nodes=ALL|Partition all gets no limits
END
}

@test "a file whose syntax hides its nodes is refused for that" {
    sound_files
    sed -i -z 's/\n/\r/g' etc/slurm.conf
    gw plan etc --node g1 --slurm-version 24.11
    contains "$CODE $ERR" "1 gpuward: etc/slurm.conf has an error, which 'gpuward lint' shows"
    contains "$ERR" 'carriage return'
}

@test "two names become one: the diff keeps comments and partition names, and has the steps" {
    two_names
    gw plan etc/slurm.conf --slurm-version 22.05
    contains "$OUT" "scontrol update NodeName=g1,g1-cpu State=DRAIN"
    contains "$OUT" 'Do not reconfigure: that would crash it.'
    diff_applies --slurm-version 22.05
    same "$(lines_of '\(Node\|Partition\)Name' etc/{slurm,gres}.conf)" 'NodeName=g1 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=128000 Gres=gpu:a100:4 # the big one
PartitionName=gpu Nodes=g1 Default=YES MaxTime=2-0
PartitionName=batch Nodes=g1 MaxCPUsPerNode=24 PriorityTier=0
NodeName=g1 Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-7
NodeName=g1 Name=gpu Type=a100 File=/dev/nvidia[2-3] Cores=8-15'
    gw plan etc/slurm.conf --slurm-version 22.05
    contains "$OUT" 'The configuration already says all this.'
}

@test "the repair reaches into includes, CRLF files and lines that other nodes share" {
    sound_files
    spoil etc 'slurm:/^NodeName/d; s/Nodes=g1/Nodes=g[1-3]/; 1aInclude nodes.conf' 'gres:s/NodeName=g1 //' \
        'nodes:$aNodeName=DEFAULT Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=128000' \
        'nodes:$aNodeName=g[1-3] NodeAddr=10.0.0.[7-9] \\\n  Gres=gpu:a100:4\nNodeName=c[1-2] NodeAddr=10.0.0.1,10.0.0.8 CoresPerSocket=4' \
        'slurm:$aPartitionName=batch Nodes=c[1-2]' 'nodes:s/$/\r/'
    truncate -s -1 etc/slurm.conf
    gw plan etc --slurm-version 24.11 -o out
    diff_applies
    same "$(tail -n 3 etc/nodes.conf | tr -s ' ')" $'NodeName=g2 NodeAddr=10.0.0.8 Gres=gpu:a100:4 Sockets=2 CoresPerSocket=12 ThreadsPerCore=2 RestrictedCoresPerGPU=1\r
NodeName=g1,g3 NodeAddr=10.0.0.7,10.0.0.9 Gres=gpu:a100:4\r
NodeName=c1 NodeAddr=10.0.0.1 CoresPerSocket=4\r'
    contains "$(<etc/gres.conf)" 'NodeName=g2 Name=gpu Type=a100 File=/dev/nvidia[2-3] Cores=12-23 NodeName=g[1,3] Name=gpu Type=a100 File=/dev/nvidia[2-3] Cores=8-15'
    gw impact out --old etc --slurm-version 24.11
    same "$OUT" 'Nothing changes.'
}

@test "a sound GPU node gains a CPU partition at no job's cost" {
    sound_files
    gw plan etc --slurm-version 23.02 --mem-per-gpu 16G
    contains "$OUT" '+PartitionName=cpu Nodes=g1 MaxTime=2-0 MaxCPUsPerNode=24 MaxCPUsPerSocket=12 PriorityTier=0 MaxMemPerCPU=2602'
    contains "$OUT" 'This change costs no job.'
    diff_applies --slurm-version 23.02
}

@test "a configuration with another error gets no plan, but that error" {
    two_names
    spoil etc 'slurm:$aFastSchedule=2'
    gw plan etc -o out
    same "$CODE$OUT" 1
    contains "$ERR" 'error R35'
    [[ ! -e out ]]
}

@test "a new partition opens no node that is private or closed" {
    for terms in AllowGroups=lab State=INACTIVE; do
        sound_files
        spoil etc 'slurm:s/NodeName=g1/NodeName=g[1-2]/' 'gres:s/g1/g[1-2]/' "slurm:\$aPartitionName=lab Nodes=g2 $terms"
        gw plan etc --slurm-version 24.11
        contains "$OUT" '+PartitionName=cpu Nodes=g1 MaxTime=2-0'
        contains "$OUT" "+PartitionName=cpu2 Nodes=g2 $terms"
    done
}

@test "a new partition outranks none where tiers preempt, and takes no QOS" {
    sound_files
    spoil etc 'slurm:s/MaxTime=2-0/& PriorityTier=0 QOS=gpus/; $aPreemptType=preempt/partition_prio\nPreemptMode=CANCEL' \
        'slurm:$aAccountingStorageType=accounting_storage/slurmdbd'
    gw plan etc --slurm-version 24.11
    contains "$OUT" '+PartitionName=cpu Nodes=g1 MaxTime=2-0 PriorityTier=0'
    contains "$OUT" 'Partition cpu does not get QOS=gpus'
}

@test "nodes that leave a partition stay powered, and MPS does not go in silence" {
    sound_files
    spoil etc 'slurm:$aNodeName=c1 CPUs=128 RealMemory=512000\nPartitionName=cpu Nodes=ALL\nSuspendExcParts=cpu'
    gw plan etc --slurm-version 24.11 --mem-per-gpu 16G
    contains "$OUT" '+SuspendExcParts=cpu,cpu2'
    sound_files
    spoil etc 'slurm:s/GresTypes=gpu/&,mps/; s/a100:4/&,mps:400/' 'gres:$aNodeName=g1 Name=mps Count=400'
    gw plan etc --slurm-version 24.11 --shard-size 10G --gpu-memory 40G
    contains "$OUT" 'g1 lose their MPS'
}

@test "MIG slices are not spread over the sockets, and have their own memory" {
    sound_files
    spoil etc 'slurm:s/a100:4/1g.10gb:7/' 'gres:2d; cAutoDetect=nvml'
    gw plan etc --slurm-version 24.11
    same "$CODE" 1
    contains "$ERR" --gpu-sockets
    gw plan etc --slurm-version 24.11 --gpu-sockets 0,0,0,0,0,0,0 --shard-size 5G --gpu-memory 80G
    contains "$OUT" 'Name=shard Count=14'
}
