#!/usr/bin/env bats
# The product and the simulator share our declarations, so only NVIDIA's headers can check them.

load ../support/common

compare() {
    [[ -r ${GPUWARD_NVIDIA_INCLUDE:-}/$2 ]] || skip "NVIDIA's $2 is not installed"
    "$BATS_TEST_DIRNAME/compare" "$1" "$GPUWARD_NVIDIA_INCLUDE/$2"
}

@test "our NVML declarations are NVIDIA's, and none is left unchecked" {
    api=$SOURCE/src/gpu/nvml_api.h
    compare "$api" nvml.h >result
    contains "$(<result)" "and $(grep -c '^nvmlReturn_t' "$api") prototypes agree"
}

@test "our CUDA declarations are NVIDIA's, and none is left unchecked" {
    api=$SOURCE/src/gpu/cuda_api.h
    compare "$api" cuda.h >result
    contains "$(<result)" "and $(grep -c '^CUresult' "$api") prototypes agree"
}

@test "the comparison notices each kind of mistake" {
    compare "$SOURCE/src/gpu/nvml_api.h" nvml.h
    while read -r mistake; do
        sed "$mistake" "$SOURCE/src/gpu/nvml_api.h" >wrong.h
        if compare wrong.h nvml.h; then
            fail "not noticed: $mistake"
        fi
    done <<'END'
s/LOST = 15/LOST = 14/
s/INSTANT 186/INSTANT 185/
s/2U << 24/1U << 24/
s/busId\[32\]/busId[16]/
s/long long timestamp/double timestamp/
/long long reserved/d
s/unsigned long long \*mj/unsigned int *mj/
s/nvmlInit_v2/nvmlInit_v3/
END
}
