#!/usr/bin/env bats
# CSV and traces.  HDF5 is in hdf5.bats.

load ../support/common
load ../support/logs

STORED=$BATS_TEST_DIRNAME/../data/v1

@test "CSV loads in pandas as it is, and adds up to the report" {
    need_python pandas
    gpuward export "$STORED" -o run.csv
    gpuward export "$STORED" --format csv --series process -o processes.csv
    load_report "$STORED"
    "$PYTHON" - <<'END'
import json, pandas
from math import isclose
report = json.load(open("report.json"))
node = report["nodes"][0]
table = pandas.read_csv("run.csv", parse_dates=["time_utc"])
assert set(table.series) == {"gpu", "task", "meter", "traffic"}
assert table.iloc[:, 13:].dtypes.map(lambda kind: kind.kind in "if").all()
assert isclose(table.time_utc.max().timestamp(), report["start_unix_seconds"] + report["wall_seconds"], abs_tol=0.01)
for gpu in node["gpus"]:
    rows = table[table.gpu_uuid == gpu["gpu_uuid"]]
    assert isclose(rows.energy_joules.sum(), gpu["energy"]["joules"], abs_tol=0.1 * gpu["min_power_watts"])
    assert rows.power_watts.min() == gpu["min_power_watts"]
    assert isclose(rows.interval_seconds.sum(), report["wall_seconds"], rel_tol=0.002)
    assert rows.peak_power_watts.max() == gpu["peak_power_watts"]
assert rows.utilization_ratio.isna().all()  # under MIG
assert isclose(table.cpu_seconds.sum(), report["cpu_seconds"], rel_tol=0.001)
assert table.in_bytes.sum() == node["whole_node"]["traffic"][0]["in_bytes"]
train = next(phase for phase in report["phases"] if phase["name"] == "train")
assert isclose(table[(table.phase == "train") & (table.series == "gpu")].energy_joules.sum(), train["gpu_energy"]["joules"], rel_tol=0.02)

processes = pandas.read_csv("processes.csv")
busiest = node["tasks"][0]["busiest_processes"][0]
assert "power_watts" not in processes and busiest["name"] in set(processes[processes.pid == busiest["pid"]].name)
END
}

@test "the released columns of CSV are all there" {
    same "$(gpuward export "$STORED" --format csv -o - | head -n 1)" "$(tr -d '\n' <<'END'
time_utc,elapsed_seconds,interval_seconds,node,series,name,phase,step,task,pid,gpu_index,gpu_uuid,covers,
energy_joules,power_watts,min_power_watts,peak_power_watts,utilization_ratio,gpu_memory_bytes,
job_gpu_memory_bytes,temperature_celsius,gpu_clock_hertz,gpu_memory_clock_hertz,throttled_by_power_flag,
throttled_by_heat_flag,throttled_by_hardware_flag,job_process_count,other_process_count,cpu_seconds,
cpu_cores,system_seconds,cpu_clock_hertz,rss_bytes,pss_bytes,virtual_bytes,process_count,minor_fault_count,
major_fault_count,read_bytes,written_bytes,storage_read_bytes,storage_written_bytes,cgroup_memory_bytes,
new_peak_memory_bytes,in_bytes,out_bytes,memory_bandwidth_ratio
END
    )"
}

@test "a trace has a track for each node, counters, phases as slices, and its gaps" {
    make-recording rec 2 2 1000 1
    gpuward export rec -o trace.json
    jq .traceEvents trace.json >events.json
    expect 'map(select(.name == "process_name") | .args.name) == ["Job 4711", "gpu0001", "gpu0002"]' events.json
    expect 'map(select(.cat == "phase")) | length == 11 and (map(.dur) | add) == 1e9
        and (.[0] | [.ph, .name, .ts]) == ["X", "load data", 0]' events.json
    expect 'map(select(.name == "GPU 1 power" and .pid == 1002 and .ts == 2e8)) | .[0].ph == "C" and (.[0].args.W | near(500; 30))' events.json
    expect 'map(select(.cat == "gap") | [.pid, .ts, .dur]) | unique == [[1001, 6e8, 29e6]]' events.json
}

@test "a user's text stays text in a cell and in a trace" {
    measure sh -c 'gpuward mark "=1+1,\"x\"\\"; sleep 0.2'
    contains "$(gpuward export rec --format csv -o -)" ",\"'=1+1,\"\"x\"\"\\\","
    same "$(gpuward export rec --format trace -o - | jq -r '.traceEvents[] | select(.cat == "phase") | .name')" "=1+1,\"x\"\\"
}

@test "a log can be exported, in part, and what two logs saw of one GPU appears once" {
    smi_log 1 | sed '1s/$/, uuid/; 2,$s/$/, GPU-5a1e/' >whole.csv
    sed 150,\$d whole.csv >early.csv
    sed 2,130d whole.csv >late.csv
    gpuward import early.csv late.csv -o rec
    sums() {
        gpuward export "$@" --format csv -o - | awk -F, '{ seconds += $3; joules += $14 } END { printf "%.2f %.0f", seconds, joules }'
    }
    same "$(sums rec)" "$(sums whole.csv)"
    same "$(sums whole.csv --from 1s --to 3.5s)" '2.50 250'
}

@test "a failed export leaves no file, and spares the one that was there" {
    make-recording rec 1 2 2000 1
    mkdir out
    echo precious >out/old
    # shellcheck disable=SC2016
    wrap_in bash -c 'trap "" XFSZ; ulimit -f 16; exec "$0" "$@"'
    for format in csv trace hdf5; do
        refused 1 'cannot write out/new: File too large' export rec --format $format -o out/new
        refused 1 'cannot write out/old' export rec --format $format -o out/old
    done
    same "$(ls -A out) $(<out/old)" 'old precious'
    wrap_in
    refused 1 'No space left on device' export rec --format csv -o /dev/full
}

@test "an export says what the recording lacks" {
    make-recording rec 1 1 10000 1
    truncate -s 100000 rec/*.gwr
    for file in run.csv run.h5; do
        gw export rec -o $file
        same "$CODE" 0
        contains "$ERR" 'warning: The recording is partial'
    done
    : >rec/other.gwr
    for file in run.csv run.h5; do
        gw export rec -o $file
        contains "$ERR" '1 file could not be read'
    done
}

@test "wrong usage of export names the cause, and no input is overwritten" {
    smi_log >power.csv
    refused 2 'with -o' export "$STORED" --format csv
    refused 2 '--format must be csv, trace or hdf5' export "$STORED" -o run.xlsx
    refused 2 'HDF5 cannot go to stdout' export "$STORED" --format hdf5 -o -
    refused 2 "'gpus' is not gpu" export "$STORED" --series gpus -o run.csv
    refused 2 'that is 2 runs' export "$STORED" power.csv -o run.csv
    refused 1 'power.csv is being read' export power.csv -o ./power.csv
    same "$(<power.csv)" "$(smi_log)"
}

@test "a part that ends in a gap has no readings from after it" {
    make-recording rec 1 1 1000 1
    rows() { gpuward export rec --series gpu --format csv -o - "$@" | tail -n 1 | cut -d, -f16-18; }
    same "$(rows --from 610s --to 612s)" ,,
    same "$(rows --from 590s --to 620s)" ,,
    same "$(rows --from 610s --to 629.5s)" "$(rows --from 610s --to 630s)"
}
