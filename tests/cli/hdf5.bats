#!/usr/bin/env bats
# Slurm's HDF5 layout, out and in, against h5dump and h5py.  Slurm's own files and sh5util are tried in
# tests/recorded and tests/slurm.

load ../support/common
load ../support/logs

STORED=$BATS_TEST_DIRNAME/../data/v1

# profile FILE STATEMENTS: a node's file as Slurm 22.05 writes it, of one task that uses half a CPU
# for a minute.  The statements may change `node` and the columns in `task` first.
profile() {
    need_python h5py
    "$PYTHON" - "$1" <<END
import sys, h5py, numpy
def table(group, name, columns):
    columns = {"ElapsedTime": [0, 30, 60], "EpochTime": [1784016000, 1784016030, 1784016060], **columns}
    kinds = [(field, "<f8" if isinstance(values[-1], float) else "<u8") for field, values in columns.items()]
    group.create_dataset(name, data=numpy.array(list(zip(*columns.values())), dtype=kinds), maxshape=(None,))
task = {"CPUTime": [0, 15, 15.0], "RSS": [0, 2048, 1024], "Pages": [0, 5, 7], "ReadMB": [0, 1, 2.0]}
with h5py.File(sys.argv[1], "w") as file:
    node = file.create_group("n1")
    ${2:-pass}
    table(node, "Tasks/0", task)
END
}

@test "h5dump shows the groups, fields and types that sh5util writes" {
    need_tool h5dump
    gpuward export "$STORED" --format hdf5 -o job.h5
    same "$(h5dump -H -d /Steps/0/Nodes/gpu07/Tasks/0 job.h5 | sed -nE 's/ *H5T_[A-Z]+_(.64)LE "(.*)";/\2:\1/p' | xargs)" \
        "$(echo {ElapsedTime,EpochTime,CPUFrequency}:U64 CPU{Time,Utilization}:F64 GPUMemMB:U64 GPUUtilization:F64 {RSS,VMSize,Pages}:U64 {Read,Write}MB:F64)"
    same "$(h5dump -n job.h5 | awk '$1 == "dataset" { sub(".*gpu07/", "", $2); print $2 }' | xargs)" 'Energy GPUs/0 GPUs/1 GPUs/2 Network Tasks/0'
}

@test "h5py finds the report's totals, in Slurm's units" {
    need_python h5py
    gpuward export "$STORED" -o job.h5
    load_report "$STORED"
    "$PYTHON" - <<'END'
import json, h5py, numpy
from math import isclose
report = json.load(open("report.json"))
want = report["nodes"][0]
file = h5py.File("job.h5")
node = file["Steps/0/Nodes/gpu07"]
task = node["Tasks/0"][:]
assert list(file.attrs["Number of Steps"]) == list(file["Steps/0"].attrs["Number of Nodes"]) == [1]
assert list(node.attrs["Node Name"]) == [b"gpu07"] and list(node.attrs["Number of Tasks"]) == [1]
assert list(task["ElapsedTime"]) == list(range(len(task))) and task["EpochTime"][0] == int(report["start_unix_seconds"])
assert isclose(task["CPUTime"].sum(), report["cpu_seconds"], rel_tol=1e-3)
assert isclose(task["ReadMB"].sum() * 2**20, want["tasks"][0]["read_bytes"], rel_tol=1e-3)
assert task["RSS"].max() * 1024 == want["tasks"][0]["peak_summed_rss_bytes"]
assert task["GPUMemMB"].max() == sum(gpu["job_peak_memory_bytes"] for gpu in want["gpus"]) / 2**20
assert isclose(node["GPUs/0"]["Energy"].sum(), want["gpus"][0]["energy"]["joules"], rel_tol=1e-3)
assert numpy.isnan(node["GPUs/2"]["Utilization"]).all() and set(node["Energy"]["GPU2Power"]) == {55}
assert isclose(node["Energy"]["Power"].sum(), want["whole_node"]["cpu_dram_joules"], abs_tol=1)
assert isclose(node["Network"]["InMB"].sum() * 2**20, want["whole_node"]["traffic"][0]["in_bytes"], rel_tol=1e-3)
END
}

@test "what was exported imports again" {
    make-recording rec 1 1 1000 1
    gpuward report --json rec >before.json
    gpuward export rec -o job.h5
    report job.h5
    for figure in .wall_seconds .cpu_seconds .gpu_energy.joules .peak_memory_bytes '.nodes[0].gpus[0].peak_power_watts' \
        '.nodes[0].whole_node.traffic[0].out_bytes'; do
        expect "$figure / $(jq "$figure" before.json) | near(1; 0.0001)"
    done
    expect '.job_id == "4711" and gpus[0].model == "Simulated H100"'
    gpuward export rec --from 100s --to 110s -o job.h5
    report job.h5
    expect '.wall_seconds == 10'
}

