#!/usr/bin/env bats
# One row of the table of GPU metrics reaches every output.  The simulator's memory is busy for half
# of the time that its kernels run.

load ../support/common
load ../support/health
load ../support/live

@test "the use of memory bandwidth is in the report, the page and every export" {
    scenario 'Gpu=H100 Load=0.8' 'Gpu=A100 Slices=2'
    measure sleep 1.2
    expect '[gpus[].memory_bandwidth_ratio] == [0.4, null] and gpus[0].utilization_ratio == 0.8'

    gpuward report --html page.html rec >/dev/null
    contains "$(<page.html)" 'GPU memory bandwidth'
    gpuward export -o job.csv rec
    same "$(awk -F, 'NR == 1 || $4 != "" && $11 == "0" { print $NF }' job.csv | uniq | xargs)" 'memory_bandwidth_ratio 0.4'
    gpuward export --format trace -o job.json rec
    expect '[.traceEvents[] | select(.name == "GPU 0 memory bandwidth") | .args["%"]] | unique == [40]' job.json
}

@test "it survives an export to HDF5, and an import from that" {
    [[ -x $BUILD/gpuward-hdf5 ]] || skip 'built without HDF5'
    scenario 'Gpu=H100 Load=0.8'
    measure sleep 2.2
    gpuward export -o job.h5 rec
    gpuward import -o again job.h5 >/dev/null
    load_report again
    expect 'gpus[0].memory_bandwidth_ratio | near(0.4; 0.001)'
}

@test "it costs the driver no call of its own" {
    gpu_node H100
    look
    same "$(calls nvmlDeviceGetUtilizationRates)" 1
}

@test "top has it in its JSON, and in a column where the terminal has room" {
    gpu_node 'H100 Load=0.8'
    look
    expect '.gpus[0].memory_bandwidth_ratio == 0.4'
    open_screen 120 20 'gpuward top'
    await_screen 'Temp +MemBW +Health'
    await_screen 'C +40% '
    terminal resize-window -x 80
    await_screen 'Temp +Health'
    close_screen
}

@test "watch exports it, for AMD's GPUs too" {
    need_root
    gpu_node 'H100 Load=0.8'
    amd_card 0 c1
    put sys/class/drm/card0/device/mem_busy_percent 17
    configure MetricsDir=metrics
    own_node
    gw watch --once
    same "$(metric gpuward_gpu_memory_bandwidth_ratio metrics/gpuward.prom)" '0.4 0.17'
}
