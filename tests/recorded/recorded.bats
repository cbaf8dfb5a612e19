#!/usr/bin/env bats
# Real machines' files, from the folder that $GPUWARD_TEST_DATA names.

load ../support/common

# Unpack the plain files below sys/ of a ttar archive into the hardware tree.
unpack() {
    awk '/^Path: / { path = $2; sub(/^fixtures\//, "", path) }
        /^Lines: / && !left {
            left = $2
            if (path !~ /^sys\//) path = ""; else system("mkdir -p \"$(dirname root/" path ")\"")
            next
        }
        left { left--; sub(/EOF$/, ""); if (path) print > ("root/" path); if (!left) close("root/" path) }' \
        "$GPUWARD_TEST_DATA/sysfs/$1"
}

@test "recorded powercap, InfiniBand and amdgpu files are understood" {
    need_data
    unpack procfs_powercap_ib_amdgpu.ttar
    measure sleep 0.3
    expect 'whole.meters | map(.name) == ["package-0 (intel-rapl:0)", "package-10 (intel-rapl:a)"]'
    expect 'whole.traffic | map(.name) == ["hfi1_0:1", "mlx4_0:1", "mlx4_0:2", "mlx5_0:1"]'
    expect "gpus[0] | .gpu_pci == \"0000:09:00.0\" and .energy.joules == null
        and .memory_total_bytes == $(<root/sys/class/drm/card0/device/mem_info_vram_total)
        and (.utilization_ratio * 100 | near($(<root/sys/class/drm/card0/device/gpu_busy_percent); 0.01))"
    expect 'warned("gpu.power")'
}

@test "a port with no counters is left out" {
    need_data
    unpack node_exporter_powercap_ib.ttar
    measure sleep 0.1
    expect 'whole.traffic | map(.name) == ["mlx4_0:1", "mlx4_0:2"]'
}

@test "a real Lustre client's statistics are read" {
    need_data
    for sample in "$GPUWARD_TEST_DATA"/lustre/*; do
        put "sys/kernel/debug/lustre/llite/${sample##*/}/stats" \
            "$(awk '/=$/ { on = /^llite.*\.stats=/; next } on' "$sample")"
    done
    measure sleep 0.1
    expect 'whole.traffic | map([.covers, .in_bytes]) == [["lustre", 0], ["lustre", 0]]'
}
