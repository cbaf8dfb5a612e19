# Stopping and starting the daemons of a running test cluster; load it after ./cluster.

# For a test that names a release: on 22.05 this machine's Slurm is used, on 24.11 Debian 13's.  One
# that $GPUWARD_TEST_SLURM names takes the tests of whichever it is more like.  Sets $TESTED_RELEASE.
use_release() {
    TESTED_RELEASE=$1
    if [[ -n ${GPUWARD_TEST_SLURM:-} ]]; then
        TESTED_RELEASE=$("$GPUWARD_TEST_SLURM/sbin/slurmd" -V | grep -oE '[0-9]+\.[0-9]+' | head -n 1)
        (((${TESTED_RELEASE/./} < 2311) == (${1/./} < 2311))) || skip "host: its Slurm is $TESTED_RELEASE"
    elif [[ $1 == 24.11 ]]; then
        use_debian13
    else
        need_tool slurmd
        [[ $(slurmd -V) == *" $1."* ]] || skip "host: its Slurm is not $1"
    fi
}

# stop_daemon HOST PIDFILE [SIGNAL]
stop_daemon() {
    # shellcheck disable=SC2016
    cluster on "$1" root sh -c 'pid=$(cat "$0" 2>/dev/null) && kill "-$1" "$pid" 2>/dev/null || exit 0
        while grep -qs "^State:.[^Z]" "/proc/$pid/status"; do sleep 0.02; done' "$C/run/$2.pid" "${3:-TERM}"
}

controller_runs() {
    # shellcheck disable=SC2016
    admin sh -c 'grep -qs "^State:.[^Z]" "/proc/$(cat "$0")/status"' "$C/run/slurmctld.pid"
}

controller_starts() {
    grep -c 'Running as primary controller' "$C/log/slurmctld" || true
}

controller_started_since() {
    (($(controller_starts) > $1))
}

# In the order that `gpuward impact` gives.  The arguments go to slurmctld.
restart_daemons() {
    local node starts
    starts=$(controller_starts)
    stop_daemon login slurmctld
    for node in $(<"$C/etc/nodes"); do stop_daemon "$node" "slurmd-$node"; done
    cluster daemon login slurmctld "$@"
    eventually controller_started_since "$starts"
    for node in $(<"$C/etc/nodes"); do
        ! grep -q "^NodeName=$node " "$C/etc/slurm.conf" || cluster daemon "$node" slurmd -N "$node"
    done
}
