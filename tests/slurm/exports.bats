#!/usr/bin/env bats
# Real jobs' exports and totals, and our HDF5 beside Slurm's own, in the real sh5util.

load ../support/common
load cluster
load profile

@test "sh5util gives the same totals for Slurm's profile of a job and for ours" {
    need_tool sh5util
    profile_prepare
    install -d -m 755 "$C/profiles"
    echo "ProfileHDF5Dir=$C/profiles" >"$C/etc/acct_gather.conf"
    cluster_start AcctGatherProfileType=acct_gather_profile/hdf5

    # Slurm counts the I/O of a task's first process only, and takes its last sample before the end.
    batch -N2 --gres=gpu:1 --mem=1G --acctg-freq=task=1 <<'END'
gpuward run -o rec srun --profile=task bash -c \
    'dd if=/dev/zero of=/dev/null bs=1M count=500; workload burn 1 1; exec workload hold 300 3'
END
    step=$(jq -r '.steps[] | select(.task_count == 2) | .step' report.json)
    eventually alice sh5util -j "$JOB" -S -o slurm.h5
    alice gpuward export "$JOB" -o ours.h5
    for file in slurm ours; do
        alice sh5util -j "$JOB.$step" -E -s Tasks -l Node:Totals -i $file.h5 -o $file.csv
        jq -R 'split(",") | map(tonumber? // .)' "$HOME_DIR/$file.csv" |
            jq -s '.[0] as $names | .[1:] | map([$names, .] | transpose | map({(.[0]): .[1]}) | add | select(.Step != "batch"))'
    done | jq -s transpose >report.json
    jq -c '.[] | map({Sum_CPUTime, Max_RSS, Sum_ReadMB, Sum_WriteMB, Min_EpochTime, ElapsedTime})' report.json
    expect 'map(map([.Node, .Series]) | unique) == [[["n1", 0]], [["n2", 1]]] and all((.[0] | keys) - (.[1] | keys) == [])'
    expect 'all(.[0] as $slurm | .[1] | (.Sum_CPUTime | near($slurm.Sum_CPUTime; 0.3)) and .Sum_CPUTime > 1
        and (.Sum_WriteMB | near($slurm.Sum_WriteMB; 1)) and (.Sum_ReadMB | near($slurm.Sum_ReadMB; 1)) and .Sum_ReadMB > 500
        and (.Min_EpochTime | near($slurm.Min_EpochTime; 2)) and (.ElapsedTime | near($slurm.ElapsedTime; 2)))'

    # On the second node, Slurm 22.05 has no RSS.
    expect '.[0] | .[1].Max_RSS / .[0].Max_RSS | near(1; 0.1)'
    slurms=$(jq 'map(.[0].Sum_CPUTime) | add' report.json)
    gpuward report --json "$C/profiles/alice/${JOB}_$step"_*.h5 >report.json
    expect ".job_id == \"$JOB\" and (.cpu_seconds | near($slurms; 0.001))"
}

@test "a job's exports have each GPU and task once, and an array has a row for each task" {
    profile_prepare
    use_plugin
    cluster_start
    batch --gpuward -N2 --gres=gpu:1 <<<'srun app 1; srun -N1 app 0.5'
    alice gpuward export "$JOB" --format csv -o - >job.csv
    read -r joules seconds cpu < <(awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }
        $at["series"] == "gpu" { joules += $at["energy_joules"]; seconds += $at["interval_seconds"] }
        { cpu += $at["cpu_seconds"] } END { print joules, seconds, cpu }' job.csv)
    expect "(.gpu_energy.joules / $joules | near(1; 0.06)) and (.cpu_seconds | near($cpu; 0.02))
        and ([.nodes[].gpus[].wall_seconds] | add | near($seconds; 0.5))"
    same "$(alice gpuward export "$JOB" --format trace -o - | jq -r '.traceEvents[] | select(.cat == "step") | .name' | xargs)" \
        'Step batch Step 0 Step 1'
    alice gpuward report "$JOB" --html page.html
    same "$(grep -o 'class=p0 [^>]*title="[^"]*' "$HOME_DIR/page.html" | cut -d'"' -f2 | xargs)" 'batch 0 1'

    submit --gpuward --array=1-3 --gres=gpu:1 <<<'gpusim-load 0.5; exit $((SLURM_ARRAY_TASK_ID == 2))'
    await_job
    load_job "$JOB"
    expect ".runs | map([.name, .outcome]) == [[\"${JOB}_1\", \"finished\"], [\"${JOB}_2\", \"exit 1\"], [\"${JOB}_3\", \"finished\"]]"
    expect '.totals | .gpu_count == 3 and .gpu_energy.joules > 3 * 250 and .hardware[0].power_limit_watts == 700'
    same "$(alice gpuward report --csv -j "${JOB}_1,${JOB}_3" | cut -d, -f2 | xargs)" "name ${JOB}_1 ${JOB}_3"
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
