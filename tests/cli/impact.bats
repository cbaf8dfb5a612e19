#!/usr/bin/env bats
# impact between two files, and on a made-up controller.  ../slurm/impact.bats has the real one.
# shellcheck disable=SC2016

load ../support/common
load ../support/slurm_files

# compares RELEASE 'EFFECTS NEEDS' EDIT...
compares() {
    sound_files
    spoil etc 'slurm:$aNodeName=c1 CPUs=4 RealMemory=9000\nPartitionName=cpu Nodes=c1'
    rm -rf new && cp -r etc new
    spoil new "${@:3}"
    gw impact --json --slurm-version "$1" new/slurm.conf --old etc/slurm.conf
    cp stdout report.json
    [[ $(jq -r '([.changes[].effect] | unique) + [.needs] + [select(.reconfigure_crashes) | "crashes"] | join(" ")' report.json) == "$2" ]] ||
        fail "${*:3}" "want: $2" "$OUT$ERR"
    same "$CODE" "$([[ $2 =~ kills|unknown || $OUT == *'Error R'* ]] && echo 1 || echo 0)"
}

@test "another spelling of the same cluster is no change" {
    compares 24.11 none 'slurm:s/MaxTime=2-0/maxtime=48:00:00/; s/task.affinity,task.cgroup/task\/cgroup,task\/affinity/; 1i# new' \
        'slurm:s/Sockets=2 //; s/^NodeName=g1/NodeName=DEFAULT Weight=""\n& CPUs=32/' 'gres:1s/\[0-1\]/0,\/dev\/nvidia1/'
    gw impact new --old etc
    same "$OUT" 'Nothing changes.'
}

@test "a default that is written down, or deleted, is no change" {
    compares 24.11 none 'slurm:$aSlurmctldPort=6817\nAuthType=auth/munge\nSlurmdUser=root' 'cgroup:$aCgroupPlugin=autodetect'
    gw impact etc --old new
    same "$OUT" 'Nothing changes.'
}

@test "the means depend on the release" {
    compares 23.02 'kills restart crashes' 'slurm:/^NodeName=c1/d; s/Nodes=c1/Nodes=""/'
    compares 23.02 'none restart crashes' 'slurm:$aNodeName=c2 RealMemory=9000'
    compares 24.05 'none restart' 'slurm:$aNodeName=c2 RealMemory=9000'
    compares 24.11 'none reconfigure' 'slurm:$aNodeName=c2 RealMemory=9000'
    compares 22.05 'kills restart' 'slurm:s/CPUs=4/CPUs=8/'
    compares 24.11 'kills reconfigure' 'slurm:s/CPUs=4/CPUs=8/'
    compares 23.02 'none restart' 'slurm:s/a100/h100/' 'gres:s/a100/h100/'
    compares 23.11 'kills reconfigure' 'slurm:s/a100/h100/' 'gres:s/a100/h100/'
    compares 26.05 'unknown restart' 'slurm:$aSlurmdPort=7000'
}

@test "what is not understood is unknown, never safe" {
    compares 24.11 'unknown reconfigure' 'slurm:$aTopologyParam=RoutePart'
    compares 26.11 'unknown reconfigure' 'slurm:$aQuantumScheduler=yes'
    compares 26.11 'unknown reconfigure' 'slurm:s/Default=YES/& Quantum=yes/'
    compares 24.11 'unknown reconfigure' 'slurm:s/CPUs=4/& MemSpecLimit=100/'
    compares 24.11 'unknown reconfigure' 'gres:s/2-3/4-5/'
    compares 24.11 'unknown restart' 'cgroup:$aCgroupPlugin=cgroup/v2'
    compares 24.11 'unknown reconfigure' 'slurm:$aInclude gone.conf'
    compares 24.11 'unknown reconfigure' 'slurm:s/RealMemory=9000/RealMemory=9500/'
    echo 'NodeName=c1 SocketsPerBoard=4 CoresPerSocket=1 ThreadsPerCore=1 RealMemory=9600' >hardware
    gw impact new --old etc --hardware hardware
    same "$CODE" 0
    sed -i 's/RealMemory=9600/CPUTot=4 RealMemory=9000/' hardware
    gpuward impact new --old etc --hardware hardware --json >report.json || true
    expect '[.changes[].effect] == ["unknown"]'
}

