#!/usr/bin/env bats
# RHEL 8's compiler and C library, as conda-forge builds them.

load ../support/common
load ../support/health
load ../support/vendor
load ../install/install
load portable

@test "GCC 8.5 builds every part against glibc 2.28, where the unit tests and the main job pass" {
    [[ $(uname -m) == x86_64 ]] || skip 'host: needs x86-64'
    tools=$VENDOR/gcc-8.5 glibc=$VENDOR/gcc-8.5/x86_64-conda-linux-gnu/sysroot/lib64
    [[ -e $tools/fetched ]] || skip 'GCC 8.5 is not installed; scripts/test --all does that'
    mkdir slurm && ln -s /usr/include/slurm slurm/ # and none of this machine's other headers

    # The programs name the old loader, so that they also run on the old glibc.
    libraries=-Wl,--disable-new-dtags,-rpath,$glibc:$tools/lib
    build_with "-DCMAKE_C_COMPILER=$tools/bin/x86_64-conda-linux-gnu-gcc" "-DCMAKE_PREFIX_PATH=$tools" \
        "-DSLURM_INCLUDE_DIR=$WORK/slurm" "-DCMAKE_EXE_LINKER_FLAGS=$libraries,--dynamic-linker=$glibc/ld-2.28.so"
    contains "$(<log)" 'The C compiler identification is GNU 8.5.0'
    contains "$(LD_TRACE_LOADED_OBJECTS=1 other/gpuward)" "libc.so.6 => $glibc/"
    unit_tests_pass

    cmake --install other --prefix prefix >/dev/null
    (cd prefix && ls "${PROGRAMS[@]}")
    need_root
    "${AS_NOBODY[@]}" test -x "$glibc/ld-2.28.so" || skip 'host: only root can reach the build folder'
    main_job_of "$WORK/prefix" "$WORK/other"
}
