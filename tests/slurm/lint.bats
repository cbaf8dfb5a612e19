#!/usr/bin/env bats
# lint against the daemons themselves: it finds an error exactly where they refuse the files, drain
# the node or fail a job, and `explain` knows what they then log.

load ../support/common
load cluster
load daemons

# RULE | FILE | SED SCRIPT.  One in brackets is not found or logged on both releases.
# shellcheck disable=SC2016
FAULTS='
R03|slurm|/^NodeName/p
R04|slurm|s/RealMemory=4000//
R06|slurm|s/Sockets=2/& CPUs=5/
(R06)|slurm|s/Sockets=2/& CPUs=2/
R09|slurm|s/Sockets=2/Sockets=4 SocketsPerBoard=2/
R10|slurm|s/Sockets=2/& MemSpecLimit=4000/
R11|slurm|/^GresTypes/d
R12|gres|d
(R13)|gres|s/File=.*/Count=2/
R14|gres|s/\[0-1\]/0/
R15|slurm|s/sim:2/sim:1/
(R16)|gres|s/sim/other/
R17|gres|s/\[0-1\]/0\nNodeName=n1 Name=gpu File=\/dev\/nvidia1/
R17|slurm|s/sim:2/sim:1,gpu:1/
R18|gres|s/$/ Count=3/
R18|gres|s/\[0-1\]/[0,0]/
R19|gres|s/$/ Cores=0-3,8-11/
(R20)|gres|s/$/ Cores=0-1/
R21|gres|s/\[0-1\]/0 Cores=0-3\nNodeName=n1 Name=gpu Type=sim File=\/dev\/nvidia1/
R24|gres|s/$/ Links=1,1/
R24|gres|s/$/ MultipleFiles=\/dev\/nvidia[0-1]/
R25|slurm|s/^GresTypes=.*/GresTypes=shard/
R25|slurm|s/cons_tres/linear/; s/CR_Core_Memory/CR_Memory/
R28|slurm|$aJobAcctGatherParams=OverMemoryKill
R31|slurm|$aDefMemPerNode=100
(R33)|slurm|s/Sockets=2/& RestrictedCoresPerGPU=1/
(R33)|slurm|s/Sockets=2/& RestrictedCoresPerGPU=1/; s/,shard//; s/sim://
(R34)|slurm|s/cons_tres/cons_res/; s/,shard//
(R35)|slurm|$aFastSchedule=1
R35|slurm|$aFastSchedule=2
R35|slurm|$aAccountingStoreJobComment=NO
(R35)|cgroup|$aConstrainKmemSpace=no
(R35)|cgroup|$aCgroupAutomount=yes
(R35)|slurm|$aTaskPluginParam=Sched
(R35)|slurm|$aCryptoType=crypto/openssl
R37|slurm|$aAccountingStorageTRES=gres/gpu
R37|slurm|s/State=UP/TRESBillingWeights=GRES\/gpu=8/
R38|acct_gather|$aProfileHDF5Dir=/tmp
R40|slurm|s/Nodes=ALL/Nodes=n1,n9/
R40|slurm|/^PartitionName/p
(R40)|slurm|$aNodeSet=few Nodes=n1,n9
R40|slurm|s/Nodes=ALL/Nodes=n1,n9/; $aMaxNodeCount=10
R41|slurm|$aPartitionName=two Nodes=n1 Default=YES
R42|slurm|/^ClusterName/d
R45|gres|s/Type=/Typ=/
R45|cgroup|$aConstrainGPUs=yes
R46|slurm|s/State=UP/MaxTime=2days/
R46|slurm|s/State=UP/State=OPEN/
R46|slurm|s/State=UP/OverSubscribe=OFTEN/
R46|slurm|s/Sockets=2/& State=UP/
R46|slurm|s/CR_Core_Memory/CR_Memory/
R46|slurm|s/CR_Core_Memory/CR_Cores/
R46|slurm|s/select\/cons_tres/select\/cons_tre/
R46|slurm|$aPreemptMode=REQUEUE
(R46)|slurm|s/State=UP/State=UPP/; s/gpu:sim:2/&,fpga:0/; $aSlurmdDebug=4
(R16)|slurm|s/gpu:sim/gpu:SIM/
R46|gres|s/Name=gpu/Name=GPU/
R46|slurm|s/cons_tres/linear/; s/,shard//
R46|slurm|s/CR_Core_Memory/&,CR_CPU/
R46|slurm|s/select.cons_tres/cons_tres/
(R46)|slurm|s/task.cgroup/task\/Cgroup/
R46|slurm|$aSlurmctldHost=login
R46|slurm|$aPrologFlags=bogus
R46|slurm|$aDebugFlags=GPU
R46|slurm|s/sched_interval=1/max_job_bf=50/
(R46)|slurm|s/State=UP/QOS=normal/
R46|slurm|$aPriorityDecayHalfLife=week
R46|slurm|s/NodeAddr=127.0.0.1/NodeAddr=127.0.0.[1-2]/
'

