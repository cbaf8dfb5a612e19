# Made-up logs of nvidia-smi; load it after common.

# smi_log [GPUS [SECONDS [START]]]: ten rounds a second.  GPU n draws 100(n+1) W, and from half time
# 50.25 W more.  START is seconds into 2026-07-14.
# shellcheck disable=SC2120 # the tests give it arguments
smi_log() {
    awk -v gpus="${1:-2}" -v seconds="${2:-20}" -v start="${3:-36000}" 'BEGIN {
        print "timestamp, index, name, utilization.gpu [%], memory.used [MiB], temperature.gpu, power.draw [W]"
        for (tick = 0; tick <= 10 * seconds; tick++) {
            t = start + int(tick / 10)
            late = tick > 5 * seconds
            for (gpu = 0; gpu < gpus; gpu++)
                printf "2026/07/%02d %02d:%02d:%02d.%03d, %d, NVIDIA A100-SXM4-40GB, %d %%, %d MiB, %d, %.2f W\n",
                    14 + t / 86400, t / 3600 % 24, t / 60 % 60, t % 60, tick % 10 * 100 + gpu, gpu,
                    late ? 90 : 10, 12345 + gpu, 40 + 9 * gpu, 100 * (gpu + 1) + 50.25 * late
        }
    }'
}

# Only these columns, counted from 1, in this order.
columns() {
    awk -F', ' -v wanted="$*" '{
        count = split(wanted, field, " ")
        for (i = 1; i <= count; i++) printf "%s%s", $field[i], i < count ? ", " : "\n"
    }'
}

# report WORD...: `gpuward report --json`, which must succeed, for expect().
report() {
    gw report --json "$@"
    [[ $CODE == 0 ]] || fail "exit status $CODE" "$ERR"
    cp "$WORK/stdout" "$WORK/report.json"
}

FIGURES='[.wall_seconds, .start_unix_seconds, (.nodes[].gpus[] |
    .index, .model, .energy.joules, .energy.high_joules, .utilization_ratio, .peak_memory_bytes, .peak_power_watts)]'

# like_clean [OPTION...]: the log on stdin gives the figures of the clean one.
like_clean() {
    cat >log
    [[ -e clean.json ]] || { smi_log >clean.csv && gpuward report --json clean.csv >clean.json; }
    report log "$@"
    same "$(jq -c "$FIGURES" report.json)" "$(jq -c "$FIGURES" clean.json)"
}

# refused STATUS CAUSE WORD...: gpuward fails so, and prints no result.
refused() {
    gw "${@:3}"
    same "$CODE/$OUT" "$1/"
    contains "$ERR" "$2"
}

# Debian's Python has Debian's packages, whichever comes first on PATH.
need_python() {
    for PYTHON in python3 /usr/bin/python3; do
        ! "$PYTHON" -c "import $1" 2>/dev/null || return 0
    done
    skip "Python's $1 is not installed"
}
