#!/usr/bin/env bats
# `gpuward explain` on each family of messages, in the wordings of several kernels and drivers.

load ../support/common

# Explain stdin, and compare the events with the arguments, each "ID:VERDICT[@BUS]".
finds() {
    gpuward explain --json >report.json
    same "$(jq -r '[.events[] | "\(.id):\(.verdict)\(if .gpu_pci then "@" + .gpu_pci[5:7] else "" end)"] | join(" ")' report.json)" "$*"
    expect .complete
}

# Each line of stdin is "EVENT|MESSAGE".  All are explained at once, each as a host of its own.
each_finds() {
    cat >table
    awk '{ sub(/^[^|]*\|/, ""); print "n" NR ": [1.0] " $0 }' table | gpuward explain --json >report.json
    diff <(awk -F' *[|]' '$1 != "" { print "n" NR, $1 }' table) \
        <(jq -r '.events[] | "\(.host) \(.id):\(.verdict)\(if .gpu_pci then "@" + .gpu_pci[5:7] else "" end)"' report.json)
    expect .complete
}

@test "NVIDIA's modules" {
    each_finds <<'END'
uvm.fatal:fail          |NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.
uvm.fatal:fail          |NVRM: GPU3 nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.
uvm.fatal:fail          |nvidia-uvm: uvm_global.c:425 uvm_global_set_fatal_error_impl[pid:7] Encountered a global fatal error: Generic RC error
uvm.error:warn          |nvidia-uvm: uvm_gpu.c:2212 uvm_gpu_check_ecc_error[pid:7] ECC error encountered, GPU ID 1
log.unreachable:fail    |NVRM: nvCheckOkFailedNoLog: Check failed: GPU lost from the bus [NV_ERR_GPU_IS_LOST] (0x0000000F) returned from status @ a.c:1
log.unreachable:fail    |NVRM: _issueRpcAndWait: rpcSendMessage failed with status 0x0000000f for fn 76!
log.firmware:warn       |NVRM: GPU0 _kgspBootGspRm: unexpected WPR2 already up, cannot proceed with booting GSP
log.firmware:warn       |NVRM: krcWatchdog_IMPL: RC watchdog: GPU is probably locked!  Notify Timeout Seconds: 7
gpu.init_failed:fail@3b |nvidia: probe of 0000:3b:00.0 failed with error -1
gpu.init_failed:fail@3b |nvidia 0000:3b:00.0: probe with driver nvidia failed with error -1
log.out_of_memory:ok    |NVRM: nvCheckOkFailedNoLog: Check failed: Out of memory [NV_ERR_NO_MEMORY] (0x00000051) returned from a @ a.c:1
log.assertion:ok        |NVRM nvAssertFailedNoLog: Assertion failed: 0 @ osapi.c:1688
log.assertion:ok        |NVRM: nvAssertFailedNoLog: Assertion failed: (status == NV_OK) || (status == NV_ERR_GPU_IS_LOST) @ a.c:1
log.unknown:warn        |NVRM: nvAssertOkFailedNoLog: Assertion failed: Call timed out [NV_ERR_TIMEOUT] (0x00000065) returned from a @ a.c:1
log.unknown:warn        |NVRM: GPU0 mmuWalkUnmap: Failed to unmap VA Range 0x7f0000000000 to 0x7f00001fffff. Status = 0x00000040
log.assertion:ok        |NVRM: GPU0 kchannelConstruct_IMPL: Client must allocate USERD
log.firmware:warn       |NVRM: kgspEccServiceEvent_GB100: NV_PGSP_FALCON_ECC_STATUS_UNCORRECTED_ERR_EMEM PENDING
log.unknown:warn        |NVRM: the firmware crashed
log.unknown:warn        |NVRM: Xid (PCI:0000:3b
log.unknown:warn        |nvidia-modeset: ERROR: GPU:0: Idling display engine timed out: 0x0000c67e:0:0:1128
log.unknown:warn        |nvidia-nvswitch: unrecoverable error in ISR
                        |nvidia: module verification failed: signature and/or required key missing - tainting kernel
                        |NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.1  Release Build  (root@fault-1)
                        |NVRM: GPU0 kbifCacheVFInfo_GB100: Unable to read NV_PF0_INITIAL_AND_TOTAL_VFS
                        |NVRM:     -1    4100 RC_TRIGGERED OS_ERROR_LOG 0x0000000000000000
                        |nvidia-uvm: Loaded the UVM driver, major device number 510.
                        |nvidia-modeset: WARNING: GPU:0: Unable to read EDID for display device DP-4
                        |nvidia 0000:03:00.0: [drm] Cannot find any crtc or sizes
END
}

@test "amdgpu" {
    sed 's/|@/|amdgpu 0000:29:00.0: amdgpu: /' <<'END' | each_finds
gpu.init_failed:fail@29       |@Fatal error during GPU init
gpu.init_failed:fail@29       |amdgpu: probe of 0000:29:00.0 failed with error -22
gpu.init_failed:fail          |[drm:amdgpu_device_init [amdgpu]] *ERROR* hw_init of IP block <psp> failed -22
gpu.init_failed:fail@29       |@socket: 1, aid: 0, hbm: 1, fw_status: 0x8, memory training failed
gpu.lost:fail@29              |@device lost from bus!
amd.uncorrected:fail@29       |@{5}socket: 4, die: 2, 3 new uncorrectable hardware errors detected in umc block
amd.uncorrected:fail@29       |@socket: 4, die: 2 3 uncorrectable hardware errors detected in gfx block
amd.uncorrected:fail@29       |@1 uncorrectable hardware errors detected in umc block
                              |@{5}socket: 4, die: 1, 0 uncorrectable hardware errors detected in total in umc block
amd.corrected:ok@29           |@{5}socket: 4, die: 2, 3 new correctable hardware errors detected in umc block
                              |@{5}[Hardware Error]: ACA[01/01].STATUS=0x98000800003e0000
amd.poison:warn@29            |@{6}2 deferred hardware errors detected in umc block
amd.poison:warn@29            |@{6}poison is consumed by client 12, kick off gpu reset flow
amd.bad_pages:fail@29         |@Saved bad pages 130 reaches threshold value 128
amd.bad_pages_near:warn@29    |@RAS records:120 exceeds 90% of threshold:128
amd.reset_failed:fail@29      |@GPU reset end with ret = -62
amd.reset_failed:fail@29      |@GPU mode1 reset failed
amd.resume_failed:fail        |[drm:psp_resume [amdgpu]] *ERROR* PSP resume failed
amd.resume_failed:fail@29     |@resume of IP block <smu> failed -62
                              |@GPU reset succeeded, trying to resume
amd.scheduler_hang:warn@29    |@MES failed to respond to msg=REMOVE_QUEUE
amd.scheduler_hang:warn@29    |@MES(0) failed to respond to msg=MISC (WAIT_REG_MEM)
amd.scheduler_hang:warn       |amdgpu: qcm fence wait loop timeout expired
amd.smu_hang:warn@29          |@SMU: I'm not done with your previous command: SMN_C2PMSG_66:0x00000029
amd.ring_test_failed:warn@29  |amdgpu 0000:29:00.0: [drm:amdgpu_ring_test_helper [amdgpu]] *ERROR* ring kiq_0.2.1.0 test failed (-110)
amd.overheated:fail@29        |@ERROR: GPU over temperature range(SW CTF) detected!
amd.throttled:ok@29           |@WARN: GPU is throttled, expect performance decrease. PPT.
amd.program_fault:ok@29       |@[gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:3 pasid:32769)
amd.program_fault:ok          |[drm:gfx_v10_0_priv_reg_irq [amdgpu]] *ERROR* Illegal register access in command stream
                              |@ Process Fatal error pid 7 thread Fatal error pid 7
amd.program_fault:ok          |amdgpu: Process 7 (32-bit) failed to open /dev/kfd
log.out_of_memory:ok          |amdgpu: Can't create new usermode queue because 127 queues were already created
                              |@lockup timeout disabled
                              |@VM_L2_PROTECTION_FAULT_STATUS:0x00301031
log.out_of_memory:ok          |[drm:amdgpu_gem_va_ioctl [amdgpu]] *ERROR* Couldn't update BO_VA (-12)
                              |[drm:amdgpu_cs_ioctl [amdgpu]] *ERROR* Failed to initialize parser -125!
log.unknown:warn@29           |@XGMI: Failed to get hive id
log.unknown:warn              |[drm:amdgpu_mes_lock [amdgpu]] *ERROR* MES is busy
                              |@Trusted Memory Zone (TMZ) feature disabled as experimental (default)
                              |@ring comp_1.0.0 uses VM inv eng 0 on hub 0
                              |@RAS INFO: ras initialized successfully, hardware ability[67f7f] ras_mask[67f7f]
                              |amdgpu 0000:29:00.0: Direct firmware load for amdgpu/gc_11_0_0_mes_2.bin failed with error -2
                              |[drm:intel_dp_start [i915]] *ERROR* ring gfx timeout
END
}

@test "a line that only its level shows to be an error counts where the level is given" {
    line='amdgpu 0000:29:00.0: amdgpu: the widget is odd'
    for start in '3,1,1,-;' '<3>[1.0] ' 'kern  :err   : [1.0] '; do
        finds log.unknown:warn@29 <<<"$start$line"
    done
    finds log.unknown:warn@29 <<<"{\"PRIORITY\":\"3\",\"MESSAGE\":\"$line\"}"
    finds <<<"6,1,1,-;$line"
}

@test "an AER report is one event of its GPU, in the words of any kernel" {
    finds pcie.uncorrected:warn@4b pcie.unrecovered:fail@4b <<'END'
pcieport 0000:4a:02.0: AER: Uncorrectable (Non-Fatal) error message received from 0000:4b:00.0
nvidia 0000:4b:00.0: PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer, (Requester ID)
nvidia 0000:4b:00.0:   device [10de:20b5] error status/mask=00004000/00000000
nvidia 0000:4b:00.0:    [14] CmpltTO                (First)
nvidia 0000:4b:00.0: AER:   TLP Header: 00000000 00000000 00000000 00000000
nvidia 0000:4b:00.0: AER: can't recover (no error_detected callback)
pcieport 0000:4a:02.0: AER: device recovery failed
END
    expect '[.events[].count] == [1, 1]'
    for _ in 1 2; do
        echo 'pcieport 0000:4a:02.0: AER: Multiple Corrected error received: 0000:4b:00.0'
        echo 'amdgpu 0000:4b:00.0: AER: PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)'
        echo 'amdgpu 0000:4b:00.0: AER:    [ 0] RxErr'
    done | finds pcie.corrected:ok@4b
    expect '.events[0].count == 2'
    finds pcie.fatal:ok@4b pcie.recovered:warn@4b <<'END'
{1}[Hardware Error]:  Error 0, type: fatal
{1}[Hardware Error]:   section_type: PCIe error
{1}[Hardware Error]:   device_id: 0000:4b:00.0
amdgpu 0000:4b:00.0: AER: aer_status: 0x00000020, aer_mask: 0x00000000
pcieport 0000:4a:02.0: AER: device recovery successful
END
}

@test "the error of a network card or a disk is no GPU's, even below the same port" {
    finds <<'END'
pci 0000:4b:00.0: [10de:2330] type 00 class 0x030200
pci 0000:40:01.1: PCI bridge to [bus 41-4f]
pci 0000:50:01.1: PCI bridge to [bus 51]
pcieport 0000:40:01.1: DPC: error containment capabilities: Int Msg #0, RPExt+ PoisonedTLP+
pcieport 0000:40:01.1: AER: Uncorrected (Fatal) error received: 0000:4c:00.0
mlx5_core 0000:4c:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Inaccessible, (Unregistered Agent ID)
pcieport 0000:40:01.1: AER: device recovery failed
pcieport 0000:50:01.1: pciehp: Slot(7): Link Down
END
}

@test "a port's error goes to the GPUs below it, and is in doubt where the log does not show them" {
    down='pcieport 0000:40:01.1: pciehp: Slot(2): Link Down'
    bus=$'pci 0000:40:01.1: PCI bridge to [bus 41-4f]\npci 0000:4b:00.0: [10de:2330] type 00 class 0x030200
pci 0000:4c:00.0: [1002:74a1] type 00 class 0x120000\npci 0001:4d:00.0: [10de:2330] type 00 class 0x030200'
    printf '%s\n' "$down" "$bus" | finds pcie.link_down:fail@4b pcie.link_down:fail@4c
    expect '.events[0].reported_pci == "0000:40:01.1"'
    printf '%s\n' "$bus" "$down" "${down/Down/Up}" | finds pcie.link_down:ok@4b pcie.link_down:ok@4c
    printf '%s\n' "$bus" 'pcieport 0000:40:01.1: AER: the widget failed' | finds log.unknown:warn@4b log.unknown:warn@4c
    printf '%s\n' "$bus" 'snd_hda_intel 0000:4b:00.1: PCIe Bus Error: severity=Corrected, type=Data Link Layer' |
        finds pcie.corrected:ok@4b
    finds pcie.link_down:unknown <<<"$down"
    printf '%s\n' "$bus" "$down/Up ignored (recovered by DPC)" \
        'pcieport 0000:40:01.1: pciehp: Timeout on hotplug command 0x1038 (issued 65284 msec ago)' | finds
    for line in 'Data Link Layer Link Active not set in 1000 msec' 'PCIe Bus Error: severity=Novel'; do
        printf '%s\n' "$bus" "pcieport 0000:40:01.1: $line" | finds log.unknown:warn@4b log.unknown:warn@4c
    done
}

@test "a driver that does not load, refuses a GPU or crashes the kernel" {
    each_finds <<'END'
log.not_loaded:warn |NVRM: No NVIDIA devices probed.
log.not_loaded:warn |NVRM: No NVIDIA GPU found.
log.not_loaded:warn |NVRM: The NVIDIA probe routine was not called for 1 device(s).
log.not_loaded:warn |NVRM: installed in this system is not supported by the
log.not_loaded:warn |NVRM: installed in this system requires use of the NVIDIA open kernel modules.
log.not_loaded:warn |NVRM:  supported through the NVIDIA 470.xx Legacy drivers. Please
log.not_loaded:warn |nvidia: disagrees about version of symbol module_layout
log.not_loaded:warn |nvidia_uvm: Unknown symbol nvUvmInterfaceDisableAccessCntr (err -2)
log.unknown:warn    |RIP: 0010:_nv027527rm+0x9/0x90 [nvidia]
log.unknown:warn    |pc : uvm_va_space_destroy+0x9/0x90 [nvidia_uvm]
log.unknown:warn    |RIP: 0010:amdgpu_vm_fini+0x9/0x90 [amdgpu]
                    |RIP: 0010:mlx5_eq_async_int+0x9/0x90 [mlx5_core]
log.unknown:warn    |NVRM: kbusVerifyBar2_GM107: MMUTest BAR0 window offset 0x70e000 returned garbage 0x0
                    |amdgpu 0000:c1:00.0: [drm] Registered 4 planes with drm panic
END
}

@test "an older line does not end a newer failure" {
    reset() { echo "$1 amdgpu 0000:c1:00.0: amdgpu: GPU reset(1) $2"; }
    while IFS='|' read -r old new; do
        { reset "$new" failed && reset "$old" succeeded!; } | finds amd.reset_failed:fail@c1 amd.reset:ok@c1
        { reset "$old" failed && reset "$new" succeeded!; } | finds amd.reset_failed:ok@c1 amd.reset:ok@c1
    done <<'END'
2025-01-02T10:00:01+00:00 n1 kernel:|2025-01-06T09:00:01+00:00 n1 kernel:
Jan  2 10:00:01 n1 kernel: [900.0]|Jan  6 09:00:01 n1 kernel: [5.0]
kern  :err   : [Thu Jan  2 10:00:01 2025]|kern  :err   : [Mon Jan  6 09:00:01 2025]
[   99.500000]|[  100.250000]
END
    entry() { reset '' "$2" | jq -Rc --arg at "$1" '{MESSAGE: ., __REALTIME_TIMESTAMP: $at, _TRANSPORT: "kernel"}'; }
    { entry 1736154001000000 failed && entry 1735812001000000 succeeded!; } | finds amd.reset_failed:fail@c1 amd.reset:ok@c1
}

@test "a message that is wrapped or quoted is never called clean" {
    aer='0000:3b:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Transaction Layer'
    while read -r log; do
        printf '%b\n' "$log" | gpuward explain --json >report.json
        expect '(.complete | not) or any(.events[]; .verdict != "ok")'
    done <<END
[1.0] NVRM: Xid\\n(PCI:0000:3b:00): 13, pid=1, name=python, Graphics Exception
[1.0] NVRM: Xi=\\nd (PCI:0000:3b:00): 79, pid=3D1
[1.0] amdgpu 0000:c1:00.0: amdgpu: GPU reset(2)\\nfailed
[1.0] nvidia\\n$aer
MESSAGE=nvidia $aer
"nvidia $aer"
MESSAGE=pcieport 0000:3a:00.0: AER: Uncorrected (Fatal) error received: 0000:3b:00.0
END
}
