# Do all the commands mean the same board by one index, address or UUID?  Load it after health.
# shellcheck disable=SC2153 # gw() sets CODE

# ask FILTER COMMAND...: what a command's JSON says, as sorted lines.
ask() {
    gw "${@:2}"
    jq -r "$1" <<<"$OUT" | sort -n
}

# Each of these prints a line for each board: its index, its address and its UUID.
boards_of_doctor() {
    ask '.sources[] | select(.id == "gpu") | "\(.title | split(" ")[-1]) \(.gpu_pci) \(.gpu_uuid)"' doctor --json
}

boards_of_top() {
    ask '.gpus[] | select(.slice | not) | "\(.gpu) \(.gpu_pci) \(.gpu_uuid)"' top --json
}

boards_of_watch() {
    gw watch --once
    sed -nE 's/^gpuward_gpu_info\{gpu="([0-9]+)",gpu_uuid="([^"]*)",gpu_pci="([^"]*)".*/\1 \3 \2/p' \
        "$WORK/metrics/gpuward.prom" | sed 's/ $/ null/' | sort -n
}

boards_of_run() {
    rm -rf "$WORK/rec"
    gw run -q -o "$WORK/rec" "$@" true
    ask '.nodes[0].gpus[] | "\(.index) \(.gpu_pci) \(.gpu_uuid)"' report --json "$WORK/rec"
}

# `check` prints no indexes, and leaves out a board whose health it cannot read.
check_agrees() {
    local found
    found=$(ask '.gpus[] | "\(.gpu_pci) \(.gpu_uuid)"' check --json --devices "$1")
    [[ -z $found && $(<"$WORK/stdout") == *gpu.unsupported* ]] || same "$found" "$2"
}

# all_commands_agree [BOARDS]: on the boards that doctor lists, and that are those if given.
# shellcheck disable=SC2120
all_commands_agree() {
    local boards index pci uuid name
    boards=$(boards_of_doctor)
    [[ -n $boards ]] || fail 'doctor lists no GPU' "$(<"$WORK/stdout")"
    [[ -z ${1:-} ]] || same "$(cut -d' ' -f2 <<<"$boards" | cut -c6-7 | xargs)" "$1"

    # Graphics whose energy is its CPU's has nothing for top and watch to show.
    same "$(boards_of_top)" "$(grep -v ' 0000:00:02.0 ' <<<"$boards" || true)"
    if ((EUID == 0)); then
        configure MetricsDir=metrics
        same "$(boards_of_watch)" "$(boards_of_top)"
    fi
    while read -r index pci uuid; do
        for name in "$index" "$pci" "$uuid"; do
            [[ $name != null ]] || continue
            same "$(boards_of_run --devices "$name")" "$index $pci $uuid"
            check_agrees "$name" "$pci $uuid"
        done
    done <<<"$boards"
}
