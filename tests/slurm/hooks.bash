# The hooks on the test cluster; load it after cluster.

# Takes more lines of slurm.conf.  The periodic check is run by hand, with periodic().
hooks_start() {
    cluster_start "Prolog=$C/prefix/libexec/gpuward/prolog" "Epilog=$C/prefix/libexec/gpuward/epilog" "$@"
}

configure() {
    printf '%s\n' "$@" >>"$C/etc/gpuward.conf"
}

# node_gpus NODE GPU...: what its driver says from now on.
node_gpus() {
    local gpus=("${@:2}")
    printf '%s\n' "Node=${1#n} DevDir=/dev" "${gpus[@]/#/Gpu=}" >"$C/hosts/$1/driver/scenario"
}

periodic() {
    cluster on "$1" root env "SLURMD_NODENAME=$1" "$C/prefix/libexec/gpuward/periodic" 2>/dev/null
}

reason() {
    admin sinfo -h -N -n "$1" -o %E | head -n 1
}

# logged NODE TEXT
logged() {
    eventually grep -qF -- "$2" "$C/log/syslog-$1"
}
