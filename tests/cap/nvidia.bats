#!/usr/bin/env bats
# libgpuward-cap.so with NVIDIA's real libcuda.so.1 and runtime, as far as they go without a GPU.

load ../support/common
load ../support/cap
load ../support/vendor

wrapped() {
    sed '/USED_CALLS/,$d' "$SOURCE/src/preload/calls.h" | grep -oP 'X\(\Kcu\w+'
}

exported() {
    nm -D --defined-only "$VENDOR/libcuda.so.1" | awk '$3 ~ /^cu[A-Z]/ { print $3 }'
}

plain_names() {
    sed -E 's/(_v[0-9]+)?(_pt[sd][sz])?$//'
}

# Of the names on stdin, those that could take memory, or that are another version of one that we
# wrap, and that are neither wrapped nor exempt.
uncovered() {
    local pattern='Alloc|Create|Load|Import|Instantiate|Upload|Retain|Reserve|Map([A-Z_]|$)|Open|Prefetch|AddNode|Restore|ExportTable|Connect|Register'
    grep -E "$pattern|^($(wrapped | plain_names | paste -sd'|'))(_|$)" | grep -vxFf <(wrapped) |
        grep -vxE "($(grep -v '^#' "$BATS_TEST_DIRNAME/exempt" | xargs | tr ' ' '|'))(_v[0-9]+)?(_pt[sd][sz])?" | xargs
}

@test "G18: each export that could take memory is wrapped, or exempt for a reason" {
    need_vendors libcuda.so.1
    holds "$(exported | wc -l) > 600"
    same "$(exported | uncovered)" ''
    same "$({ exported && printf '%s\n' cuMemAllocNew cuMemFree_v3; } | uncovered)" 'cuMemAllocNew cuMemFree_v3'
}

@test "the real driver has each function that we declare, and each that we exempt" {
    need_vendors libcuda.so.1
    same "$(grep -oP '^CUresult \K\w+' "$SOURCE/src/gpu/nvidia/cuda_memory_api.h" | grep -vxFf <(exported) | xargs)" ''
    same "$(grep -v '^#' "$BATS_TEST_DIRNAME/exempt" | xargs -n1 | grep -vxFf <(exported) | xargs)" ''
}

# runtime_gets_wrappers static|shared
runtime_gets_wrappers() {
    local nvcc folder
    nvcc=$(command -v nvcc || echo "$VENDOR/nvcc/bin/nvcc")
    [[ -x $nvcc ]] || skip 'nvcc is not installed; scripts/test --all does that'
    use_real libcuda.so.1
    folder=$(dirname "$(find -L "${nvcc%/bin/*}/" -name 'libcudart.so.1?' -print -quit)")
    cp -L "$folder"/libcudart.so.1? driver/
    cp "$LIBRARY" bin/
    ln -s "$(cd driver && echo libcudart.so.1?)" driver/libcudart.so
    "$nvcc" --cudart "$1" -Ldriver -o runtime "$BATS_TEST_DIRNAME/runtime.cu" -ldl
    mkdir -m 777 out

    gw run -q -o out/bare env "LD_LIBRARY_PATH=$WORK/driver" ./runtime
    same "$CODE $(cut -d' ' -f2 stdout | sort -u)" '0 libcuda.so.1'
    cut -d' ' -f1 stdout | sort -u >asked
    same "$(wc -l <asked)" 9

    gw run -q -o out/capped --gpu-mem 1G env "LD_LIBRARY_PATH=$WORK/driver" ./runtime
    same "$CODE $(cut -d' ' -f2 stdout | sort -u)" '0 libgpuward-cap.so'
    cut -d' ' -f1 stdout | sort -u | diff - asked
}

@test "CUDA's static runtime receives our wrappers" { runtime_gets_wrappers static; }
@test "CUDA's shared runtime receives our wrappers" { runtime_gets_wrappers shared; }
