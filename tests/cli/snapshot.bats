#!/usr/bin/env bats

load ../support/common
load ../support/health
load ../support/doctor

UUID=GPU-5f0c8a1e-77b2-4c3d-9e4f-0a1b2c3d4e5f

# Behind two bridges of its own and a slot with only 8 lanes, as links show it in sysfs.
bridged_amd_card() {
    local path=sys/devices/pci0000:c0 step
    for step in 0000:c0:01.1 0000:c1:00.0 0000:c2:00.0 0000:c3:00.0; do
        path+=/$step
        put "$path/vendor" 0x1002 && put "$path/current_link_width" 16 && put "$path/max_link_width" 16
    done
    put "${path%/*/*/*}/vendor" 0x1022 && put "${path%/*/*}/current_link_width" 8
    put "$path/class" 0x038000
    put "$path/uevent" "$(printf 'DRIVER=amdgpu\nPCI_ID=1002:740F\nPCI_SLOT_NAME=0000:c3:00.0')"
    put "$path/unique_id" 9d3f6a5be2c17708
    put "$path/serial_number" 692251001124
    put "$path/ras/umc_err_count" "$(printf 'ue: 2\nce: 0')"
    put "$path/hwmon/hwmon3/power1_input" 90000000
    { head -c 256 /dev/zero && echo PCISERIAL; } >"root/$path/config"
    mkdir -p "root/$path/drm/"{card0,renderD128} root/sys/{class/drm,bus/pci/devices}
    ln -s ../../../0000:c3:00.0 "root/$path/drm/card0/device"
    ln -s "../../${path#sys/}/drm/card0" root/sys/class/drm/card0
    ln -s "../../../${path#sys/}" root/sys/bus/pci/devices/0000:c3:00.0
    put sys/class/kfd/kfd/topology/nodes/1/gpu_id 4242
    put sys/class/kfd/kfd/topology/nodes/1/properties \
        "$(printf 'location_id 49920\ndrm_render_minor 128\nhive_id 7713579246801357924\nunique_id 11330891987362936584')"
}

interface() {
    put "sys/devices/virtual/net/$1/type" 1
    put "sys/devices/virtual/net/$1/statistics/rx_bytes" 123456789012345
    put "sys/devices/virtual/net/$1/statistics/tx_bytes" 5
    mkdir -p root/sys/class/net && ln -s "../../devices/virtual/net/$1" "root/sys/class/net/$1"
}

@test "a user replays a sick node with the same answers" {
    gpu_node H100 'H100 Recovery=1'
    bridged_amd_card && interface eth0 && eight_cpus
    nvidia_files 3b 2
    printf '\xff\xff' >root/sys/bus/pci/devices/0000:3b:00.0/config
    put sys/class/powercap/intel-rapl:0/name package-0
    put sys/class/powercap/intel-rapl:0/energy_uj 1 && chmod 0 root/sys/class/powercap/intel-rapl:0/energy_uj
    kernel_says 'NVRM: Xid (PCI:0000:10:00): 48, pid=7, name=thesis.py, An uncorrectable double bit error' \
        'NVRM: The NVIDIA GPU 0000:11:00.0' 'NVRM: (PCI ID: 10de:2330) installed in this system has' \
        'NVRM: fallen off the bus and is not responding to commands.'
    sed -i /Log=/d scenario
    drop_root
    [[ ! -x $BUILD/gpuward-topology || ! -d $WORK/bin ]] || cp "$BUILD/gpuward-topology" "$WORK/bin/"
    CUDA_VISIBLE_DEVICES='' snapshot ../root
    contains "$ERR" '1 of the files could not be read'
    contains "$(<gpuward-snapshot/README)" 'intel-rapl:0/energy_uj: Permission denied'
    replays ../root
    for answer in 'its registers read as all ones' '8 of 16 lanes' '"code": 48' offbus 'an administrator can make it readable' eth0; do
        contains "$(<"$WORK/original")" "$answer"
    done
    [[ ! -x $BUILD/gpuward-topology ]] || contains "$(<"$WORK/original")" 'CoresPerSocket=8'
}

