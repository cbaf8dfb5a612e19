# The hooks on a node of their own, called as slurmd would; load it after health.  The controller is
# a stand-in that notes its calls in $WORK/asked.  tests/slurm has the real one.

# Takes what gpu_node does.
hook_node() {
    gpu_node "$@"
    own_node
    mkdir slurm
    cat >slurm/scontrol <<END
#!/bin/sh
echo "\${0##*/} \$*" >>$WORK/asked
[ ! -e $WORK/controller.hangs ] || exec sleep 600
[ "\$1" = update ] || cat "$WORK/\${0##*/}.says" 2>/dev/null
exit 0
END
    chmod +x slurm/scontrol
    cp slurm/scontrol slurm/sinfo && cp slurm/scontrol slurm/squeue
    printf 'NodeName=n1\n   State=IDLE ThreadsPerCore=1\n' >scontrol.says
    : >asked
    configure SlurmBinDir=slurm
}

# hook NAME [JOB [GPUS]], with the exit status in $CODE.
hook() {
    SLURM_JOB_ID=${2:-} SLURM_JOB_GPUS=${3:-} gw hook "$1"
}

admits() {
    hook prolog "$@"
    [[ $CODE == 0 ]] || fail "the prolog gave $CODE" "$ERR"
}

# refuses ID JOB GPUS
refuses() {
    hook prolog "${@:2}"
    same "$CODE" 1
    contains "$(<asked)" "update NodeName=n1 State=DRAIN Reason=gpuward: $1: "
}

# burst COUNT GPUS: prologs of jobs 1 to COUNT at once.  Prints how many gave each exit status.
# shellcheck disable=SC2016
burst() {
    on_node bash -c 'for job in $(seq "$0"); do
            { SLURM_JOB_ID=$job SLURM_JOB_GPUS=$1 gpuward hook prolog 2>/dev/null; echo $?; } &
        done | sort | uniq -c | xargs' "$@"
}

# How many processes of this name live on the node.
living() {
    on_node ps -o state= -C "$1" | grep -vc Z || true
}

none_living() {
    [[ $(living "$1") == 0 ]]
}