# Sets VERDICT once there is one.
# shellcheck disable=SC2016
judge() {
    VERDICT=refused
    controller_runs && cluster on n1 root sh -c 'grep -qs "^State:.[^Z]" "/proc/$(cat "$0")/status"' "$C/run/slurmd-n1.pid" || return 0
    case $(admin timeout 1 sinfo -hN -o '%N %T' 2>/dev/null | sed -n 's/^n1 //p' | head -n 1) in
    idle) ! alice timeout 10 srun --gres=gpu:1 --mem=100 true 2>>"$C/log/user" || VERDICT=fine ;;
    drain* | inval*) ;;
    *) return 1 ;;
    esac
}

# Each daemon stays in the foreground of a subshell, so that all it says is kept.
run_daemons() {
    rm -rf "$C"/run/slurm*.pid "$C"/log/slurm* "$C"/{state,spool/n1}/* 2>/dev/null || true
    : >"$C/log/user"
    { cluster daemon login slurmctld -Dc || true; } >"$C/log/slurmctld.out" 2>&1 3>&- &
    CONTROLLER=$!
    eventually has_spoken "$CONTROLLER" slurmctld.out 'Running as primary'
    { cluster daemon n1 slurmd -D -N n1 || true; } >"$C/log/slurmd.out" 2>&1 3>&- &
    SLURMD=$!
    eventually has_spoken "$SLURMD" slurmd.out 'slurmd started on'
    eventually judge
    stop_daemon n1 slurmd-n1 KILL
    stop_daemon login slurmctld KILL
    wait "$CONTROLLER" "$SLURMD"
}

has_spoken() {
    ! kill -0 "$1" || grep -q "$3" "$C/log/$2"
}

agrees_with_slurm() {
    local rule file script found=() row=0
    use_release "$1"
    NODES=n1 HARDWARE='Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=4000' cluster_up
    stop_daemon n1 slurmd-n1 KILL
    stop_daemon login slurmctld KILL
    echo '# empty' >etc/acct_gather.conf
    mkdir sound && cp etc/*.conf sound/
    while IFS='|' read -ru 4 rule file script; do
        [[ -n $rule ]] || continue
        cp sound/* etc/
        echo "FirstJobId=$((++row * 10))" >>etc/slurm.conf # or slurmd takes the job for an old one
        sed -i "$script" "etc/$file.conf"
        gw lint --json --slurm-version "$TESTED_RELEASE" etc
        run_daemons
        [[ $VERDICT == "$([[ $CODE == 0 ]] && echo fine || echo refused)" ]] ||
            found+=("$rule $script: Slurm: $VERDICT, lint: $CODE" "$(cat log/*.out log/user | grep -E 'fatal|error' | tail -n 4)")
        [[ $rule == '('* || $OUT == *"\"$rule\""* ]] || found+=("$rule $script: not found by lint")
        [[ $rule == '('* || $(cat log/*.out log/user | gpuward explain) == *"$rule"* ]] ||
            found+=("$rule $script: not explained" "$(cat log/*.out log/user | grep -E 'fatal|error' | tail -n 4)")
    done 4<<<"$FAULTS"
    ((${#found[@]} == 0)) || fail "${found[@]}"
}

@test "22.05: lint's errors are Slurm's" { agrees_with_slurm 22.05; }
@test "24.11: lint's errors are Slurm's" { agrees_with_slurm 24.11; }

@test "22.05: each odd spelling is refused or taken as by Slurm's own parser" {
    need_cluster
    use_release 22.05
    load probes
    for name in "${!PROBES[@]}"; do
        write_probe "$name"
        slurm=taken
        SLURM_CONF=$WORK/etc/slurm.conf unshare --net timeout 2 scontrol show hostnames n1 >/dev/null 2>&1 || slurm=refused
        same "$name $(probe_verdict)" "$name $slurm"
    done
}
