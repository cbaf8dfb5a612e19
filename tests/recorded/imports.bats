#!/usr/bin/env bats
# Real logs and profiles, from the folder that $GPUWARD_TEST_DATA names.

load ../support/common
load ../support/logs

@test "an external meter's joules lie in our range, which is within 15%, and so in 99% of windows" {
    need_data
    "$SOURCE/tests/support/meter-table" "$GPUWARD_TEST_DATA/power" 630 >table
    same "$(wc -l <table)" 8
    while IFS=$'\t' read -r _ _ meter _ low middle high windows held _; do
        holds "$low <= $meter && $meter <= $high && $low >= 0.85 * $middle && $high <= 1.15 * $middle"
        holds "$windows >= 100 && $held >= 0.99"
    done <table
}

@test "real logs give the trapezoid rule's energy" {
    need_data
    for log in "$GPUWARD_TEST_DATA"/smi/*_fastpoll.csv; do
        report "$log"
        expect "quiet and (.gpu_energy.joules | near($(awk -F', ' 'NR > 1 {
            split(substr($1, 12), t, ":"); now = t[1] * 3600 + t[2] * 60 + t[3]
            if (NR > 2) sum += (now - then) * ($NF + watts) / 2; then = now; watts = $NF } END { print sum }' "$log"); 0.1))"
    done
}

@test "real jobs' logs give their joules, within 1%" {
    need_data
    cd "$GPUWARD_TEST_DATA/jobs"
    count=0
    while IFS=$'\t' read -r log _ _ joules options _; do
        # shellcheck disable=SC2086 # the options are words
        report "$log" ${options#-}
        expect "(.totals // .).gpu_energy | (.joules | near($joules; $joules / 100)) and (.partial | not)"
        count=$((count + 1))
    done < <(tail -n +2 labels.tsv | sed 's/\t--/\t---/')
    ((count >= 9))
}

@test "the table and the details of real machines give the power that they show" {
    need_data
    for machine in "$GPUWARD_TEST_DATA"/machines/nvidia/*.txt; do
        awk '/^# [a-z]+ ::/ { inside = /idle :: query \(-q\)/ } inside' "$machine" >details
        report details
        expect "(gpus | map(.peak_power_watts)) == [$(awk '/^    [^ ]/ { inside = /^    GPU Power Readings/ }
            inside && /Instantaneous Power Draw/ { print $(NF - 1) }' details | paste -sd,)] and gpus[0].model != null"
        awk '/^# [a-z]+ ::/ { inside = /idle :: nvidia-smi \(default/ } inside' "$machine" >table
        [[ -s table ]] || continue
        report table
        expect "(gpus | map(.peak_power_watts)) == [$(grep -oP '\d+(?=W / +\d+W)' table | paste -sd,)]"
    done
}

@test "real captures are read, or refused with the option that settles it" {
    need_data
    cd "$GPUWARD_TEST_DATA/smi"
    report h100.query.csv
    expect 'warned("import.single") and (gpus[0] | .model == "NVIDIA H100 80GB HBM3" and .power_limit_watts == 700)'
    report v100s_units_no_power_column.csv
    expect 'warned("import.power") and gpus[0].utilization_ratio > 0'
    for gpu in h100 h100_mig h200 l40s; do
        report $gpu.dmon.txt --interval 1s
        expect '.gpu_energy.joules > 0'
        refused 1 'it lists processes' report $gpu.pmon.txt
    done
    refused 1 --columns report noheader_units_5s.csv
    report noheader_units_5s.csv --columns timestamp,utilization.gpu,utilization.memory,memory.used,memory.free,temperature.gpu,power.draw
    expect '.wall_seconds > 1000 and gpus[0].min_power_watts < 12'
}

@test "Slurm's node files and its merged file give sh5util's totals" {
    need_data
    for release in 22.05 26.05; do
        cd "$GPUWARD_TEST_DATA/slurm-hdf5/$release"
        totals=$(jq -R 'split(",")' totals.csv | jq -sc '.[0] as $names | .[1:] | map([$names, .] | transpose | map({(.[0]): .[1]}) | add)')
        for files in merged.h5 '1_*.h5' '*.h5'; do
            rm -rf "$WORK/rec"
            # shellcheck disable=SC2086
            gpuward import $files -o "$WORK/rec" 2>/dev/null
            load_report "$WORK/rec"
            expect "[.nodes[] | .name as \$node | .tasks[] | {key: \"\\(.step) \\(\$node) \\(.task)\", value: .}] | from_entries as \$ours
                | length == ($totals | length) and ($totals | all(. as \$slurm | \$ours[\"\\(.Step) \\(.Node) \\(.Series)\"]
                | (.cpu_seconds | near(\$slurm.Sum_CPUTime | tonumber; 0.001)) and (.read_bytes | mib | near(\$slurm.Sum_ReadMB | tonumber; 0.001))
                    and (.peak_memory_bytes // 0) == 1024 * (\$slurm.Max_RSS | tonumber)))"
            expect "([.nodes[].gpus[]] == []) and warned(\"import.memory\") == ($release == 22.05)"
        done
    done
}

@test "Slurm's file, imported and exported, has Slurm's own layout" {
    need_data
    need_tool h5dump
    layout() {
        h5dump -A "$1" | sed -e 1d -e '/DATASPACE.*UNLIMITED/d' -e '/ATTRIBUTE "\(Writer\|Number of Nodes\)"/,/^ *}$/d' -e '/^ *}$/d' |
            grep -E 'GROUP|DATASET|ATTRIBUTE|H5T_(STD|IEEE)|"n[12]"'
    }
    gpuward export "$GPUWARD_TEST_DATA/slurm-hdf5/26.05/merged.h5" -o ours.h5
    diff <(layout "$GPUWARD_TEST_DATA/slurm-hdf5/26.05/merged.h5") <(layout ours.h5)
}
