#!/usr/bin/env bats

load ../support/common

@test "the tests of ./inside pass under a kernel with cgroup v2" {
    need_root
    [[ $(uname -m) == x86_64 ]] && command -v apt-get >/dev/null || skip 'host: needs Debian on x86-64'
    need_tool qemu-system-x86_64
    cd "$SOURCE"
    tests/guest/vm build/guest env "GPUWARD_BUILD=${GPUWARD_GUEST_BUILD:-$SOURCE/build/release}" bats --tap tests/guest/inside >"$WORK/tap" 3>&- ||
        fail "$(<"$WORK/tap")"
    lacks "$(<"$WORK/tap")" '# skip'
}
