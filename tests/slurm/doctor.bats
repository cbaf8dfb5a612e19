#!/usr/bin/env bats
# The lines that doctor prints, given to a real Slurm and a real HTCondor.

load ../support/common
load ../support/doctor
load cluster
load hooks
load profile
load condor

examine_n1() {
    cluster on n1 root gpuward doctor --json >"$WORK/report.json"
}

lines_guard_the_node() {
    local job
    NODES=n1 GPUS=1 cluster_prepare
    use_plugin && : >"$C/etc/plugstack.conf"
    printf '#!/bin/sh\necho theirs >>%s\n' "$C/log/theirs" >"$C/etc/theirs" && chmod +x "$C/etc/theirs"
    mkdir "$C/etc/epilog.d" && cp "$C/etc/theirs" "$C/etc/epilog.d/clean"
    configure OnFailure=report ReuseFor=0
    cluster_start "Prolog=$C/etc/theirs" "Epilog=$C/etc/epilog.d/*" HealthCheckProgram=/bin/true
    examine_n1
    expect '[.sources[] | select(.fix != []) | .id] == ["site.prolog", "site.epilog", "site.periodic",
        "site.schedule", "site.requeue", "site.mode", "slurm.plugin", "cap.watch"]'
    apply_fixes
    examine_n1
    site_is_quiet
    admin scontrol reconfigure
    eventually node_is n1 idle

    eventually alice srun --gres=gpu:1 --gpu-mem=1G gpusim-alloc alloc 512M
    logged n1 'the job may start'
    logged n1 'epilog of job'
    eventually node_is n1 idle
    holds "$(wc -l <"$C/log/theirs") >= 2"
    node_gpus n1 'H100 WrongResults=yes'
    job=$(alice sbatch --parsable --gres=gpu:1 --wrap true)
    eventually node_is n1 drained
    contains "$(reason n1)" 'gpuward: cuda.wrong_result'
    eventually job_is "$job" PENDING
    lacks "$(alice squeue -h -j "$job" -o %r)" held

    # What slurm.conf now names for the periodic check, as slurmd would start it.
    node_gpus n1 'H100 Recovery=1'
    admin scontrol update NodeName=n1 State=RESUME
    cluster on n1 root env SLURMD_NODENAME=n1 "$(sed -n 's/^HealthCheckProgram=//p' "$C/etc/slurm.conf")" 2>/dev/null
    logged n1 'periodic: fail gpu.reset_needed'
}

@test "doctor's lines make it quiet, guard the node, and keep the site's own hooks running" {
    lines_guard_the_node
}

@test "the same on Slurm 24.11, which takes several Prolog lines" {
    use_debian13
    lines_guard_the_node
    same "$(grep -c '^Prolog=' "$C/etc/slurm.conf")" 2
}

@test "doctor's line for HTCondor makes it read START from our file" {
    use_debian13
    NODES=n1 GPUS=1 cluster_prepare
    condor_prepare && rm "$C/hosts/n1/boot"
    mkdir "$C/etc/config.d" && echo 'START = True' >"$C/etc/config.d/50-site.conf"
    echo "LOCAL_CONFIG_DIR = $C/etc/config.d" >>"$C/etc/condor_config"
    cluster_start
    on_n1 sh -c 'mkdir -p /run/gpuward/backfill && echo "START = False" >/run/gpuward/backfill/htcondor.conf'
    for file in 99-gpuward.conf zz-late.conf; do
        same "$(on_n1 condor_config_val START)" True
        examine_n1
        row_is site.backfill failed
        steps_are site.backfill "add $C/etc/config.d/$file include ifexist : /run/gpuward/backfill/htcondor.conf"
        apply_fixes
        same "$(on_n1 condor_config_val START)" False
        examine_n1
        row_is site.backfill ok
        echo 'start = True' >"$C/etc/config.d/zz-late.conf"
    done
}
