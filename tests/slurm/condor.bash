# A whole HTCondor pool on node n1 of the test cluster, with the settings that we ship.  Its jobs
# are bob's, hold the simulated GPU, and ignore SIGTERM.  Load it after hooks.

# Call it between cluster_prepare and hooks_start.  The pool starts at each boot, and is new each time.
condor_prepare() {
    cat >"$C/etc/condor_config" <<END
RELEASE_DIR = /usr
LIBEXEC = /usr/libexec/condor
LOCAL_DIR = /run/condor
LOG = /run/condor/log
SPOOL = /run/condor/spool
EXECUTE = /run/condor/execute
LOCK = /run/condor/lock
RUN = /run/condor/lock
LOCAL_CONFIG_DIR = $C/prefix/share/gpuward/htcondor
CONDOR_HOST = 127.0.0.1
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = False
ENABLE_IPV6 = False
CONDOR_DEVELOPERS_COLLECTOR = NONE
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_DAEMON = condor@* root@*
ALLOW_NEGOTIATOR = condor@* root@*
ALLOW_ADMINISTRATOR = condor@* root@*
UID_DOMAIN = n1
TRUST_UID_DOMAIN = True
BASE_CGROUP =
ENABLE_KERNEL_TUNING = False
MOUNT_UNDER_SCRATCH =
RUNBENCHMARKS = False
NUM_CPUS = 1
START = True
UPDATE_INTERVAL = 2
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
MASTER_BACKOFF_CONSTANT = 1
MASTER_BACKOFF_CEILING = 3
END
    printf '%s\n' '#!/bin/sh' 'trap "" TERM' "exec $C/prefix/bin/gpusim-load -g 0 900" >"$C/etc/backfill"
    printf '%s\n' "executable = $C/etc/backfill" 'should_transfer_files = NO' 'request_memory = 32' \
        'request_disk = 1' 'queue 20' >"$C/etc/backfill.sub"
    cat >"$C/hosts/n1/boot" <<END
#!/bin/sh
export CONDOR_CONFIG=$C/etc/condor_config
install -d -o condor /run/condor /run/condor/log /run/condor/spool /run/condor/execute /run/condor/lock
condor_master
cd $C/home/bob
until setpriv --reuid 4243 --regid 4243 --clear-groups condor_submit $C/etc/backfill.sub; do sleep 0.3; done >/dev/null 2>&1 &
END
    chmod +x "$C/hosts/n1/boot" "$C/etc/backfill"
    configure Backfill=htcondor "CondorConfig=$C/etc/condor_config"
}

on_n1() {
    cluster on n1 root env "CONDOR_CONFIG=$C/etc/condor_config" "$@"
}

backfill_runs() {
    on_n1 pgrep -u bob -x gpusim-load >/dev/null
}

# It takes HTCondor a few cycles to match a job.
await_backfill() {
    eventually backfill_runs 2>/dev/null || eventually backfill_runs
}

startd_address() {
    on_n1 head -n 1 /run/condor/log/.startd_address
}

# What the startd says of its slot.
startd_says() {
    on_n1 condor_status -direct "$(startd_address)" -af "$@"
}