# judges EFFECT PLACE OLD NEW [EDIT...]: the pairs OLD become NEW on 24.11; the edits are of both sides.
judges() {
    local side pairs=$3 script
    sound_files
    spoil etc "${@:5}"
    rm -rf new && cp -r etc new
    for side in etc new; do
        case $2 in
        slurm | cgroup) script="$2:\$a${pairs// /\\n}" ;;
        node) script="slurm:/^NodeName/s|\$| $pairs|" ;;
        partition) script="slurm:/^PartitionName=gpu/s|\$| $pairs|" ;;
        gres) script="gres:s|\$| $pairs|" ;;
        esac
        [[ -z $pairs ]] || spoil "$side" "$script"
        pairs=$4
    done
    gw impact --json --slurm-version 24.11 new --old etc
    [[ $(jq -r '[.changes[].effect] | unique | join(" ")' stdout) == "$1" ]] || fail "$*" "$OUT$ERR"
    same "$CODE" "$([[ $1 == none ]] && echo 0 || echo 1)"
}

@test "a program or a log is safe if this machine has the program or the folder" {
    mkdir hooks && install /dev/null hooks/a && touch plain
    judges none slurm '' Prolog=/bin/true
    judges none slurm '' "Epilog=$WORK/hooks/*"
    judges none slurm Prolog=/gone ''
    judges none slurm Prolog=/gone 'Prolog=/gone Prolog=/bin/true'
    judges unknown slurm '' 'Prolog=/gone Prolog=/bin/true'
    judges unknown slurm '' "TaskProlog=$WORK/plain"
    judges unknown slurm '' "PrologSlurmctld=$WORK/hooks"
    judges none slurm '' "SlurmctldLogFile=$WORK/log"
    judges unknown slurm '' SlurmctldLogFile=/gone/log
    judges none slurm '' 'JobCompType=jobcomp/filetxt JobCompLoc=/jobs'
    judges unknown slurm '' 'JobCompType=jobcomp/filetxt JobCompLoc=/jobs' 'slurm:$aSlurmUser=slurm'
}

@test "a new plugin is safe only if every build of Slurm has it" {
    judges none slurm '' SchedulerType=sched/builtin
    judges unknown slurm '' SchedulerType=sched/ours
    judges none slurm JobSubmitPlugins=lua JobSubmitPlugins=lua,job_submit/throttle
    judges unknown slurm JobSubmitPlugins=lua JobSubmitPlugins=lua,ours
    judges none slurm MpiDefault=pmix MpiDefault=pmi2
    judges unknown slurm '' MpiDefault=pmix
}

@test "a timer or a limit may grow, and shrink only as far as is sound" {
    judges none slurm '' SlurmdTimeout=60
    judges unknown slurm '' SlurmdTimeout=10
    judges none slurm SlurmdTimeout=5 SlurmdTimeout=10
    judges none slurm '' SlurmdTimeout=0
    judges unknown slurm '' PrologEpilogTimeout=5
    judges unknown slurm ResumeTimeout=600 ''
    judges none partition '' ResumeTimeout=700 'slurm:$aResumeTimeout=600'
    judges unknown partition '' ResumeTimeout=500 'slurm:$aResumeTimeout=600'
    judges none slurm InactiveLimit=60 InactiveLimit=0
    judges kills slurm '' InactiveLimit=60
    judges none partition '' OverTimeLimit=1
    judges kills partition '' OverTimeLimit=1 'slurm:$aOverTimeLimit=5'
    judges kills slurm OverTimeLimit=UNLIMITED OverTimeLimit=60
    judges none partition '' MaxTime=1
    judges unknown node '' TmpDisk=100
    judges none node TmpDisk=100 TmpDisk=50
    judges unknown slurm '' TmpFS=/scratch 'slurm:/^NodeName/s/$/ TmpDisk=100/'
    judges none cgroup '' AllowedRAMSpace=110
    judges unknown cgroup '' AllowedRAMSpace=90
    judges unknown cgroup '' AllowedRAMSpace=110 'cgroup:$aConstrainSwapSpace=yes'
    judges unknown cgroup '' ConstrainSwapSpace=yes
}

