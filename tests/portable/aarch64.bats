#!/usr/bin/env bats
# A cross-build for aarch64, under qemu-user.

load ../support/common
load ../support/cap
load ../support/vendor
load portable

@test "on aarch64 the unit tests pass, a stored recording reads the same, and the cap holds" {
    [[ $(uname -m) == x86_64 ]] || skip 'host: needs x86-64'
    need_tool aarch64-linux-gnu-gcc
    need_tool qemu-aarch64
    root=$VENDOR/arm64
    [[ -e $root/fetched ]] || skip 'the libraries for arm64 are not unpacked; scripts/test --all does that'
    build_with -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
        "-DCMAKE_FIND_ROOT_PATH=$root" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY}=ONLY
    arm=(qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=$root/lib/aarch64-linux-gnu:$root/usr/lib/aarch64-linux-gnu")
    unit_tests_pass "${arm[@]}"

    # It was recorded on x86-64.
    same "$("${arm[@]}" other/gpuward report "$SOURCE/tests/data/v1")" "$(gpuward report "$SOURCE/tests/data/v1")"

    library=$WORK/other/libgpuward-cap.so null=$WORK/other/tests/null
    same "$(readelf -VW "$library" | sed -n '/Version needs/,$p' | grep -oE 'GLIBC_\S+' | sort -u)" GLIBC_2.17
    arm=(env "$(cap_variable)" "${arm[@]}" -E)
    every_way_is_capped "$null" "${arm[@]}" "LD_PRELOAD=$library" other/tests/cap-ways
    same "$("${arm[@]}" "LD_PRELOAD=$null/libplugin1.so:$null/libplugin2.so:$library" \
        other/tests/cap-ways chain "$null/libplugin2.so")" 'own 2, next 2'
    soak threads 5000 "${arm[@]}" "LD_PRELOAD=$library" other/tests/cap-soak
}
