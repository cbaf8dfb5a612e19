# Shared by every bats file.  Each test gets an empty folder, with an empty hardware tree and the
# simulated driver with no GPUs, so it does not depend on the machine's own hardware.

SOURCE=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
BUILD=${GPUWARD_BUILD:-$SOURCE/build/test}
PATH=$BUILD:$BUILD/sim:$BUILD/tests:$PATH

setup() {
    umask 022
    WORK=$(mktemp -d "${WORK_IN:-/tmp}"/gpuward-test-XXXXXX)
    chmod 755 "$WORK"
    cd "$WORK" || return
    mkdir root
    mkdir -m 777 sanitizer
    use_driver driver
    : >scenario
    printf 'DriverDir=driver\nSysRoot=root\n' >gpuward.conf
    unset "${!SLURM@}" CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER ROCR_VISIBLE_DEVICES \
        HIP_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK GPUWARD_MARKS NO_COLOR
    unset XDG_STATE_HOME
    export HOME=$WORK/home LC_ALL=C SLURM_CONF=$WORK/slurm.conf GPUWARD_SIM=$WORK/scenario

    # Helpers have no stderr, so a sanitizer's report would be lost.
    export ASAN_OPTIONS=log_path=$WORK/sanitizer/asan:disable_coredump=0
    export UBSAN_OPTIONS=log_path=$WORK/sanitizer/ubsan:print_stacktrace=1
    STARTED=()
    CGROUPS=()
}