@test "one word or another key can make an everyday change unsafe" {
    local preempts='slurm:$aPreemptType=preempt/partition_prio\nPreemptMode=REQUEUE'
    local saves='slurm:$aSuspendProgram=/bin/true\nResumeProgram=/bin/true'
    judges none slurm SchedulerParameters=kill_invalid_depend SchedulerParameters=kill_invalid_depend,bf_continue
    judges unknown slurm '' DependencyParameters=kill_invalid_depend
    judges none slurm SlurmctldParameters=enable_configless SlurmctldParameters=enable_configless,rl_bucket_size=9
    judges unknown slurm SlurmctldParameters=enable_configless ''
    judges unknown slurm '' PrologFlags=Alloc
    judges none slurm '' SelectTypeParameters=CR_Core_Memory,CR_LLN
    judges unknown slurm '' SelectTypeParameters=CR_CPU_Memory
    judges none slurm '' TaskPlugin=task/cgroup
    judges unknown slurm '' TaskPlugin=task/affinity
    judges unknown slurm '' JobSubmitPlugins=lua
    judges none gres '' Flags=no_gpu_env
    judges unknown gres '' Flags=explicit
    judges none partition '' PriorityTier=2
    judges unknown partition '' PriorityTier=2 "$preempts"
    judges unknown slurm '' SuspendTime=600 "$saves"
    judges none slurm SuspendTime=900 SuspendTime=600 "$saves"
    judges unknown partition '' AllowQos=high
    judges none partition AllowQos=high,low AllowQos=high
}

@test "nothing is safe in files that Slurm refuses, even if it refuses the old ones too" {
    compares 24.11 'unknown reconfigure' 'slurm:$aKillWait=soon\nMinJobAge=10'
    gw impact new --old etc --slurm-version 24.11
    contains "$OUT" 'Slurm would refuse these files'
    lacks "$OUT" safe
    spoil etc 'slurm:$aKillWait=soon'
    gw impact new --old etc --slurm-version 24.11
    same "$CODE" 1
    lacks "$OUT" safe
}

@test "an everyday key with a value that Slurm refuses is an error" {
    local edit
    for edit in '$aDebugFlags=GPU' '/^Partition/s|$| TRESBillingWeights="CPU=1,GRES/gpu=8"|' \
        '$aMaxNodeCount=1\nNodeName=c1 RealMemory=9000'; do
        sound_files
        rm -rf new && cp -r etc new
        spoil new "slurm:$edit"
        gw impact new --old etc --slurm-version 26.05
        contains "$CODE $OUT" '1 error Error R'
        lacks "$OUT" safe
    done
}

@test "a new error is a reason not to apply, and an old one is only a note" {
    compares 24.11 'drains none reconfigure' 'gres:s/0-7/0-3/'
    contains "$OUT" 'Error R20 in new/gres.conf:1'
    expect '.procedure | length == 1 and (.[0].text | startswith("Do not apply"))'
    cp new/gres.conf etc/
    gw impact new --old etc --slurm-version 24.11
    same "$CODE" 0
    contains "$OUT" 'keep 1 error of the old ones'
}

@test "a slurm.conf alone leaves the other files as they are, and a password is not printed" {
    sound_files
    sed '$aAccountingStoragePass=hunter2' etc/slurm.conf >draft.conf
    gw impact draft.conf --old etc
    contains "$OUT" 'There is no new gres.conf, so etc/gres.conf is taken to stay.'
    contains "$OUT" 'AccountingStoragePass changes.'
    lacks "$OUT" hunter2
}