@test "no serial number, UUID, address or host name is in it, and counters are untouched" {
    gpu_node H100
    bridged_amd_card && eight_cpus
    for name in enxa0369f3c71d4 node1 br-node1; do interface $name; done
    put sys/class/infiniband/rocex0c42a10300d4b6e8/ports/1/counters/port_rcv_data 4
    put sys/kernel/debug/lustre/llite/scratch-ffff9a8c7d6e5000/stats 'snapshot_time 1'
    echo "GPU UUID: 	 $UUID" >>root/proc/driver/nvidia/gpus/0000:10:00.0/information
    put proc/driver/nvidia/version 'NVRM version: 570.1 Release Build (dvs-builder@U16-I3-B03) for NODE1.hpc'
    put proc/cpuinfo "$(printf 'cpu MHz\t\t: 2400.000\nflags\t\t: serialize avx2\nSerial\t\t: 10000000QX77AB12')"
    kernel_says "NVRM: Xid (PCI:0000:10:00): 31, pid=7, name=thesis.py, $UUID 0c42:a103:00d4:b6e8 a0:36:9f:3c:71:d4" \
        'NVRM: GPU Board Serial Number: 1654123009876' 'nfs: server filer9 not responding'
    SLURMD_NODENAME=node1 snapshot root
    reveals_none 5f0c8a1e 0a1b2c3d4e5f 9d3f6a5be2c17708 692251001124 PCISERIAL 7713579246801357924 11330891987362936584 \
        a0369f3c71d4 9f:3c:71 0c42a103 00d4:b6e8 ffff9a8c7d6e5000 dvs-builder U16-I3 QX77AB12 thesis 1654123009876 filer9 \
        net/node1 br-node1 NODE1.hpc
    cd gpuward-snapshot
    same "$(cat sys/class/net/*/statistics/rx_bytes | xargs)" '123456789012345 123456789012345 123456789012345'
    contains "$(cat proc/cpuinfo sys/devices/system/node/node1/meminfo)" 'serialize avx2'
    stand_in=$(grep -oE 'GPU-[0-9-]{36}' proc/driver/nvidia/gpus/*/information)
    contains "$(<dev/kmsg)" "name=program, $stand_in"
    [[ ! -e $WORK/state ]]
}

@test "device files unpack without root, and root can have the real ones back" {
    gpu_node H100 H100
    device_files 2
    sed -i /Log=/d scenario
    drop_root
    snapshot ../root
    same "$(find gpuward-snapshot -type c)" ''
    gw check --sysroot gpuward-snapshot
    same "$CODE" 0

    wrap_in
    mkdir ../roots && cd ../roots
    rm ../root/dev/nvidia1 && mknod -m 666 ../root/dev/nvidia1 c 195 7
    snapshot ../root
    tar -C gpuward-snapshot -xf gpuward-snapshot/devices.tar
    gw check --sysroot gpuward-snapshot
    contains "$OUT" '/dev/nvidia1 is device 195:7, where the driver has 195:1'
}

@test "a failure leaves no file and spares the old one; a name with .tar, and a pipe, work" {
    gw doctor --snapshot missing/node.tar.gz
    same "$CODE $ERR" '1 gpuward: cannot write missing/node.tar.gz: No such file or directory'
    gw doctor --snapshot node.tar --json
    same "$CODE" 2
    mkdir out && echo old >out/node.tar
    wrap_in sh -c 'trap "" XFSZ && ulimit -f 1 && exec "$@"' -
    gw doctor --snapshot out/node.tar
    same "$CODE $(ls -A out) $(<out/node.tar)" '1 node.tar old'
    contains "$ERR" 'File too large'
    gpuward doctor --snapshot out/node.tar
    same "$(head -c 17 out/node.tar)" gpuward-snapshot/
    same "$(gpuward doctor --snapshot - | tar -tzf - | tail -n 1)" gpuward-snapshot/README
}
