#!/usr/bin/env bats

load ../support/common
load ../support/doctor

@test "a snapshot gives up on a file that never answers, and has the rest" {
    put sys/devices/system/cpu/cpu0/topology/core_id 7
    mkfifo root/sys/devices/system/cpu/cpu0/topology/cluster_id
    snapshot root
    contains "$(<gpuward-snapshot/README)" 'topology/cluster_id: a read of it hangs'
    same "$(<gpuward-snapshot/sys/devices/system/cpu/cpu0/topology/core_id)" 7
}
