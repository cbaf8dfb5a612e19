#!/usr/bin/env bats
# The stages of the self-test that take no time.  tests/slow/selftest.bats has the others.

load ../support/common
load ../support/health
load ../support/doctor

refuses() {
    gw doctor --selftest "${@:3}"
    same "$CODE [$OUT]" "$1 []"
    contains "$ERR" "$2"
}

@test "it refuses a GPU that is in use, takes the first that is free, and says what it cannot use" {
    refuses 1 'there is no GPU to test'
    gpu_node "H100 Process=$$ On=0 Memory=100" 'H100 Unowned=2048' A100
    refuses 1 "will not use GPU 0: process $$ " --devices 0
    refuses 1 'will not use GPU 1: 2.00 GiB of its memory is in use' --devices 0000:11:00.0
    CUDA_VISIBLE_DEVICES='' refuses 1 'names none of the 3'
    refuses 1 "--devices: '7' is not the index" --devices 7
    refuses 2 'one GPU at a time' --devices 0,1
    refuses 2 "there is no stage 'cap'; they are calls,cuda," --only calls,cap
    lacks "$(<calls)" cuInit
    selftest 0 --only cuda
    expect '.gpu_pci == "0000:12:00.0" and .simulated and .passed and (.stages | map(.id)) == ["cuda"]'
    same "$(awk '$2 == "cuLaunchKernel" { print $3 }' calls | sort -u)" 2
    gw doctor --only cuda
    same "$CODE" 2
}

@test "an idle GPU that a job holds is refused too" {
    need_root
    gpu_node H100
    mkdir -p state/jobs
    printf '{"version": 1, "boot": "%s", "gpus": "0000:10:00.0"}' "$(</proc/sys/kernel/random/boot_id)" >state/jobs/12
    refuses 1 'Slurm has given it to job 12'
}

@test "each call is timed, and the text says that this is the simulator and names no machine" {
    gpu_node 'V100 Fault=nvmlDeviceGetFieldValues Delay=0.005'
    selftest 0 --only calls,health
    stage_is calls warn "'gpuward run' reads it every 20.0 ms" '.calls | map({(.name): .}) | add
        | .nvmlDeviceGetFieldValues.median_seconds >= 0.005 and .nvmlDeviceGetTemperatureV.median_seconds < 0.005
        and .nvmlDeviceGetPersistenceMode.count == 3 and .nvmlDeviceGetRemappedRows.failures == 3'
    stage_is health pass 'its verdict is ok' '.probe_seconds > 0'
    gpus 'H100 WrongResults=yes'
    gw doctor --selftest --only cuda,health
    same "$CODE" 1
    contains "$OUT" 'This driver is the simulator, so nothing below was measured on a GPU.'
    contains "$OUT" 'its verdict is fail (cuda.wrong_result:'
    contains "$OUT" 'Failed on the simulator'
    grep -q '^cuDevicePrimaryCtxRetain  *1 .*s$' stdout
    lacks "$OUT" GPU-51a
    same "$(awk 'length > 80' stdout)" ''
}

@test "the library and the watchdog hold every path, on a MIG slice too" {
    gpu_node 'A100 Slices=2 Context=400'
    selftest 0 --only layer1,layer2,layer3 --devices MIG-51a00000-0001
    expect '.is_slice'
    stage_is layer1 skip
    stage_is layer2 pass 'held 10 of 10' '(.seen_total_bytes | mib) == 2048 and (.seen_free_bytes | mib) == 1648'
    stage_is layer3 pass 'held 9 of 10' '.paths | map(select(.result != "held") | [.id, .result]) == [["managed", "uncovered"]]'
    same "$(grep -o 'nvmlDeviceSet[A-Za-z]*' calls)" ''
}

@test "a library that does not cap fails, and a path that the GPU lacks does not" {
    gpu_node 'H100 Fault=cuMemAllocAsync Code=801 Fault=cuArrayCreate_v2 Crash=yes'
    mkdir bin && cp "$BUILD/gpuward" bin/ && PATH=$WORK/bin:$PATH
    selftest 0 --only layer2
    stage_is layer2 skip libgpuward-cap.so
    cp -L "$(ldd bin/gpuward | awk '/libz\./ { print $3 }')" bin/libgpuward-cap.so
    ASAN_OPTIONS+=:verify_asan_link_order=0 selftest 1 --only layer2
    stage_is layer2 fail 'cuMemAlloc: 2.12 GiB was granted' '.paths | map({(.id): .}) | add
        | .stream.result == "not_offered" and .graph.result == "escaped" and (.array.text | test("crashed in cuArrayCreate"))'
}

@test "a crash is named by its call, and what needs CUDA is skipped without it" {
    gpu_node 'H100 Fault=nvmlDeviceGetPowerUsage Crash=yes Fault=nvmlDeviceGetFieldValues Code=3 Fault=cuModuleLoadData Code=221'
    selftest 1 --only calls,energy
    stage_is calls fail 'crashed in nvmlDeviceGetPowerUsage'
    stage_is cuda fail 'PTX compiler'
    stage_is energy skip 'it needs CUDA, which did not work'
}

@test "another vendor's GPU gets the stages that need no CUDA" {
    bare_node
    put sys/class/drm/card0/device/uevent "$(printf 'DRIVER=amdgpu\nPCI_SLOT_NAME=0000:c1:00.0')"
    put sys/class/drm/card0/device/hwmon/hwmon0/power1_input 90000000
    selftest 0 --only calls,slowdown
    expect '.simulated == false'
    stage_is calls pass 'power takes' '.calls[0] | .count == 50 and .failures == 0'
    stage_is slowdown skip "this GPU is AMD's"
}
