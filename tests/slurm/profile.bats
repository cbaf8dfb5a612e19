#!/usr/bin/env bats
# Our HDF5 files in the real sh5util, and beside Slurm's own profile of the same job.

load ../support/common
load cluster

@test "sh5util gives the same totals for Slurm's profile and for ours" {
    need_tool sh5util
    NODES=n1 GPUS=1 cluster_prepare
    install -d -m 755 "$C/profiles"
    echo "ProfileHDF5Dir=$C/profiles" >"$C/etc/acct_gather.conf"
    cluster_start AcctGatherProfileType=acct_gather_profile/hdf5

    # Slurm's last sample is taken before the task ends, so the work is over by then.
    alice srun --profile=task --acctg-freq=task=1 --gres=gpu:1 --mem=1G gpuward run -q -o rec sh -c \
        'workload hold 300 1000 & dd if=/dev/zero of=/dev/null bs=1M count=500; workload burn 1 2; sleep 3; kill $!'
    eventually job_is 1 COMPLETED
    eventually alice sh5util -j 1 -S -o slurm.h5
    alice gpuward export rec -o ours.h5
    cd "$C/home/alice"
    for file in slurm ours; do
        alice sh5util -j 1 -E -s Tasks -l Node:Totals -i $file.h5 -o $file.csv
        jq -R 'split(",")' $file.csv | jq -s 'transpose | map({(.[0]): (.[1] | tonumber? // .)}) | add' >$file.json
    done
    jq -s . slurm.json ours.json >"$WORK/report.json"
    jq -c 'map({Sum_CPUTime, Max_RSS, Sum_ReadMB, Sum_WriteMB, Min_EpochTime, ElapsedTime})' "$WORK/report.json"
    expect '(.[0] | keys) - (.[1] | keys) == [] and (map([.Step, .Node, .Series]) | unique == [[0, "n1", 0]])'
    expect '.[0] as $slurm | .[1] | (.Sum_CPUTime | near($slurm.Sum_CPUTime; 0.5)) and .Sum_CPUTime > 2
        and (.Sum_WriteMB | near(500; 1))
        and (.Max_RSS / $slurm.Max_RSS | near(1; 0.25))
        and (.Min_EpochTime | near($slurm.Min_EpochTime; 2)) and (.ElapsedTime | near($slurm.ElapsedTime; 2))'

    gpuward report --json "$C"/profiles/alice/1_0_n1.h5 >"$WORK/report.json"
    expect ".job_id == \"1\" and (.cpu_seconds | near($(jq .Sum_CPUTime slurm.json); 0.001))"
}

@test "sh5util extracts tasks, energy and network" {
    need_tool sh5util
    make-recording rec 2 2 100 1
    gpuward export rec -o job.h5
    printf '%s\n' ClusterName=test 'SlurmctldHost=localhost(127.0.0.1)' >slurm.conf
    extract() {
        sh5util -j 4711 -p . -E -i job.h5 -o table.csv -l "$1" -s "$2" >&2
        awk -F, -v name="$3" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) at = i; next }
            { sum += $at } END { if (at) printf "%.3f", sum }' table.csv
    }
    load_report rec
    expect ".cpu_seconds | near($(extract Node:Totals Tasks Sum_CPUTime); 0.01)"
    expect ".cpu_seconds | near($(extract Node:TimeSeries Tasks CPUTime); 0.01)"
    expect "[.nodes[].gpus[1].energy.joules] | add / $(extract Node:Totals Energy Sum_GPU1Power) | near(1; 0.02)"
    expect "[.nodes[].whole_node.traffic[0].in_bytes] | add | mib / $(extract Node:TimeSeries Network InMB) | near(1; 0.0001)"
}
