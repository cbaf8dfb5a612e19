#!/usr/bin/env bats

load ../../tests/support/common
load ../../tests/slurm/cluster
load ../../tests/slurm/hooks
load ../../tests/slurm/condor
load rows

# The microseconds from the start of a command on n1 until it has returned and backfill's job is gone.
# shellcheck disable=SC2016
time_eviction() {
    await_backfill
    sleep 1
    on_n1 SLURMD_NODENAME=n1 SLURM_JOB_ID=1 "SLURM_JOB_GPUS=$1" bash -c '
        job=$(pgrep -u bob -x gpusim-load)
        exec 9<> <(:)
        began=${EPOCHREALTIME/./}
        "$@" >/dev/null
        while [[ -e /proc/$job ]]; do read -rt 0.001 -u 9; done
        echo $((${EPOCHREALTIME/./} - began))' bash "${@:2}"
}

@test "the handover" {
    use_debian13
    NODES=n1 GPUS=1 cluster_prepare
    condor_prepare
    configure BackfillSettle=0
    hooks_start
    await_backfill
    periodic n1
    for _ in {1..9}; do
        time_eviction '' condor_drain -fast "$(startd_address)" >>bare
        on_n1 condor_drain -cancel "$(startd_address)"
        for gpus in '' 0; do
            time_eviction "$gpus" gpuward hook prolog >>"ours$gpus"
            on_n1 SLURMD_NODENAME=n1 SLURM_JOB_ID=1 gpuward hook epilog
        done
    done
    row 'condor_drain -fast, until its job is gone' '%7.1f ms ' "$(median <bare) / 1000"
    row 'the whole prolog of a job without GPUs' '%7.1f ms ' "$(median <ours) / 1000"
    row 'the whole prolog of a GPU job' '%7.1f ms ' "$(median <ours0) / 1000"
    row 'added, for a GPU job' '%7.1f ms ' "($(median <ours0) - $(median <bare)) / 1000" 'at most 50'
    same "$(grep -c 'evicted its work' "$C/log/syslog-n1")" 18
}
