#!/usr/bin/env bats
# CPU, memory and I/O of the command's whole tree.

load ../support/common

@test "M13: four children that burn 2 s each are 8 s, though no row shows them" {
    measure --interval 1min workload burn 4 2
    expect '.cpu_seconds | near(8; 0.16)'
    expect_rows task 'length == 2'
}

@test "M13: children that live between two samples are counted" {
    measure --interval 1min workload burn 4 0.1
    expect '.cpu_seconds | near(0.41; 0.02)'
}

@test "children that detach are counted, and one that outlives the command is left running" {
    measure sh -c 'setsid -f workload burn 1 0.3
        setsid -f sh -c "echo \$\$ >pid; workload burn 1 0.4; : >burnt; exec sleep 30"
        until [ -e burnt ]; do sleep 0.2; done; sleep 0.5'
    end_later "$(<pid)"
    expect '.cpu_seconds | near(0.73; 0.06)'
    state_is "$(<pid)" S
}

@test "children that nobody waits for are counted up to their last sample" {
    measure workload burn-unwaited 2 0.8
    expect '.cpu_seconds > 1.2 and .cpu_seconds < 1.65 and warned("process.unwaited")'
}

@test "a thread is not counted as another process" {
    measure workload burn-in-thread 0.6
    expect '(.cpu_seconds | near(0.6; 0.03)) and task.peak_processes == 1'
    expect 'task.busiest_processes | map(.name) == ["workload"]'
}

@test "children from before an exec of gpuward are not the command's" {
    sh -c 'workload burn 1 0.3 & exec gpuward run -q -o rec sleep 1.5' 3>&-
    load_report rec
    expect '.cpu_seconds < 0.1 and task.peak_processes == 1'
}

@test "a mere user gets the bytes of children that live between two samples" {
    drop_root
    gw run -o rec --interval 1min sh -c 'head -c 3000000 /dev/zero >a; cat a a >b'
    load_report rec
    expect 'task | (.read_bytes | near(9000000; 60000)) and .written_bytes == 9000000 and .minor_faults > 50'
}

@test "M14: pages shared by seven forks are counted once" {
    measure workload share 7 1024 2
    expect '(.peak_memory_bytes | mib | near(1024; 30)) and .peak_memory_basis == "lower_bound"'
    expect 'task | (.peak_summed_rss_bytes | mib) > 8000 and .peak_processes == 8'
    contains "$ERR" 'Peak memory at least 1.0'
}

@test "processes with memory of their own add up" {
    for interval in 100ms 1min; do
        measure --interval $interval workload separate 4 200 2
        expect '.peak_memory_bytes | mib | near(800; 24)'
    done
}

@test "a spike between samples is caught, in a child and in a process that lives on" {
    measure --interval 1min sh -c 'workload spike 300 0; true'
    expect '.peak_memory_bytes | mib | near(300; 9)'
    measure --interval 1min sh -c 'setsid workload spike 200 30 & echo $! >pid; sleep 2'
    end_later "$(<pid)"
    expect '.peak_memory_bytes | mib | near(200; 6)'
}

@test "the peak of a program that holds 1 GiB is the kernel's within 3%" {
    measure workload hold 1024 0.3
    expect ".peak_memory_bytes / $OUT | near(1; 0.03)"
}

@test "in a cgroup of its own, the peak is the cgroup's, and says so" {
    new_cgroup memory
    echo 4G >"$CGROUP/memory.limit_in_bytes"
    measure --interval 1min workload separate 4 256 1.5
    expect ".peak_memory_basis == \"cgroup\"
        and (.peak_memory_bytes / $(<"$CGROUP/memory.max_usage_in_bytes") | near(1; 0.01))"
    expect '(.peak_memory_bytes | mib | near(1050; 40)) and (.nodes[0].memory_limit_bytes | mib) == 4096'
    contains "$ERR" 'with file cache'

    # That peak is not the next command's.
    measure workload hold 100 0
    expect '.peak_memory_basis == "lower_bound" and (.peak_memory_bytes | mib | near(100; 5))'
}

@test "a cgroup that a stranger joins is no longer the command's" {
    new_cgroup memory
    start sh -c 'until [ -e go ]; do sleep 0.05; done
        echo $$ >"$0/cgroup.procs"; exec workload hold 300 30' "$CGROUP"
    measure sh -c ': >go; workload hold 50 1.5'
    expect '.peak_memory_basis == "lower_bound" and (.peak_memory_bytes | mib) < 60 and noted("memory.cgroup")'
}

@test "a neighbour that a pid namespace hides does not raise the command's peak" {
    new_cgroup memory
    unshare -pf true || skip 'host: needs namespaces'
    start sh -c 'until [ -e go ]; do sleep 0.05; done
        echo $$ >"$0/cgroup.procs"; workload hold 300 0.1; : >gone' "$CGROUP"
    WRAPPER+=(unshare -pf --mount-proc)
    measure sh -c ': >go; until [ -e gone ]; do sleep 0.1; done'
    expect '.peak_memory_basis == "lower_bound" and (.peak_memory_bytes | mib) < 60'
}

@test "more processes than descriptors are all followed" {
    ulimit -n 300
    measure workload tree 400 0.5 2
    expect 'task.peak_processes == 401 and quiet'
    expect_rows process 'map(select(.read >= 8192) | .series) | unique | length >= 400'
}

@test "CPU frequency is that of the CPUs that ran the command" {
    for cpu in /sys/devices/system/cpu/cpu[0-9]*; do
        put "$cpu/cpufreq/scaling_cur_freq" 3100000
    done
    measure workload burn 1 0.4
    expect 'task | .mean_cpu_clock_hertz == 3100000000 and .cpu_clock_basis == "cpufreq"'
}

@test "virtual size and system time are measured" {
    measure workload hold 400 0.5
    expect 'task | (.peak_virtual_bytes | mib | near(410; 10)) and .system_seconds > 0'
    expect 'task | .user_seconds + .system_seconds - .cpu_seconds | near(0; 0.00001)'
}
