#!/usr/bin/env bats
# The test cluster itself: other tests rely on these.

load ../support/common
load cluster

@test "each node has its own name, processes and GPUs, and a job sees only those it was given" {
    cluster_up
    same "$(alice srun -N2 hostname | sort | xargs)" 'n1 n2'
    same "$(alice srun -N2 pgrep -cx slurmd | xargs)" '1 1'
    alice srun -w n2 --gres=gpu:1 gpuward run -q -o rec gpusim-load 0.3
    load_report "$C/home/alice/rec"
    expect 'gpus | length == 1 and .[0].gpu_uuid == "GPU-51a00000-0002-0000-0000-000000000000"'
    expect 'watts > 200'
}

@test "a node can crash and boot again" {
    cluster_up
    alice srun -w n1 sh -c 'touch /tmp/left; logger -t job hello'
    contains "$(<"$C/log/syslog-n1")" 'job: hello'
    cluster crash n1
    cluster boot n1
    same "$(alice srun -w n1 ls /tmp)" "${WORK##*/}"
}
