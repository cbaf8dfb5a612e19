# The table of lint's fixes, for tests/cli/fixes.bats and tests/slurm/fixes.bats; load it after
# ./slurm_files.
# shellcheck disable=SC2016,SC2034

# The rules that never offer a line.
ONLY_ADVICE='R01 R02 R17 R21 R43'

G2='NodeName=g2 Port=17002 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=4000 Gres=gpu:a100:4'
C1='NodeName=c1 Port=17003 Sockets=2 CoresPerSocket=64 ThreadsPerCore=1 RealMemory=16000'

# `fix RULE EDIT...` spoils sound files, and says that the rule's fix mends them.  `advice RULE EDIT...`
# says that no line would be safe.  These may stand before either:
#   SINCE, UNTIL  the first and last release that the row is for
#   HW            lint also gets g1's hardware, with this Gres
#   THEN          the rule that the fix rightly brings up
#   GIVES         text that the mended files have
#   SHOWS         a test on the daemons that fails before the fix, and passes after it
#   KEEPS         one that passes both times
#   DAEMONS       the only release whose daemons here can run the result, or none
each_fix() {
    fix R03 'slurm:/^NodeName/p'
    fix R04 'slurm:s/ RealMemory=4000//'
    HW=gpu:4 GIVES=RealMemory=4000 fix R04 'slurm:s/ RealMemory=4000//'
    HW=gpu:4 SHOWS=takes_gpu_job fix R05 'slurm:s/=4000/=90000000/'
    HW=gpu:4 GIVES='DEFAULT RealMemory=9000' fix R05 'slurm:s/ RealMemory=4000//; 1iNodeName=DEFAULT RealMemory=9000' 'slurm:$aNodeName=c1 Port=17003'
    HW=gpu:4 advice R05 'slurm:s/=4000/=9000/; s/NodeName=g1/NodeName=g[1-2]/' 'gres:s/g1/g[1-2]/'
    fix R06 'slurm:s/Sockets=2/CPUs=30 &/'
    advice R06 'slurm:1iNodeName=DEFAULT CPUs=30' 'slurm:$aNodeName=c1 RealMemory=4000'
    HW=gpu:4 SHOWS=takes_gpu_job fix R07 'slurm:s/ThreadsPerCore=2/ThreadsPerCore=4/'
    HW=gpu:4 advice R07 'slurm:s/CoresPerSocket=8/CoresPerSocket=16/' 'gres:s/0-7/0-15/; s/8-15/16-31/'
    HW=gpu:4 SHOWS=has_all_cpus fix R08 'slurm:s/ThreadsPerCore=2/ThreadsPerCore=1/'
    fix R09 'slurm:s/Sockets=2/Sockets=4 SocketsPerBoard=2/'
    fix R10 'slurm:s/Sockets=2/& MemSpecLimit=4000/'
    fix R10 'slurm:s/Sockets=2/& CpuSpecList=30,31 CoreSpecCount=1/'
    advice R10 'slurm:1iNodeName=DEFAULT MemSpecLimit=4000' "slurm:\$a$C1"

    SHOWS=takes_gpu_job fix R11 'slurm:/^GresTypes/d'
    advice R11 'gres:$aName=nic,fpga Count=1'
    SHOWS=takes_gpu_job fix R12 'gres:d'
    GIVES='NodeName=g2 Name=gpu' fix R12 'gres:d' 'slurm:s/ Gres=gpu:a100:4//; 1iNodeName=DEFAULT Gres=gpu:a100:4' "slurm:\$a${G2% *}"
    advice R12 'slurm:s/NodeName=g1/NodeName=g[1-2]/'
    advice R12 'gres:d' 'slurm:s/a100:4/a100:2,gpu:t4:2/'
    advice R12 'gres:d' 'slurm:s/a100/mi250x/'
    fix R13 'gres:2d; s/ File=.*//'
    advice R13 'gres:s/File=.*/Count=2/; 2s/a100/t4/' 'slurm:s/a100:4/a100:2,gpu:t4:2/'
    SHOWS=takes_gpu_job fix R14 'gres:2d'
    HW=gpu:4 advice R14 'gres:2d'
    SHOWS=starts_a_job_on_each_gpu fix R15 'slurm:s/a100:4/a100:3/'
    advice R15 'gres:s/NodeName=g1 //' "slurm:\$a${G2/a100:4/a100:1}"
    advice R15 'gres:2p'
    advice R15 'slurm:s/ Gres=.*//' 'gres:2s/a100/t4/; s/ Cores.*//'
    SHOWS=takes_gpu_job fix R16 'gres:s/a100/v100/'
    HW=gpu:nvidia_a100_pcie:4 DAEMONS=none fix R16 'slurm:s/a100/h100/' 'gres:2d; cAutoDetect=nvml'
    advice R16 "slurm:\$a${G2/a100/v100}" 'gres:s/g1/g[1-2]/'
    fix R18 'gres:1s/$/ Count=3/'
    GIVES='[2-3] Cores=8-15' fix R19 'gres:s/0-7/0-7,16-23/; s/8-15/8-15,24-31/'
    GIVES='[2-3] Cores=8-15' fix R19 'gres:s/8-15/16-31/'
    advice R19 'gres:s/8-15/1,3,5,7,9,11,13,15,17,19,21,23,25,27,29,31/'
    SINCE=24.11 SHOWS=takes_gpu_job fix R20 'gres:s/0-7/0-3/'
    SINCE=25.11 fix R20 'slurm:s/Sockets=2 CoresPerSocket=8/Sockets=4 CoresPerSocket=4/'
    advice R20 'gres:s/8-15/1,3,5,7,9,11,13,15/'
    advice R20 "slurm:\$a${G2/Socket=8/Socket=12}" 'gres:s/g1/g[1-2]/'
    fix R22 'gres:s/NodeName=g1 //' "slurm:\$a$C1"
    advice R22 'gres:s/NodeName=g1 //' "slurm:\$a$C1\n${G2/a100:4/a100:1}"
    fix R23 'gres:1s/NodeName=g1 \(.*\)/\1 AutoDetect=nvml/'
    fix R24 'gres:1s/$/ MultipleFiles=\/dev\/a,\/dev\/b/'
    fix R24 'gres:1s/File=[^ ]*\(.*\)/MultipleFiles=\/dev\/nvidia0\1\nNodeName=g1 Name=gpu Type=a100 File=\/dev\/nvidia1\1/'
    fix R25 'slurm:s/^GresTypes=gpu/GresTypes=shard/'
    fix R25 'slurm:s/^GresTypes=gpu/&,shard/; s/cons_tres/linear/; s/CR_Core_Memory/CR_Memory/'

    fix R26 'cgroup:/Devices/d'
    SHOWS=sees_only_its_gpu fix R26 'cgroup:/Constrain/d' 'slurm:s/task.cgroup/task\/none/'
    advice R26 'cgroup:/Constrain/d' 'slurm:/^TaskPlugin/d; $aSlurmdUser=slurm'
    SHOWS=sees_only_its_gpu fix R27 'slurm:/^TaskPlugin/d'
    advice R27 'slurm:/^TaskPlugin/d; $aJobAcctGatherParams=OverMemoryKill'
    fix R28 'slurm:$aSlurmdUser=slurm'
    fix R28 'slurm:$aJobAcctGatherParams=OverMemoryKill'
    SHOWS=books_memory KEEPS=runs_two_jobs fix R29 'slurm:s/_Memory//; /^DefMem/d'
    advice R29 'slurm:s/_Memory//; s/ RealMemory=4000//'
    advice R29 'slurm:s/_Memory//; /^DefMem/d; s/Nodes=g1/Nodes=ALL/' "slurm:\$a${C1/16000/512000}"
    SHOWS=runs_two_jobs fix R30 'slurm:/^DefMem/d'
    GIVES=DefMemPerCPU=62 fix R30 'slurm:/^DefMem/d; s/Default=YES/& MaxMemPerNode=2000/'
    advice R30 'slurm:/^DefMem/d; s/Nodes=g1/Nodes=ALL/' "slurm:\$a${C1/16000/512000}"
    fix R31 'slurm:$aDefMemPerNode=900'
    advice R31 'slurm:s/Default=YES/& MaxMemPerNode=900/; 1iPartitionName=DEFAULT MaxMemPerCPU=200'
    SHOWS=starts_a_job_on_each_gpu fix R31 'slurm:s/Default=YES/& DefCpuPerGPU=10/'
    SHOWS=starts_a_batch_job_on_each_gpu GIVES='DefMemPerGPU=1500' fix R31 'slurm:/^DefMem/cDefMemPerGPU=1500'
    advice R31 'slurm:s/Nodes=g1/Nodes=ALL DefCpuPerGPU=16/' "slurm:\$a${G2/a100:4/a100:2}" 'gres:1s/g1/g[1-2]/'

    SHOWS=starts_gpu_jobs_past_a_cpu_queue fix R32 'slurm:$aPartitionName=cpu Nodes=g1'
    SHOWS=starts_gpu_jobs_past_a_cpu_queue fix R32 'slurm:$aPartitionName=cpu Nodes=g1' 'slurm:1iPartitionName=DEFAULT Priority=5'
    GIVES=MaxCPUsPerNode=24 fix R32 'slurm:$aPartitionName=cpu Nodes=g1' 'gres:s/ Cores.*//'
    GIVES='=cpu Nodes=g1 PriorityTier=1' fix R32 'slurm:$aPartitionName=cpu Nodes=g1 PriorityTier=1\nPreemptType=preempt/partition_prio\nPreemptMode=REQUEUE'
    GIVES='=cpu Nodes=g1 PriorityTier=5' fix R32 'slurm:$aPartitionName=cpu Nodes=g1 PriorityTier=5'
    KEEPS=suspends_no_cpu_job fix R32 'slurm:$aPartitionName=cpu Nodes=g1\nPreemptMode=GANG'
    advice R32 'slurm:s/Default=YES/& OverSubscribe=FORCE:2/; $aPartitionName=cpu Nodes=g1'
    SHOWS=starts_gpu_jobs_beside_cpu_jobs fix R32 'slurm:1iPartitionName=DEFAULT OverSubscribe=FORCE:1' 'slurm:$aPartitionName=cpu Nodes=g1'
    SINCE=24.05 SHOWS=starts_gpu_jobs_beside_cpu_jobs KEEPS=has_all_cpus GIVES=RestrictedCoresPerGPU=1 \
        fix R32 "slurm:s/=gpu Nodes=g1/=cpu Nodes=ALL/; \$a$C1"
    UNTIL=23.11 advice R32 "slurm:s/=gpu Nodes=g1/=work Nodes=ALL/; \$a$C1"
    advice R32 "slurm:s/=gpu Nodes=g1/=work Nodes=ALL/; \$a$C1" 'gres:s/ Cores.*//'
    UNTIL=23.11 advice R32 "slurm:\$a$C1\nNodeSet=every Nodes=g1,c1\nPartitionName=cpu Nodes=every"
    UNTIL=23.11 advice R32 "slurm:s/Nodes=g1/Nodes=ALL/; \$a${G2/Socket=8/Socket=32}\nPartitionName=cpu Nodes=ALL" \
        'gres:$aNodeName=g2 Name=gpu Type=a100 File=/dev/nvidia[0-3]'
    UNTIL=23.11 advice R32 'slurm:$aPartitionName=students Nodes=g1 AllowGroups=root'
    SINCE=24.05 GIVES='DEFAULT RestrictedCoresPerGPU=1' fix R33 'slurm:1iNodeName=DEFAULT RestrictedCoresPerGPU=1' "slurm:\$a$C1"
    SINCE=24.05 fix R33 "slurm:\$a$C1 RestrictedCoresPerGPU=1"
    SINCE=24.05 KEEPS=starts_gpu_jobs_beside_cpu_jobs fix R33 'slurm:s/Sockets=2/& RestrictedCoresPerGPU=1/; $aPartitionName=cpu Nodes=g1 MaxCPUsPerNode=24'
    SINCE=24.05 advice R33 'slurm:s/Sockets=2/& RestrictedCoresPerGPU=1/; $aPartitionName=cpu Nodes=g1 MaxCPUsPerNode=8'
    fix R34 'slurm:s/cons_tres/cons_res/'
    SHOWS=runs_two_jobs fix R34 'slurm:s/cons_tres/linear/; s/CR_Core_Memory/CR_Memory/; /^DefMem/d'

    fix R35 'slurm:$aFastSchedule=0'
    THEN=R44 GIVES=SlurmdParameters=shutdown_on_reboot,config_overrides fix R35 'slurm:$aSlurmdParameters=shutdown_on_reboot\nFastSchedule=2'
    GIVES=LaunchParameters=test_exec,use_interactive_step fix R35 'slurm:s/use_interactive_step/test_exec/; $aSallocDefaultCommand=sh'
    fix R35 'slurm:$a\ AccountingStorageLoc=/tmp/jobs'
    fix R35 'slurm:$aMemLimitEnforce=yes'
    fix R35 'slurm:$aAccountingStoreJobComment=YES'
    advice R35 'slurm:$aAccountingStorageType=accounting_storage/filetxt'
    advice R35 'slurm:$aSchedulerType=sched/hold'
    GIVES=TaskPluginParam=Verbose fix R35 'slurm:$aTaskPluginParam=Sched,Verbose'
    UNTIL=22.05 fix R35 'slurm:s/Default=YES/& MaxCPUsPerSocket=99/'
    SHOWS=is_held_to_its_memory fix R36 'cgroup:/Constrain/d' 'slurm:/^TaskPlugin/d'
    advice R36 'cgroup:/RAM/d' 'slurm:s/_Memory//'
    fix R37 'slurm:$aAccountingStorageTRES=gres/gpu'
    DAEMONS=none fix R37 'slurm:$aAccountingStorageType=accounting_storage/slurmdbd' # it has a test of its own
    DAEMONS=22.05 fix R38 'slurm:$aAcctGatherProfileType=acct_gather_profile/hdf5'
    DAEMONS=22.05 fix R38 'slurm:$aJobAcctGatherType=jobacct_gather/linux' 'acct_gather:$aProfileHDF5Dir=/tmp'
    SHOWS=opens_its_shell_on_the_node fix R39 'slurm:/^Launch/d'

    fix R40 'slurm:/^Partition/p'
    advice R40 "slurm:\$a$C1\nPartitionName=gpu Nodes=c1"
    fix R40 'slurm:s/Nodes=g1/Nodes=gg1/'
    GIVES='Nodes=big Default' fix R40 "slurm:s/Nodes=g1/Nodes=big,c2/; \$aNodeSet=big Nodes=g1\n$C1\nPartitionName=own Nodes=c1"
    SHOWS=runs_two_jobs fix R41 'slurm:s/ Default=YES//'
    advice R41 'slurm:s/ Default=YES//; $aPartitionName=gpu2 Nodes=g1'
    KEEPS=goes_to_gpu2 fix R41 'slurm:$aPartitionName=gpu2 Nodes=g1 Default=YES'
    fix R41 'slurm:s/MaxTime=2-0/& DefaultTime=49:00:00/'
    fix R42 'slurm:/^ClusterName/d; /^SlurmctldHost/d'
    fix R44 'slurm:$aSlurmdParameters=config_overrides'
    HW=gpu:4 advice R44 'slurm:s/=4000/=9000/; $aSlurmdParameters=config_overrides'

    fix R45 'slurm:s/Sockets=2 /Sockets=2\xc2\xa0/'
    fix R45 'slurm:$a\ Include more.conf' 'more:$aKillWait=9'
    fix R45 'slurm:s/^GresTypes=gpu/&, mps/'
    fix R45 "slurm:\$aRebootProgram='/bin/echo -n'"
    fix R45 'slurm:$aRebootProgram=/bin/echo -n'
    fix R45 'slurm:$aRebootProgram="/bin/echo#1"'
    fix R45 'slurm:$aKillWait=9 MinJobAge=9'
    fix R45 'slurm:$aKillWait=011'
    fix R45 'slurm:$aKillWait=09'
    fix R45 'slurm:s/=4000/=3K/'
    fix R45 'slurm:s/=4000/=3G/'
    fix R45 'slurm:$aProlog='
    fix R45 'slurm:s/Sockets=2/& Feature= Weight=3/'
    advice R45 'slurm:$aPartitionName= Nodes=g1'
    fix R45 'slurm:s/^GresTypes/&+/'
    fix R45 'slurm:$aDefMemPerCPU=50'
    fix R45 'slurm:s/ RealMemory/ \\\n  RealMemroy/'
    fix R45 'slurm:s/Default=YES /& # why \\\n/'
    fix R45 'slurm:$aConstrainSwapSpace=yes'
    fix R46 'slurm:s/cons_tres/cons_trse/'
    fix R46 'slurm:$aSlurmdDebug=verbos'
    fix R46 'slurm:s/cons_tres/linear/'
    fix R46 'slurm:s/CR_Core_Memory/CR_Memory/; /^DefMem/d'
    fix R46 'slurm:/^SlurmctldHost/p'
    fix R46 'slurm:1iNodeName=DEFAULT NodeAddr=g1'
    fix R46 'slurm:$aPreemptType=preempt/partition_prio\nPreemptMode=SUSPEND'
    GIVES=DebugFlags=Gres,Backfill fix R46 'slurm:$aDebugFlags=Gres,Backfil'
    GIVES=sched/builtin fix R46 'slurm:$aSchedulerType=builtin'
    GIVES=MpiDefault=pmi2 fix R46 'slurm:$aMpiDefault=mpi/pmi2'
    SINCE=25.11 fix R46 'slurm:s/Default=YES/& QOS=normal/'
    fix R46 'gres:s/Name=gpu/Name=GPU/'
    fix R46 'gres:1s/Name=gpu //'
    advice R46 'gres:$aName="" Count=10G'
    fix R47 'gpuward:$aStateDri=/run/x'
}

# Return true if the row is for $RELEASE.
is_for_release() {
    [[ ! $RELEASE < ${SINCE:-00} && ! $RELEASE > ${UNTIL:-99} ]]
}

# spoil_for_row EDIT...: make ./etc, for a machine that a test's slurmd can pretend to be.
spoil_for_row() {
    sound_files
    spoil etc 'slurm:s/=lab/=test/; s/head.invalid/login/; s/task.affinity,//; s/=2000/=100/; s/=128000/=4000/' 'cgroup:/Cores/d' "$@"
    OPTIONS=(--slurm-version "$RELEASE")
    [[ -n ${HW:-} ]] || return 0
    echo "NodeName=g1 Boards=1 SocketsPerBoard=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=4000 Gres=$HW" >hardware
    OPTIONS+=(--hardware hardware)
}

# mend RULE: make all of the rule's edits in ./etc, and fill in what only the administrator knows.
mend() {
    gpuward lint --json "${OPTIONS[@]}" etc >"$WORK/report.json" || true
    apply_edits ".id == \"$1\""
    sed -i 's/<MiB>/4000/; s/<name>/test/; s/<host>/login/; s/<folder>/\/tmp/' etc/*.conf
}
