#!/usr/bin/env bats
# Snapshots of real machines' files.

load ../support/common
load ../support/doctor

# shellcheck source=/dev/null
source <(sed -n '/^unpack() {/,/^}/p' "$BATS_TEST_DIRNAME/recorded.bats")

@test "recorded powercap, InfiniBand and amdgpu files replay, without their ids" {
    need_data
    unpack procfs_powercap_ib_amdgpu.ttar
    snapshot root
    replays root
    contains "$(<original)" 'hfi1_0:1, mlx4_0:1'
    contains "$(<original)" 0000:09:00.0
    reveals_none "$(<root/sys/class/drm/card0/device/unique_id)" "$(<root/sys/class/infiniband/mlx5_0/node_guid)"
}

@test "this machine replays, without its name or addresses" {
    local addresses
    mapfile -t addresses < <(cat /sys/class/net/*/address 2>/dev/null | grep '[1-9a-f]')
    snapshot /
    reveals_none "${addresses[@]}"
    [[ $HOSTNAME == localhost ]] || same "$(grep -rwiF -- "$HOSTNAME" gpuward-snapshot)" ''

    # Counters that move, and interfaces whose names a snapshot replaces, are no part of a replay.
    for tree in / gpuward-snapshot; do
        gw doctor --json --sysroot $tree
        jq -c '.sources[] | select(.id | startswith("node.")) | [.id, .status]' <<<"$OUT" >"answers${tree//\//}"
        gw check --json --sysroot $tree
        jq -c '[.verdict, (.findings[] | [.id, .gpu_pci])]' <<<"$OUT" >>"answers${tree//\//}"
        gw plan --node here --gpus 1 --cpus-per-gpu 1 --mem-per-gpu 100M --slurm-version 24.11 --sysroot $tree
        echo "$OUT" >>"answers${tree//\//}"
    done
    diff answers answersgpuward-snapshot
    [[ ! -x $BUILD/gpuward-topology ]] || contains "$(<answers)" 'NodeName=here'
}
