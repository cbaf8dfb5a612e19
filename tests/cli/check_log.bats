#!/usr/bin/env bats
# `gpuward check`: the kernel's log since boot, and AMD's GPUs.
# shellcheck disable=SC2153 # gw() sets CODE

load ../support/common
load ../support/health

@test "a program's own Xids fail nothing, however many there are" {
    gpu_node H100
    for code in 8 13 31 43 45 68 69 93 137; do xid 10 $code; done
    seq 100 5000 | sed 's/.*/4,&,1,-;NVRM: Xid (PCI:0000:10:00): 45, Ch 00000001/' >>root/dev/kmsg
    check_finds ''
    configure Verdict=xid.31:warn
    check_finds xid.31:warn
}

@test "an Xid counts against its own GPU, by its code and what its line says" {
    while IFS='|' read -r code detail findings; do
        gpu_node H100 H100
        xid 11 "${code// /}" "$detail"
        check_finds "${findings// /}"
        expect '.gpus[0].verdict == "ok" and .findings[0].gpu_pci == "0000:11:00.0"'
    done <<'END'
48  |An uncorrectable double bit error                 | xid.48:fail
63  |Row Remapper: New row marked for remapping        | xid.63:warn
74  |NVLink: fatal error detected on link 1            | xid.74:fail
79  |GPU has fallen off the bus.                       | xid.79:fail
94  |Contained: SM (0x1). RST: No, D-RST: No           | xid.94:warn
94  |Contained: SM (0x1). RST: Yes, D-RST: No          | xid.94:fail
109 |errorString CTX SWITCH TIMEOUT                    | xid.109:warn
145 |RLW_RXPIPE Nonfatal XC0 i0 Link 13                | xid.145:warn
149 |NETIR Fatal XC0 i0 Link -1                        | xid.149:fail
999 |who knows                                         | xid.999:warn
END
}

@test "a hardware Xid outlives the kernel's ring, but not a reboot" {
    gpu_node H100
    xid 10 95
    check_finds xid.95:fail
    : >root/dev/kmsg
    check_finds xid.95:fail
    sed -i 's/"boot": "[^"]*"/"boot": "an earlier one"/' state/health*/history
    check_finds ''
}

@test "an Xid stops counting when the recovery action goes from needed to none, and not before" {
    gpu_node H100 H100
    xid 10 119 && xid 11 119
    check_finds 'xid.119:fail xid.119:fail'
    gpus 'H100 Recovery=1' H100
    check_finds 'gpu.reset_needed:fail xid.119:fail xid.119:fail'
    gpus H100 H100
    check_finds xid.119:fail
    expect '.findings[0].gpu_pci == "0000:11:00.0"'
    xid 10 119
    check_finds 'xid.119:fail xid.119:fail'
}

@test "the log can show that a recovery was needed, and that it no longer is" {
    needed='GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)'
    gpu_node H100
    xid 10 48 && xid 10 154 "$needed"
    check_finds ''

    # A driver that cannot be asked has only its log.
    gpu_node 'H100 Fault=nvmlDeviceGetFieldValues Code=3'
    xid 10 48 && xid 10 154 "$needed"
    check_finds 'xid.154:fail xid.48:fail'
    xid 10 154 'GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)'
    check_finds ''
}

@test "an administrator clears one GPU's past or all, and a user cannot" {
    gpu_node H100 'V100 Uncorrected=1'
    own_node
    xid 10 79 && xid 11 48
    check_finds '' --clear --devices 1
    check_finds xid.79:fail
    logged 'past errors of 1 were cleared'
    check_finds '' --clear
    check_finds ''
    gpus H100 'V100 Uncorrected=2'
    check_finds ecc.uncontained:fail
    drop_root
    gw check --clear && same "$CODE" 3
    contains "$ERR" 'only root can clear past errors'
}

@test "a user who may not read the log still sees what root has saved" {
    need_root
    gpu_node H100
    xid 10 79
    check_finds xid.79:fail
    chmod 600 root/dev/kmsg
    drop_root
    check_finds 'log.unreadable:ok xid.79:fail'
}