teardown() {
    local pid group reports
    ! declare -F before_teardown >/dev/null || before_teardown
    for pid in "${STARTED[@]}"; do
        kill -KILL -- "-$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    [[ ! -S $WORK/tmux ]] || tmux -S "$WORK/tmux" kill-server || true
    for group in "${CGROUPS[@]}"; do
        eventually rmdir "$group"
    done
    # LeakSanitizer writes this line, and no finding, if SIGKILL ends a process during its last check.
    reports=$(grep -hsv '^==[0-9]*==Unable to get registers from thread' "$WORK"/sanitizer/* || true)
    cd / && rm -rf "$WORK"
    [[ -z $reports ]] || fail "$reports"
}

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

# A copy, because root refuses a library in a folder that another user owns.
use_driver() {
    rm -rf "$WORK/driver"
    mkdir "$WORK/driver"
    cp -L "$BUILD/sim/$1"/*.so.1 "$WORK/driver/"
}

# Each argument is a line.
scenario() {
    printf '%s\n' "$@" >"$WORK/scenario"
}

# put PATH VALUE: a file of the hardware tree.
put() {
    mkdir -p "$(dirname "$WORK/root/$1")"
    printf '%s\n' "$2" >"$WORK/root/$1"
}

# One socket of that tree, with 64 GiB, as hwloc reads it.
eight_cpus() {
    local cpu
    for cpu in {0..7}; do
        put "sys/devices/system/cpu/cpu$cpu/topology/core_cpus" "$(printf %x $((1 << cpu)))"
        put "sys/devices/system/cpu/cpu$cpu/topology/package_cpus" ff
    done
    put sys/devices/system/cpu/online 0-7
    put sys/devices/system/node/node1/cpumap ff
    put sys/devices/system/node/node1/meminfo 'Node 1 MemTotal: 67108864 kB'
}

# Run gpuward with stdout in $OUT, stderr in $ERR, and the exit status in $CODE.
# shellcheck disable=SC2034
gw() {
    CODE=0
    "${WRAPPER[@]}" gpuward "$@" >"$WORK/stdout" 2>"$WORK/stderr" 3>&- || CODE=$?
    OUT=$(<"$WORK/stdout")
    ERR=$(<"$WORK/stderr")
}

# From now on gw() runs through this command.
wrap_in() {
    WRAPPER=("$@")
}

# `gpuward run`, which must succeed, into a new recording; then load its report.
measure() {
    rm -rf "$WORK/rec"
    gw run -o "$WORK/rec" "$@"
    [[ $CODE == 0 ]] || fail "exit status $CODE" "$ERR"
    load_report "$WORK/rec"
}

load_report() {
    gpuward report --json "$1" >"$WORK/report.json"
}

# expect CONDITION [FILE]: a jq condition on the last report.
expect() {
    local file=${2:-$WORK/report.json}
    [[ -s $file ]] || fail "$file is empty, so jq would find nothing false"
    jq -e '
        def near($want; $within): type == "number" and (. - $want | fabs) <= $within;
        def warned($id): any(.warnings[]; .id == $id and .level == "warning");
        def noted($id): any(.warnings[]; .id == $id);
        def quiet: all(.warnings[]; .level == "info");
        def gpus: .nodes[0].gpus;
        def task: .nodes[0].tasks[0];
        def whole: .nodes[0].whole_node;
        def watts: .gpu_energy.joules / .wall_seconds;
        def covers($joules): .low_joules <= $joules and $joules <= .high_joules;
        def mib: . / 1048576;
        '"$1" "$file" >/dev/null || fail "not true: $1" "$(jq -c . "$file" | head -c 6000)"
}

# expect_rows KIND CONDITION: the same on the array of the last recording's rows of one kind.
expect_rows() {
    dump-recording "$WORK/rec" | jq -s "map(select(.row == \"$1\"))" >"$WORK/rows.json"
    expect "$2" "$WORK/rows.json"
}

same() {
    [[ $1 == "$2" ]] || fail "got:  $1" "want: $2"
}

# Line breaks and runs of blanks count as one space, since text is wrapped.
contains() {
    [[ $(tr -s ' \n' ' ' <<<"$1") == *"$2"* ]] || fail "'$2' is not in:" "$1"
}

lacks() {
    [[ $(tr -s ' \n' ' ' <<<"$1") != *"$2"* ]] || fail "'$2' should not be in:" "$1"
}

# An awk condition on numbers.
holds() {
    awk "BEGIN { exit !($1) }" || fail "not true: $1"
}

# Try a command again and again, for at least $WAIT seconds or else 15.
eventually() {
    local tries
    for ((tries = 20 * ${WAIT:-15}; tries > 0; tries--)); do
        "$@" 2>/dev/null && return
        sleep 0.05
    done
    fail "never became true: $*"
}

# Wait for $PID, and put its exit status in $CODE.
await_end() {
    eventually is_gone "$PID"
    CODE=0
    wait "$PID" || CODE=$?
}

# teardown() ends this process group.
end_later() {
    STARTED+=("$1")
}

# Start a command in a session of its own, with its pid in $PID.
start() {
    setsid "$@" 3>&- &
    PID=$!
    end_later "$PID"
}

# The pids of the children of $PID whose names match.
children() {
    pgrep -P "$PID" -x "$1"
}

state_is() {
    [[ $(ps -o state= -p "$1") == "$2" ]]
}

is_gone() {
    [[ $(ps -o state= -p "$1") != [A-Y]* ]]
}

need_replaceable_malloc() {
    ! nm -D --defined-only "$BUILD/gpuward" | grep -qw malloc ||
        skip 'host: this compiler links the sanitizer in, so no library can replace malloc()'
}

# LeakSanitizer opens files as a process exits, and hangs or fails if it may not.
no_leak_check() {
    ASAN_OPTIONS+=:detect_leaks=0
}

# CI fails on any skip but "host: ...", which no install could cure.
need_tool() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

need_data() {
    [[ -d ${GPUWARD_TEST_DATA:-} ]] || skip 'GPUWARD_TEST_DATA is not set'
}

need_root() {
    ((EUID == 0)) || skip "host: needs root"
}

# From now on gw() runs as a user without privileges, in a folder of that user's.
drop_root() {
    mkdir home
    cd home || return
    ((EUID == 0)) || return 0
    chown 65534 .
    mkdir "$WORK/bin"
    cp "$BUILD/gpuward" "$BUILD/tests/workload" "$WORK/bin/"
    PATH=$WORK/bin:$PATH
    wrap_in setpriv --reuid=65534 --regid=65534 --clear-groups
}

# From now on gw() runs in a new cgroup v1 of this controller, below ours.  Its folder is $CGROUP.
new_cgroup() {
    need_root
    CGROUP=/sys/fs/cgroup/$1$(awk -F: -v name="$1" '$2 == name { print $3 }' /proc/self/cgroup)
    [[ -w $CGROUP/tasks ]] || skip "host: needs a writable cgroup v1 $1 controller"
    CGROUP=$CGROUP/${WORK##*/}
    mkdir "$CGROUP"
    CGROUPS+=("$CGROUP")
    wrap_in sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$CGROUP"
}

# SIGKILL for $PID and all its children, with no time for any to react to another's death.
kill_everything() {
    local pids marks
    mapfile -t pids < <(children '.*')
    marks=$(readlink /proc/"$PID"/fd/* | grep gpuward-marks)
    kill -STOP "$PID" "${pids[@]}"
    kill -KILL "$PID" "${pids[@]}"
    wait "$PID" || true
    rm -f "$marks"
}