# A controller that runs ./etc, with these jobs: ID|USER|STATE|BATCH|LEFT|PARTITIONS|NODES|GRES|NAME
pretend_cluster() {
    mkdir slurm
    printf '%s\n' SlurmBinDir=slurm SlurmConf=etc/slurm.conf >>gpuward.conf
    printf '%s\n' "${@:3}" >queue
    cat >slurm/scontrol <<END
#!/bin/sh
case \$3 in
config) printf '%s\n' 'HASH_VAL = Match' 'PrivateData = $2' 'SLURM_VERSION = $1.1' ;;
partitions) printf '%s\n' 'PartitionName=gpu' '   Default=YES MaxTime=2-00:00:00' '   Nodes=g1' '' 'PartitionName=spare' '   Nodes=g1' ;;
esac
END
    cat >slurm/squeue <<END
#!/bin/sh
for format; do :; done
format=\${format%%,*}
awk -F'|' -v OFS="\${format#JobID:0}" 'NF { print \$1, \$1, \$2, \$3, \$4, 1, "OK", \$5, \$6, \$7, "", \$8, "N/A", "N/A", "N/A", \$9, "" }' $WORK/queue
END
    chmod +x slurm/*
    sound_files
    cp -r etc new
}

@test "jobs are listed with owner and time left, and the procedure says when the last one ends" {
    pretend_cluster 24.11 none '7|ann|RUNNING|1|1-02:00:00|gpu|g1|gres/gpu:a100:1|train' \
        '8|bob|RUNNING|0|30:00|gpu|g1|gres/gpu:2|shell' '9|cat|RUNNING|1|UNLIMITED|gpu|g1|N/A|count'
    spoil new 'slurm:s/a100:4/a100:2/; $aPartitionName=spare Nodes=g1 MaxCPUsPerNode=2' 'gres:2d'
    gw impact new
    same "$CODE" 1
    contains "$OUT" 'Job Owner Time left Fate Name 7 ann 26 h 00 min requeued train'
    contains "$OUT" 'kills 1 job and requeues 1'
    contains "$OUT" "ends by $(date -d '26 hours' '+%Y-%m-%d')"
    lacks "$OUT" cat
    fits_80_columns "$OUT"
    gpuward impact new --json >report.json || true
    expect '.wait_seconds == 93600 and [.changes[0].jobs[] | [.id, .user, .time_left_seconds, .effect]] ==
        [[7, "ann", 93600, "requeues"], [8, "bob", 1800, "kills"]]'
}

@test "a waiting job that names two partitions survives the loss of one from 25.11" {
    pretend_cluster 25.11 none '7|ann|PENDING|1|10:00|gpu,spare|||a' '8|bob|PENDING|1|10:00|spare|||b'
    gpuward impact new --json >report.json || true
    expect '[.changes[].jobs[].id] == [8] and (.changes[0].text | test("made with scontrol"))'
    gpuward impact new --json --slurm-version 25.05 >report.json || true
    expect '[.changes[].jobs[].id] == [7, 8]'
}

@test "from 26.05 a whole node is told by its own column" {
    pretend_cluster 26.05 none '7|ann|RUNNING|1|10:00|gpu|g1|N/A|a'
    spoil new 'slurm:s/a100:4/a100:2/; $aPartitionName=spare Nodes=g1' 'gres:2d'
    sed -i 's/"OK"/"NO"/' slurm/squeue
    gpuward impact new --json >report.json
    expect '[.changes[].jobs[]] == []'
    sed -i 's/"NO"/"NODE"/' slurm/squeue
    gpuward impact new --json >report.json || true
    expect '[.changes[].jobs[].id] == [7]'
}

@test "a running cluster excuses only an old error that its daemons can start with" {
    pretend_cluster 24.11 none
    spoil new 'slurm:$aPartitionName=spare Nodes=g1\nMinJobAge=10'
    spoil etc 'slurm:s/ RealMemory=128000//'
    spoil new 'slurm:s/ RealMemory=128000//'
    gw impact new
    contains "$CODE $OUT" '0 safe MinJobAge is set to 10'
    contains "$OUT" 'keep 1 error of the old ones'
    echo ConstrainCPUs=yes | tee -a etc/cgroup.conf >>new/cgroup.conf
    gw impact new
    same "$CODE" 1
    lacks "$OUT" safe
}

@test "a backup controller is no change when the installed files were edited" {
    pretend_cluster 24.11 none
    sed -i "s/'HASH_VAL = Match'/'SlurmctldHost[0] = head.invalid' 'SlurmctldHost[1] = spare.invalid'/" slurm/scontrol
    gw impact new
    contains "$OUT" 'SlurmctldHost goes from head.invalid,spare.invalid to head.invalid.'
    spoil new 'slurm:$aSlurmctldHost=spare.invalid'
    gw impact new
    lacks "$OUT" SlurmctldHost
}

@test "with no job in its way a change is safe for now, unless PrivateData hides the jobs" {
    pretend_cluster 25.11 jobs '7|ann|RUNNING|1|10:00|gpu|g1|N/A|a'
    if ((EUID == 0)); then
        gw impact new
        contains "$CODE $OUT" '0 safe now Partition spare is removed'
    fi
    drop_root
    gw impact ../new
    contains "$CODE $OUT" '1 kills Partition spare is removed'
    contains "$OUT" "PrivateData hides other users' jobs"
}

@test "without a cluster or a file, it says so and exits with 2" {
    pretend_cluster 24.11 none
    printf '#!/bin/sh\necho Unable to contact slurm controller >&2; exit 1\n' >slurm/scontrol
    gw impact new
    same "$CODE" 2
    contains "$ERR" '--old compares two files without one): scontrol failed: Unable to contact'
    gw impact gone.conf
    same "$CODE $ERR" '2 gpuward: cannot open gone.conf: No such file or directory'
}

@test "a lower MaxJobCount is not safe, since jobs past it are dropped" {
    judges none slurm '' MaxJobCount=20000
    judges unknown slurm MaxJobCount=500000 ''
    judges unknown slurm MaxJobCount=500000 MaxJobCount=400000
}

@test "a weight is safe only for a TRES that is counted" {
    accounts='slurm:$aAccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageTRES=gres/gpu\nPriorityType=priority/multifactor'
    judges none partition '' TRESBillingWeights=CPU=1,GRES/gpu=2 "$accounts"
    judges unknown partition '' TRESBillingWeights=CPU=1,gres/gpus=2 "$accounts"
    judges none partition TRESBillingWeights=gres/nic=1 TRESBillingWeights=gres/nic=2 "$accounts"
    judges unknown slurm '' PriorityWeightTRES=gres/gpus=2 "$accounts"
    judges unknown slurm '' PartitionName=new\\x20TRESBillingWeights=gres/gpus=2 "$accounts"
}

@test "opening a partition is not safe where its waiting jobs can preempt" {
    preempts='slurm:$aPreemptType=preempt/partition_prio\nPreemptMode=CANCEL'
    judges none partition State=DOWN ''
    judges unknown partition State=DOWN '' "$preempts"
    judges unknown partition AllowAccounts=a AllowAccounts=a,b "$preempts"
    judges none partition State=UP State=DOWN "$preempts"
    judges none partition '' AllowAccounts=a "$preempts"
}

@test "a change of a file that is not read here is unknown" {
    sound_files
    echo 'SwitchName=s Nodes=g1' >etc/topology.conf
    cp -r etc new
    gw impact new --old etc
    same "$OUT" 'Nothing changes.'
    sed -i s/Switch/Swich/ new/topology.conf
    gw impact new --old etc
    same "$CODE" 1
    contains "$OUT" 'topology.conf changes'
}