@test "a StateDir that is damaged or unsafe costs only the memory" {
    need_root
    gpu_node H100
    xid 10 79
    check_finds xid.79:fail
    for file in state/health*/*; do echo garbage >"$file"; done
    check_finds xid.79:fail
    chmod 777 state
    check_finds 'state.unusable:ok xid.79:fail'
}

@test "a full StateDir changes no verdict" {
    gpu_node H100
    own_node
    mkdir state
    on_node mount -t tmpfs -o size=4k,mode=755 tmpfs state
    on_node sh -c 'head -c 4096 root/../driver/libcuda.so.1 >state/filler'
    xid 10 79
    check_finds 'state.unusable:ok xid.79:fail'
    expect '.gpus[0].cuda == "works"'
}

@test "what a recorded tree showed is not held against another" {
    gpu_node H100
    cp -r root recorded
    xid 10 79
    check_finds xid.79:fail
    check_finds '' --sysroot recorded
}

@test "an NVSwitch's error goes by what its line says" {
    gpu_node H100
    kernel_says 'nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress non-posted PRIV error (First)'
    check_finds sxid.12028:warn
    kernel_says 'nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up' \
        'nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Data {0x10000000}'
    check_finds 'sxid.12028:warn sxid.20034:fail'
}

@test "old lines that the present contradicts, or that a user can cause, fail nothing" {
    gpu_node H100
    kernel_says 'NVRM: API mismatch: the client has the version 570.153.02, but' \
        'NVRM: GPU 0000:10:00.0: RmInitAdapter failed! (0x24:0x72:1417)' \
        'NVRM: The NVIDIA probe routine failed for 1 device(s).' \
        'NVRM: Xid (PCI:0000:10:00): 31, pid=1, name=): 79, GPU has, Ch 00000008' \
        'NVRM: nv[12]: segfault at 0 ip 0 sp 0 error 4 in Reset required [NV_ERR_RESET_REQUIRED][400+1]' \
        'x[12]: segfault at 0 ip 0 sp 0 error 4 in a\x0aNVRM: Xid (PCI:0000:10:00): 79, b[400+1]'
    echo '12,99,1,-;NVRM: Xid (PCI:0000:10:00): 79, written to /dev/kmsg by a program' >>root/dev/kmsg
    check_finds 'gpu.init_failed:warn log.mismatch:warn'
}

# One Instinct behind its own two bridges, in a slot of 16 lanes.  Its files are in $CARD.
amd_node() {
    local slot=sys/devices/pci0000:00/0000:00:01.1 device
    bare_node
    device=$slot/0000:01:00.0/0000:02:00.0/0000:03:00.0
    CARD=$device
    put $slot/vendor 0x1022 && put $slot/max_link_width 16
    for bridge in $slot/0000:01:00.0 $slot/0000:01:00.0/0000:02:00.0 $device; do
        put "$bridge/vendor" 0x1002 && put "$bridge/current_link_width" 16 && put "$bridge/max_link_width" 16
    done
    put $device/uevent "$(printf 'DRIVER=amdgpu\nPCI_ID=1002:74A1\nPCI_SLOT_NAME=0000:03:00.0')"
    put $device/mem_info_vram_total 206141652992 && put $device/mem_info_vram_used 297795584
    put $device/ras/umc_err_count "$(printf 'ue: 0\nce: 12\nde: 0')"
    put $device/ras/gpu_vram_bad_pages '0x00000001 : 0x00001000 : R'
    put sys/class/kfd/kfd/topology/nodes/1/gpu_id 4321
    put sys/class/kfd/kfd/topology/nodes/1/properties "$(printf 'location_id 768\ndomain 0\ndrm_render_minor 128')"
    mkdir -p root/$device/drm/renderD128 root/sys/class/drm/card1
    ln -s "$WORK/root/$device" root/sys/class/drm/card1/device
}

@test "AMD: errors, bad pages, memory and the link of its outer bridge" {
    while IFS='|' read -r file text findings; do
        amd_node
        configure CheckTimeout=1s
        put "$CARD/${file// /}" "$text"
        check_finds "${findings// /}"
        expect '[.gpus[] | .device, .cuda] == ["/dev/dri/renderD128", "not_applicable"]'
    done <<'END'
ras/umc_err_count           |ce: 40                         |
ras/umc_err_count           |ue: 1                          | ecc.uncontained:fail
ras/gfx_err_count           |ue: 2                          | ecc.uncontained:fail
ras/umc_err_count           |de: 1                          | ecc.uncorrected:warn
ras/gpu_vram_bad_pages      |0x00000002 : 0x00001000 : P    | retire.queued:warn
ras/gpu_vram_bad_pages      |0x00000002 : 0x00001000 : F    | retire.failed:fail
mem_info_vram_used          |90000000000                    | memory.occupied:fail
current_link_width          |8                              |
../../current_link_width    |8                              | pcie.narrow:warn
END
    same "$(calls '')" 0
}

@test "AMD: a reset fails until it has succeeded, and a ring that timed out only warns" {
    amd_node
    configure CheckTimeout=1s
    kernel_says 'amdgpu 0000:03:00.0: amdgpu: ring gfx_0.0.0 timeout, signaled seq=1, emitted seq=2' \
        'amdgpu 0000:03:00.0: amdgpu: GPU reset begin!'
    check_finds 'amd.reset_unfinished:fail amd.ring_timeout:warn'
    kernel_says 'amdgpu 0000:03:00.0: amdgpu: GPU reset(2) succeeded!'
    check_finds amd.ring_timeout:warn
    kernel_says 'amdgpu 0000:03:00.0: {1}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!'
    check_finds 'amd.ring_timeout:warn amd.uncorrected:fail'
}

@test "AMD: a reset whose resume fails has not succeeded, and a later reset ends that" {
    amd_node
    configure CheckTimeout=1s
    says='amdgpu 0000:03:00.0: amdgpu:'
    kernel_says "$says GPU reset begin!" "$says GPU reset succeeded, trying to resume"
    check_finds amd.reset_unfinished:fail
    kernel_says "$says PSP resume failed" "$says GPU reset end with ret = -62"
    check_finds 'amd.reset_failed:fail amd.resume_failed:fail'
    kernel_says "$says GPU reset begin!" "$says GPU reset(2) succeeded!"
    check_finds ''
}

@test "AMD: a program's fault counts for nothing, and a scheduler that hangs warns until a reset" {
    amd_node
    says='amdgpu 0000:03:00.0: amdgpu:'
    kernel_says "$says [gfxhub] page fault (src_id:0 ring:24 vmid:9 pasid:32771)" \
        "$says  for process fatal error pid 4100 thread solver pid 4100)" "$says \\x09 WALKER_ERROR: 0x0" \
        '[drm:amdgpu_cs_ioctl [amdgpu]] *ERROR* Not enough memory for command submission!'
    sed -i 's/^4,/3,/' root/dev/kmsg
    check_finds ''
    kernel_says '[drm:mes_v11_0_submit_pkt_and_poll_completion.constprop.0 [amdgpu]] *ERROR* MES failed to response msg=2'
    check_finds amd.scheduler_hang:warn
    kernel_says "$says GPU reset(1) succeeded!"
    check_finds ''
}

@test "AMD: a count of errors that was cleared does not come back when the driver repeats it" {
    need_root
    amd_node
    put "$CARD/ras/umc_err_count" 'ue: 2'
    total='amdgpu 0000:03:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block'
    kernel_says "$total"
    check_finds 'amd.uncorrected:fail ecc.uncontained:fail'
    check_finds '' --clear
    kernel_says "$total"
    check_finds ''
    kernel_says "${total/ 2 / 3 }"
    check_finds amd.uncorrected:fail
}

@test "an error that is not known is counted, quoted and remembered, and only warns" {
    gpu_node H100 H100
    kernel_says 'NVRM: GPU 0000:11:00.0: the widget failed' $'NVRM: GPU 0000:11:00.0: the \033[2Jgadget failed' \
        'NVRM: GPU 0000:10:00.0: all is well' 'mlx5_core 0000:20:00.0: the widget failed' \
        'NVRM: nvCheckOkFailedNoLog: Check failed: Out of memory [NV_ERR_NO_MEMORY] (0x00000051) returned from x'
    check_finds log.unknown:warn
    : >root/dev/kmsg
    check_finds log.unknown:warn
    expect '[.gpus[].verdict] == ["ok", "warn"]'
    contains "$(jq -r '.findings[0].text' report.json)" '2 times): NVRM: GPU 0000:11:00.0: the \x1b[2Jgadget failed'

    gpu_node H100
    kernel_says 'NVRM: nvAssertFailedNoLog: Assertion failed: 0 @ mapping_cpu.c:127'
    check_finds log.assertion:ok
    echo '3,50,1,-;nvidia 0000:10:00.0: only its level shows trouble' >>root/dev/kmsg
    check_finds 'log.assertion:ok log.unknown:warn'
}

@test "a fatal error of unified memory fails the node, though it names no GPU" {
    gpu_node H100
    kernel_says 'NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.'
    check_finds uvm.fatal:fail
}

@test "a PCIe error counts against the GPUs that had it or lie below it, and no others" {
    gpu_node H100 H100
    for place in 0000:0e:01.0/0000:10:00.0 0000:0e:02.0/0000:11:00.0; do
        folder=devices/pci0000:00/0000:00:01.0/$place
        mkdir -p "root/sys/${folder%/*}"
        mv "root/sys/bus/pci/devices/${place#*/}" "root/sys/$folder"
        ln -s "../../../$folder" root/sys/bus/pci/devices/
    done
    kernel_says 'pcieport 0000:00:01.0: AER: Uncorrected (Fatal) error received: 0000:12:00.0' \
        'mlx5_core 0000:12:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Inaccessible, (Unregistered Agent ID)' \
        'pcieport 0000:00:01.0: AER: device recovery failed' 'pcieport 0000:0e:03.0: pciehp: Slot(3): Link Down' \
        'pcieport 0000:00:01.0: AER: Corrected error received: 0000:10:00.0'
    check_finds ''
    kernel_says 'pcieport 0000:0e:02.0: DPC: containment event, status:0x1f01 source:0x0000'
    check_finds pcie.fatal:warn
    expect '[.gpus[].verdict] == ["ok", "warn"]'
    kernel_says 'pcieport 0000:0e:02.0: AER: device recovery successful' 'pcieport 0000:00:01.0: AER: the widget failed'
    check_finds 'log.unknown:warn log.unknown:warn pcie.recovered:warn'
}

@test "a history that an earlier release stored still counts" {
    gpu_node H100
    check_finds ''
    jq '.events = [{kind: "xid", code: 79, pci: "0000:10:00.0", recovery: null, fatal: false, count: 2, seen_us: 5},
        {kind: "reset_required", code: 0, pci: "", recovery: null, fatal: false, count: 1, seen_us: 5}]' \
        state/health*/history >stored
    cp stored state/health*/history
    check_finds 'log.reset_required:warn xid.79:fail'
}

@test "AMD: a missing /dev/kfd, a GPU with no driver, and a stranger" {
    amd_node
    own_node
    configure CheckTimeout=1s
    mkdir root/dev/dri
    mknod root/dev/null c 1 3 && mknod root/dev/dri/renderD128 c 226 128
    check_finds device.file:fail
    contains "$OUT" '/dev/kfd is missing'
    mknod root/dev/kfd c 238 0
    check_finds ''
    spawn sleep 600
    put "sys/class/kfd/kfd/proc/$PID/vram_4321" 1073741824
    pci_device 0000:83:00.0 0x1002 0x120000
    check_finds 'gpu.missing:fail process.leftover:fail'
}
