#!/usr/bin/env bats
# The handover between a real HTCondor and a real Slurm.

load ../support/common
load cluster
load hooks
load condor

# A job that leaves a mark if it ever sees backfill.  It takes how long to run.
pool_up() {
    use_debian13
    NODES=n1 GPUS=1 SHARDS=4 cluster_prepare
    condor_prepare
    configure BackfillSettle=500ms "$@"
    printf '%s\n' '#!/bin/sh' 'look() { ! pgrep -u bob -x gpusim-load >>beside; }' \
        'echo >>started' 'look && sleep "$1" && look' >"$C/etc/job"
    chmod +x "$C/etc/job"
    hooks_start
    await_backfill
}

nothing_went_wrong() {
    same "$(<"$C/home/alice/beside")" ''
    lacks "$(<"$C/log/slurmctld")" DRAIN
    eventually node_is n1 idle || fail "$(admin scontrol show node; admin squeue)"
    await_backfill
}

startd_is_closed() {
    [[ $(startd_says Start 'Draining =?= true') =~ ^false|true$ ]]
}

@test "200 sruns, overlapping and cancelled at random, never start beside backfill or drain the node" {
    pool_up
    for wave in 1 2 3 4 5; do
        await_backfill
        # shellcheck disable=SC2016
        alice timeout 120 bash -c 'RANDOM=$1
            shapes=(--gres=shard:1 --gres=shard:1 --gres=gpu:1 --ntasks=1)
            for i in {1..40}; do
                srun -J "j$i" "${shapes[RANDOM % 4]}" "$0" 0.0$((RANDOM % 10)) &
                srun=$!
                case $((RANDOM % 6)) in
                0) (sleep 0.$((RANDOM % 30)); scancel -n "j$i") & ;;
                # An srun that dies just as it asks can leave its allocation behind.
                1) (sleep 0.$((RANDOM % 30)); kill -TERM $srun; sleep 1; scancel -n "j$i") & ;;
                esac
                sleep 0.$((RANDOM % 2))$((RANDOM % 10))
            done 2>/dev/null
            # An srun that is cancelled as its step starts can wait for ever, though its job is over.
            sleep 4
            until [ -z "$(squeue -h)" ]; do sleep 0.2; done
            jobs -rp | xargs -r kill -KILL 2>/dev/null || :' "$C/etc/job" $wave
        alice scancel -u alice # on a busy machine, such an allocation comes after its own scancel
    done
    nothing_went_wrong
    holds "$(wc -l <"$C/home/alice/started") >= 120"
    holds "$(grep -c 'evicted its work' "$C/log/syslog-n1") >= 5"
    lacks "$(<"$C/log/syslog-n1")" 'killed backfill'
}

@test "a startd that restarts under a job stays closed, and opens again after it and after a reboot" {
    pool_up
    job=$(alice sbatch --parsable --gres=gpu:1 --wrap "$C/etc/job 600")
    eventually test -e "$C/home/alice/started"
    before=$(on_n1 pgrep -x condor_startd)
    on_n1 kill -KILL "$before"
    eventually startd_is_closed
    same "$(startd_says Start 'Draining =?= true')" 'false false'
    alice scancel "$job"
    nothing_went_wrong

    alice sbatch --no-requeue --wrap "$C/etc/job 600"
    eventually startd_is_closed
    cluster crash n1
    cluster boot n1
    await_backfill
}

@test "a startd that hangs has its job killed, and one that is down holds up nobody" {
    pool_up BackfillGrace=1500ms BackfillTimeout=3s
    startd=$(on_n1 pgrep -x condor_startd)
    on_n1 kill -STOP "$startd"
    said=$(alice srun --gres=gpu:1 sh -c "$C/etc/job 0 && echo ran" 2>&1)
    contains "$said" 'waiting for backfill work to leave the node'
    contains "$said" ran
    logged n1 'killed backfill process'
    job=$(alice sbatch --parsable --wrap "$C/etc/job 600")
    eventually job_is "$job" RUNNING
    eventually test -e "$C/home/alice/slurm-$job.out"
    on_n1 kill -CONT "$startd"
    eventually startd_is_closed
    backfill_runs && fail 'the startd took a job when it woke'
    alice scancel "$job"
    nothing_went_wrong

    on_n1 condor_off -fast -startd
    eventually on_n1 sh -c '! pgrep -x condor_startd'
    same "$(alice srun --gres=gpu:1 echo ran 2>&1)" ran
    on_n1 condor_on -startd
    nothing_went_wrong
}

@test "an administrator's own drain of HTCondor does not delay a job, and is not cancelled" {
    pool_up
    on_n1 condor_drain -graceful -reason 'new kernel' "$(startd_address)"
    backfill_runs
    alice srun --gres=gpu:1 "$C/etc/job" 0
    logged n1 'reopened backfill'
    same "$(startd_says DrainReason)" 'new kernel'
    lacks "$(<"$C/log/syslog-n1")" 'killed backfill'
}
