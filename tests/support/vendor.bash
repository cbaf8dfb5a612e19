# For tests of other people's programs, which scripts/test --all installs.  Load it after common.

VENDOR=${GPUWARD_VENDOR:-$SOURCE/build/vendor}

need_vendors() {
    [[ -e $VENDOR/$1 ]] || skip "NVIDIA's $1 is not installed; scripts/test --all does that"
}

# As root the real libraries make device files, and libcuda looks for MPS's socket.  So they run as
# nobody, with no network, and with empty /dev and /tmp folders but for ours.
use_real() {
    need_vendors "$1"
    need_root
    unshare --mount --net true 2>/dev/null || skip 'host: needs namespaces'
    cp "$VENDOR/$1" driver/
    install -m 666 /dev/null calls
    mkdir bin && cp "$BUILD/gpuward" bin/
    PATH=$WORK/bin:$PATH
    export CUDA_MPS_PIPE_DIRECTORY=$WORK/mps
    # shellcheck disable=SC2016
    wrap_in unshare --mount --net sh -ec '
        mount -n -t tmpfs tmpfs /dev && mknod -m 666 /dev/null c 1 3
        mount -n -t tmpfs tmpfs /tmp && mkdir "$0" && mount -n --no-canonicalize --bind . "$0"
        exec setpriv --reuid=65534 --regid=65534 --clear-groups --no-new-privs "$@"' "$WORK"
}
