# For tests of an installed gpuward.  Load it after common and health.

CLEAN_ROOT=${GPUWARD_DEBIAN_CLEAN:-$SOURCE/build/debian-clean}
AS_NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)
VERSION=$(sed -n 's/^project(gpuward VERSION \([0-9.]*\).*/\1/p' "$SOURCE/CMakeLists.txt")
export VERSION

# Where a package's files go, one a line, with no folders.
PROGRAMS=(bin/gpuward lib/gpuward/{libgpuward-cap,spank_gpuward}.so libexec/gpuward/gpuward-{hdf5,top,topology})
export PROGRAMS

# Run `scripts/package KIND` once for this file's tests.  The results are in $PACKAGES.
make_packages() {
    PACKAGES=$BATS_FILE_TMPDIR/packages
    [[ -e $PACKAGES/made ]] || { "$SOURCE/scripts/package" "$1" -o "$PACKAGES" && touch "$PACKAGES/made"; }
}

# $ROOT becomes a minimal Debian that has never seen gpuward or a compiler.
use_clean_root() {
    need_root
    [[ -e $CLEAN_ROOT/usr/sbin/policy-rc.d ]] || skip 'no clean Debian root; scripts/test --all makes one'
    ROOT=$(mktemp -d "$CLEAN_ROOT-XXXXXX") # /tmp may not allow device files
    cp -a "$CLEAN_ROOT/." "$ROOT"
}

before_teardown() {
    [[ -z ${ROOT:-} ]] || rm -rf --one-file-system "$ROOT"
}

in_root() {
    "$SOURCE/tests/install/debian-root" enter "$ROOT" env -C "${IN_FOLDER:-/}" "$@" 3>&- </dev/null
}

# stage_main_job FOLDER BUILD: a user's folder with main-job, and the simulator of that build.
stage_main_job() {
    [[ -e $2/sim/gpusim-load ]] || skip "there is no $2; scripts/test --all builds it"
    gpu_node 'T4 Recovery=1'
    configure OnFailure=report
    mkdir -p "$1/driver"
    cp -r "$WORK"/{root,gpuward.conf} "$2"/sim/gpusim-{load,alloc} "$SOURCE/tests/install/main-job" "$1/"
    cp -L "$2"/sim/driver/*.so.1 "$1/driver/"
    echo 'Gpu=T4 Recovery=1' >"$1/scenario"
    chown -R 65534 "$1"
}

judge_main_job() {
    same "$(<"$1/uid")" 65534
    contains "$(<"$1/summary")" 'GPU energy'
    expect '.complete and gpus[0].model == "Simulated T4" and .gpu_energy.joules > 20' "$1/report.json"
    same "$(xargs <"$1/allocations")" '600M: ok 600M: out of memory'
    contains "$(h5dump -n "$1/job.h5")" GPUs/0
    contains "$(<"$1/planned")" 'CoresPerSocket=8'
    contains "$(<"$1/prolog")" 'it needs a reset'
    lacks "$(<"$1/prolog")" 'exit '
}

# main_job_of PREFIX BUILD [HIDDEN_FOLDER]: on this machine, with no network and no syslog.
main_job_of() {
    need_root
    unshare --mount --net true 2>/dev/null || skip 'host: needs namespaces'
    stage_main_job "$WORK/job" "$2"
    env -i -C "$WORK/job" PATH=/usr/bin:/bin unshare --mount --net sh -ec '
        [ ! -e /dev/log ] || mount -n --bind /dev/null /dev/log
        [ -z "$0" ] || mount -n -t tmpfs tmpfs "$0"
        exec "$@"' "${3:-}" "${AS_NOBODY[@]}" env "PATH=$1/bin:/usr/bin:/bin" ./main-job 3>&-
    judge_main_job "$WORK/job"
}

# The releases of glibc that a program or library asks for, oldest first.
glibc_needs() {
    readelf -VW "$1" | sed -n '/Version needs/,$p' | grep -oE 'GLIBC_[0-9.]+' | sort -uV
}

# A distribution's flags must not tie the preloaded library to its own glibc.
cap_library_is_portable() {
    same "$({ glibc_needs "$1" && echo GLIBC_2.17; } | sort -V | tail -n 1)" GLIBC_2.17
    lacks "$(nm -D --undefined-only "$1" | grep -v __stack_chk)" _chk
}
