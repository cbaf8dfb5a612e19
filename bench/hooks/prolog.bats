#!/usr/bin/env bats

load ../../tests/support/common
load ../../tests/support/health
load rows

# Eight GPUs among 300 PCI devices, in a cluster of 1,000 nodes.  StateDir is in memory, as /run is.
server() {
    local i
    gpu_node H100 H100 H100 H100 H100 H100 H100 "H100 $1"
    sed -i /^Log=/d scenario
    for ((i = 0; i < 292; i++)); do pci_device "$(printf '0001:%02x:%02x.0' $((i / 32)) $((i % 32)))" 0x8086 0x088000; done
    slurm_files gpu:8 'Name=gpu File=/dev/nvidia[0-7]'
    echo 'NodeName=gpu[0001-0999] Gres=gpu:8' >>slurm.conf
    own_node
    mkdir state && on_node mount -t tmpfs -o mode=755 tmpfs state
    configure ReuseFor=0
    export SLURM_JOB_ID=1
    sleep 2 # Slurm's files are read afresh while they are newer than this

    # shellcheck disable=SC2016
    printf '%s\n' '#!/bin/bash' 'bench-driver gpus "$PWD/driver" "$@" | grep -q PASS' >script
    chmod +x script
}

# prolog COUNT GPUS
prolog() {
    SLURM_JOB_GPUS=$2 on_node bench-cost wall "$1" gpuward hook prolog
}

@test "a healthy prolog" {
    server ''
    driver=$(($(on_node bench-cost wall 300 bench-driver gpus "$WORK/driver" 0000:10:00.0 | tail -n 1) -
        $(on_node bench-cost wall 300 true)))
    whole=$(prolog 300 0)
    row 'prolog of a job with one GPU, nothing reused' '%7.2f ms ' "$whole / 1000"
    row "the simulated driver's own time" '%7.2f ms ' "$driver / 1000"
    row 'beyond the driver, with an empty log' '%7.2f ms ' "($whole - $driver) / 1000" 'at most 10'
    row 'a shell script that runs the same calls' '%7.2f ms ' "$(on_node bench-cost wall 300 ./script 0000:10:00.0) / 1000"
    row 'prolog of a job without GPUs' '%7.2f ms ' "$(prolog 300 '') / 1000"
    configure ReuseFor=1h
    row 'prolog that reuses a result' '%7.2f ms ' "$(prolog 300 0) / 1000"
    same "$(grep -c 'verdict on its 1 GPU is ok' syslog)" 600
    read -r records _ < <(bench-driver log /)
    row "reading this kernel's log ($records records)" '%7.2f ms ' \
        "$(for _ in {1..21}; do bench-driver log /; done | cut -d' ' -f2 | median) / 1000"
}

@test "200 ms to create a context" {
    server 'Fault=cuDevicePrimaryCtxRetain Delay=0.2'
    one=$(prolog 9 0) eight=$(prolog 9 0,1,2,3,4,5,6,7)
    configure ReuseFor=5s
    # shellcheck disable=SC2016
    fifty=$(on_node bash -c 'for round in {1..9}; do
            rm -f state/jobs/* state/health*/0000*
            began=${EPOCHREALTIME/./}
            for job in {1..50}; do SLURM_JOB_ID=$job SLURM_JOB_GPUS=0 gpuward hook prolog & done
            wait
            echo $((${EPOCHREALTIME/./} - began))
        done' | median)
    row 'one GPU' '%7.1f ms ' "$one / 1000"
    row 'eight GPUs' '%7.1f ms ' "$eight / 1000"
    row 'eight / one' '%7.2f    ' "$eight / $one" 'at most 1.3'
    row '50 prologs at once' '%7.1f ms ' "$fifty / 1000"
    row '50 / one' '%7.2f    ' "$fifty / $one" 'at most 2'
    row 'the shell script, eight GPUs' '%7.1f ms ' "$(on_node bench-cost wall 3 ./script 0000:1{0..7}:00.0) / 1000"
    same "$(grep -c -E 'GPUs? is ok' syslog)" $((18 + 9 * 50))
}
