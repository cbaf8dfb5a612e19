#!/usr/bin/env bats
# The whole node's meters, on a made-up hardware tree.

load ../support/common

# zone NUMBER NAME
zone() {
    put "sys/class/powercap/intel-rapl$1/name" "$2"
    put "sys/class/powercap/intel-rapl$1/energy_uj" 0
    put "sys/class/powercap/intel-rapl$1/max_energy_range_uj" 262143328850
}

# Measure a command that sets these files of the tree: PATH VALUE...
measure_setting() {
    measure sh -c 'sleep 0.2; while [ $# -gt 0 ]; do printf "%-32s\n" "$2" 1<>"root/$1"; shift 2; done' - "$@"
}

@test "M8: CPU plus DRAM is package plus DRAM, and psys stands apart" {
    zone :0 package-0 && zone :0:0 core && zone :0:1 dram && zone :1 psys && zone -mmio:0 package-0
    rapl=sys/class/powercap/intel-rapl
    measure_setting $rapl:0/energy_uj 30000000 $rapl:0:0/energy_uj 25000000 $rapl:0:1/energy_uj 4000000 \
        $rapl:1/energy_uj 45000000 $rapl-mmio:0/energy_uj 30000000
    expect 'whole | .cpu_dram_joules == 34 and .node_joules == null'
    expect 'whole.meters | map([.covers, .joules]) == [["cpu", 30], ["dram", 4], ["platform", 45]]'
    contains "$ERR" "Whole node CPU and DRAM 34.0 J; psys 45.0 J (overlaps the CPU's)"
}

@test "M7: a wrap with no range is reported as a gap" {
    zone :a package-10
    put sys/class/powercap/intel-rapl:a/energy_uj 262140000000
    rm root/sys/class/powercap/intel-rapl:a/max_energy_range_uj
    measure_setting sys/class/powercap/intel-rapl:a/energy_uj 1000000
    expect 'whole.meters[0] | (.joules // 0) == 0 and .unknown_seconds > 0'
    expect 'warned("node.gap")'
}

@test "meters of the same thing are never added" {
    cray=sys/cray/pm_counters
    zone :0 package-0
    put $cray/energy '1000 J 1690000000000000 us'
    put $cray/cpu_energy '10 J 1690000000000000 us'
    put sys/class/hwmon/hwmon0/name power_meter
    put sys/class/hwmon/hwmon0/power1_average 400000000
    measure_setting $cray/energy '1500 J 1 us' $cray/cpu_energy '110 J 1 us' \
        sys/class/powercap/intel-rapl:0/energy_uj 98000000
    expect 'whole | .node_joules == 500 and .cpu_dram_joules == 98 and (.meters | length) == 4'
    contains "$ERR" '500 J in all, of which CPU and DRAM 98.0 J'
}

@test "InfiniBand, Ethernet and Lustre traffic is counted" {
    port=sys/class/infiniband/mlx5_0/ports/1/counters nic=sys/class/net/eno1
    stats=sys/kernel/debug/lustre/llite/scratch-ff01/stats
    put $port/port_rcv_data 100 && put $port/port_xmit_data 0
    put $nic/type 1 && put $nic/statistics/rx_bytes 5 && put $nic/statistics/tx_bytes 5
    put $stats 'snapshot_time 1.0 secs.nsecs'
    measure_setting $port/port_rcv_data 356 $nic/statistics/tx_bytes 55 \
        $stats $'snapshot_time 2.0 secs.nsecs\nwrite_bytes 2 samples [bytes] 1 4095 4096'
    expect 'whole.traffic | map([.covers, .in_bytes, .out_bytes])
        == [["infiniband", 1024, 0], ["ethernet", 0, 50], ["lustre", 0, 4096]]'
    contains "$ERR" 'InfiniBand 1.00 KiB in, 0 B out'
}

@test "a root-only RAPL counter is unknown, with the remedy" {
    zone :0 package-0
    chmod 0 root/sys/class/powercap/intel-rapl:0/energy_uj
    drop_root
    gw run -o rec true
    load_report rec
    expect 'whole.cpu_dram_joules == null'
    expect '.warnings[] | select(.id == "node.rapl").text | test("energy_uj: Permission denied; an administrator")'
}

@test "dies that mirror their socket's counter count once, and dies with their own count each" {
    rapl=sys/class/powercap/intel-rapl
    zone :0 package-0-die-0 && zone :1 package-0-die-1 && zone :2 package-1-die-0 && zone :3 package-1-die-1
    put $rapl:3/energy_uj 5000000
    measure_setting $rapl:0/energy_uj 90000000 $rapl:1/energy_uj 90000000 \
        $rapl:2/energy_uj 20000000 $rapl:3/energy_uj 15000000
    expect 'whole | .cpu_dram_joules == 120 and (.meters | length) == 3'
}

@test "a meter that starts again, or reads what no node can draw, adds nothing false" {
    zone :0 package-0
    put sys/class/powercap/intel-rapl:0/energy_uj 100000000000
    put sys/class/hwmon/hwmon0/name power_meter
    put sys/class/hwmon/hwmon0/power1_average 4294967295000
    # shellcheck disable=SC2016
    measure bash -c 'uj=100000000000; for i in {1..20}; do
        sleep 0.1; uj=$((i == 10 ? 0 : uj + 10000000)); printf "%015d\n" $uj 1<>"$0"; done' \
        root/sys/class/powercap/intel-rapl:0/energy_uj
    expect 'whole | (.cpu_dram_joules | near(200; 40)) and .node_joules == null'
    contains "$ERR" 'That time is counted at its mean power.'
}