@test "a gap stays a gap through export and import" {
    { smi_log 1 && smi_log 1 20 36320 | sed 1d; } >log
    gpuward export log -o job.h5
    report job.h5
    expect 'gpus[0] | (.energy.gap_seconds | near(300; 2)) and .energy.joules == null
        and (.utilization_ratio | near(0.5; 0.02))'
    report job.h5 --to 19s
    expect 'watts | near(125; 4)'
}

@test "two jobs that had one id are not taken for one" {
    mkdir old new
    profile old/77_0_n1.h5
    profile new/77_0_n1.h5 'task["EpochTime"] = [1794016000, 1794016030, 1794016060]'
    refused 1 'another file has step 0 of job 77 on n1 at another time' report old/* new/*
}

@test "Slurm's energy, network and file-system series are imported, and once for steps that overlap" {
    for step in batch 0; do
        profile 77_${step}_n1.h5 'table(node, "Energy", {"Power": [0, 500, 700], "GPU0Power": [0, 100, 200]})
    table(node, "Network", {"InMB": [0, 1, 2.0], "OutMB": [0, 0, 5.0]}); table(node, "Filesystem", {"ReadMB": [0, 4, 4.0], "WriteMB": [0, 0, 0.0]})'
    done
    report 77_*.h5
    expect '.job_id == "77" and .imported == "slurm-hdf5" and .wall_seconds == 60 and .cpu_seconds == 60 and (.steps | map(.step)) == ["batch", "0"]'
    expect 'task | .peak_memory_bytes == 2097152 and .major_faults == 7 and (.read_bytes | mib) == 3'
    expect '.gpu_energy.joules == 9000 and whole.node_joules == 36000'
    expect 'whole.traffic | map([.covers, (.in_bytes, .out_bytes | mib)]) == [["network", 3, 5], ["lustre", 8, 0]]'
}

@test "a task's use of GPUs is kept, and the garbage that Slurm leaves beside it is not" {
    profile 1_0_n1.h5 'task.update(GPUUtilization=[0, 40, 80.0], GPUMemMB=[0, 500, 900])'
    profile 2_0_n1.h5 'task.update(GPUUtilization=[6.9e-310] * 3, GPUMemMB=[140284069297104] * 3)'
    report 1_0_n1.h5
    expect 'warned("import.task_gpus") and (gpus[0] | .utilization_ratio == 0.6 and (.peak_memory_bytes | mib) == 900)'
    report 1_0_n1.h5 2_0_n1.h5
    expect '.runs | map([.name, .gpu_count]) == [["1", 1], ["2", 0]]'
}

@test "a profile and a log of the same job make one recording" {
    export TZ=Etc/GMT-2
    profile 77_0_n1.h5
    smi_log 2 20 36010 >n1.csv
    gpuward import n1.csv 77_0_n1.h5 -o rec
    report rec --to 15s
    expect '(.nodes | length) == 1 and .cpu_seconds == 7.5 and (.gpu_energy.joules | near(1500; 1))'
}

@test "a file that is damaged, or no profile, is refused by name" {
    profile whole.h5
    head -c 2000 whole.h5 >cut.h5
    profile timeless.h5 'task["EpochTime"] = [1784016000, 2**60, 1784016060]'
    profile other.h5 'node = node.create_group("deeper")'
    refused 1 'cannot import cut.h5: it is damaged or cut short' import whole.h5 cut.h5 -o rec
    refused 1 'step 0 on n1: Tasks: row 1 of a table has no EpochTime that can be true' import timeless.h5 -o rec
    refused 1 'cannot import other.h5: it is HDF5, but holds no samples' import other.h5 -o rec
    [[ ! -e rec ]]
}

@test "a damaged file is refused also where SIGCHLD is ignored" {
    profile whole.h5
    head -c 2000 whole.h5 >cut.h5
    run bash -c "trap '' CHLD && exec gpuward import whole.h5 cut.h5 -o rec"
    same "$status" 1
    [[ $output == *'cannot import cut.h5'* && ! -e rec ]]
}

@test "a build without HDF5 says so" {
    cp "$BUILD/gpuward" .
    PATH=$WORK:$PATH
    refused 1 'built without HDF5' export "$STORED" -o job.h5
    [[ ! -e job.h5 ]]
}
