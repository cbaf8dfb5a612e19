#!/usr/bin/env bats
# The differential test: lint has an error for a mutated set of files exactly when the daemons refuse
# it or drain a node.  MUTANTS='FIRST_SEED COUNT' runs other seeds than the usual sample.

load ../support/common
load cluster
load daemons

agrees_on_mutants() {
    local seeds
    read -ra seeds <<<"${MUTANTS:-1 100}"
    use_release "$1"
    NODES=n1 GPUS=8 cluster_up
    stop_daemon n1 slurmd-n1 KILL
    stop_daemon login slurmctld KILL
    cp -r "$SOURCE/tests/slurm/differential" "$C/"
    cluster daemon n1 python3 "$C/differential/compare.py" "$C" "$TESTED_RELEASE" "${seeds[@]}" >report 2>&1 ||
        fail "$(<report)"
    [[ -z ${MUTANTS:-} ]] || sed 's/^/# /' report >&3
}

@test "22.05: lint's errors on mutated files are Slurm's" { agrees_on_mutants 22.05; }
@test "24.11: lint's errors on mutated files are Slurm's" { agrees_on_mutants 24.11; }
