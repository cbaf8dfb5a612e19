# The benchmarks of import, export and the page.  bench/run sources this.

# measured COMMAND...: sets `seconds` and `mib`, its CPU time and its peak memory.
measured() {
    rm -rf cost
    gpuward run -q -o cost --interval 1h "$@" >/dev/null
    read -r seconds mib < <(gpuward report --json cost | jq -r '"\(.cpu_seconds) \(.peak_memory_bytes / 1048576)"')
}

# write_log GPUS UNITS: 1 GB, of ten rounds a second.
write_log() {
    awk -v gpus="$1" -v units="$2" 'BEGIN {
        print "timestamp, index, name, utilization.gpu [%], memory.used [MiB], temperature.gpu, power.draw [W]"
        format = "%s.%03d, %d, NVIDIA A100-SXM4-40GB, " (units ? "%d %%, %d MiB, %d, %.2f W\n" : "%d, %d, %d, %.2f\n")
        for (t = 0; bytes < 1e9; t++) {
            second = sprintf("2026/07/%02d %02d:%02d:%02d", 1 + t / 86400, t / 3600 % 24, t / 60 % 60, t % 60)
            for (row = 0; row < 10 * gpus; row++) {
                line = sprintf(format, second, int(row / gpus) * 100 + row % gpus, row % gpus, 100 * rand(), 30000 + t % 999, 60 + t % 9, 250 + 99 * rand())
                bytes += length(line)
                printf "%s", line
            }
        }
    }' >log.csv
}

# repeat_log: 300 MB of the round on stdin, once a second, with the time for a leading @ and a power for WATTS.
repeat_log() {
    awk -v bytes=3e8 '{ lines[NR] = $0 } END {
        for (t = 0; bytes > 0; t++) {
            stamp = sprintf("Wed Jul %2d %02d:%02d:%02d 2026", 1 + t / 86400, t / 3600 % 24, t / 60 % 60, t % 60)
            for (i = 1; i <= NR; i++) {
                line = lines[i] ~ /^@/ ? stamp substr(lines[i], 2) : lines[i] # mawk keeps every replacement of sub()
                sub(/WATTS/, 200 + int(99 * rand()), line)
                print line
                bytes -= length(line)
            }
        }
    }' >log.csv
}

# race_awk PROGRAM: the least of three, by turns, with the log in the page cache.
race_awk() {
    local ours=1e9 peer=1e9 peak=0 _
    for _ in 1 2 3; do
        measured awk "$1 END { print sum }" log.csv
        peer=$(jq -n "[$peer, $seconds] | min")
        rm -rf rec
        measured gpuward import log.csv -o rec
        ours=$(jq -n "[$ours, $seconds] | min") peak=$(jq -n "[$peak, $mib] | max")
    done
    row "$(basename "$(readlink -f "$(command -v awk)")") sums the power column" '%7.2f s  ' "$peer"
    row 'gpuward import' '%7.2f s  ' "$ours"
    row 'gpuward / awk' '%7.2f    ' "$ours / $peer" 'at most 1'
    row 'peak memory' '%7.1f MiB' "$peak" 'under 64'
    rm -rf rec log.csv
}

# shellcheck disable=SC2016 # these are awk's programs
import() {
    local gpu rule=+-----------------------------------------+------------------------+----------------------+
    echo 'A 1 GB log of 8 GPUs, with units'
    write_log 8 1 && race_awk 'BEGIN { FS = "," } { sum += $7 }'
    echo 'A 1 GB log of one GPU, with no units'
    write_log 1 0 && race_awk 'BEGIN { FS = "," } { sum += $7 }'
    echo 'The table of 8 GPUs, 300 MB'
    for gpu in {0..7}; do
        ((gpu > 0)) || printf '%s\n' '@       ' $rule
        echo "|   $gpu  NVIDIA A100-SXM4-80GB          On  |   00000000:${gpu}7:00.0 Off |                    0 |"
        echo '| N/A   61C    P0            WATTSW /  400W |   20110MiB /  81920MiB |     96%      Default |'
        printf '%s\n' '|                                         |                        |             Disabled |' $rule
    done | repeat_log && race_awk '/W \// { sum += $5 }'
    echo 'rocm-smi of 8 GPUs, after a line from date, 300 MB'
    printf '%s\n' @ 'device,Temperature (Sensor junction) (C),Average Graphics Package Power (W),GPU use (%)' \
        card{0..7},61.0,WATTS.0,99 '' | repeat_log && race_awk 'BEGIN { FS = "," } { sum += $3 }'
}

# convert_run NODES GPUS SECONDS INTERVAL_S
convert_run() {
    local file
    rm -rf rec && make-recording rec "$@"
    measured gpuward report rec
    row 'report' '%7.2f s  ' "$seconds" "$(printf %.0f "$mib") MiB"
    for file in page.html run.csv trace.json job.h5; do
        if [[ $file == *.html ]]; then measured gpuward report rec --html $file; else measured gpuward export rec -o $file; fi
        row "$file, of $(($(wc -c <$file) / 1000)) kB" '%7.2f s  ' "$seconds" "$(printf %.0f "$mib") MiB"
        rm $file
    done
}

pages() {
    echo 'A day on one node with 8 GPUs, a row a second'
    convert_run 1 8 86400 1
    echo 'An hour on 1,000 nodes with 8 GPUs each, a row in 10 s; the page may have 2,000 kB'
    convert_run 1000 8 3600 10
}

meter() {
    [[ -d ${GPUWARD_TEST_DATA:-}/power ]] || { echo 'meter: GPUWARD_TEST_DATA has no power/ folder' && return; }
    echo "Against an external meter: docs/energy.md"
    "${top:?}/tests/support/meter-table" "$GPUWARD_TEST_DATA/power" 70 | awk -F'\t' '{
        printf "  %-15s %-11s meter %4.0f, plain %4.0f, ours %4.0f (%+.1f%% %+.1f%%); of %d windows %.2f%% hold it, median width %.1f%%\n",
            $1, $2, $3, $4, $6, 100 * ($5 / $6 - 1), 100 * ($7 / $6 - 1), $8, 100 * $9, 100 * $10 }'
}
