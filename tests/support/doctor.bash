# Reading what doctor finds, and doing as it says; load it after common.

# The steps of the last report, as an administrator would take them.  No test has a systemd.
apply_fixes() {
    local action file line count text
    while IFS= read -rd '' action && IFS= read -rd '' file && IFS= read -rd '' line &&
        IFS= read -rd '' count && IFS= read -rd '' text; do
        case $action in
        add) printf '%s\n' "$text" >>"$file" ;;
        run) [[ $text == systemctl* ]] || sh -c "$text" ;;
        replace) # the other lines keep their numbers
            TEXT=$text awk -v first="$line" -v count="$count" \
                'NR == first { print ENVIRON["TEXT"]; next } { print (NR > first && NR < first + count ? "" : $0) }' \
                "$file" >"$WORK/edited"
            cat "$WORK/edited" >"$file"
            ;;
        *) fail "unknown action $action" ;;
        esac
    done < <(jq -r '.sources[].fix[] | (.action, .file, .line, .line_count, .text) | tostring | @base64' "$WORK/report.json" |
        while read -r field; do base64 -d <<<"$field" && printf '\0'; done)
}

# row_is ID STATUS [TEXT]
row_is() {
    same "$1 $(jq -r --arg id "$1" '.sources[] | select(.id == $id) | .status' "$WORK/report.json")" "$1 $2" ||
        fail "$(jq -c --arg id "$1" '.sources[] | select(.id == $id)' "$WORK/report.json")"
    contains "$(jq -r --arg id "$1" '.sources[] | select(.id == $id) | .text' "$WORK/report.json")" "${3:-}"
}

# steps_are ID STEP...: each is "ACTION FILE:LINE TEXT", less what it does not have.
steps_are() {
    same "$(jq -r --arg id "$1" '.sources[] | select(.id == $id) | .fix[]
        | [.action, ([.file, .line] | map(values | tostring) | join(":")), .text] | map(select(. != "")) | join(" ")' \
        "$WORK/report.json")" "$(printf '%s\n' "${@:2}")"
}

site_is_quiet() {
    expect '.sources | map(select(.section == "site" and (.id | startswith("cap.") | not)))
        | length >= 12 and all(.status == "ok" and .fix == [])'
}

# selftest STATUS [OPTION...]: run it, expect this exit status, and load its JSON.
selftest() {
    gw doctor --selftest --json "${@:2}"
    [[ $CODE == "$1" ]] || fail "exit status $CODE" "$ERR" "$(jq -c '.stages[] | [.id, .status, .text]' <<<"$OUT")"
    cp "$WORK/stdout" "$WORK/report.json"
}

# stage_is NAME STATUS [TEXT [CONDITION]]
stage_is() {
    jq --arg id "$1" '.stages[] | select(.id == $id)' "$WORK/report.json" >"$WORK/stage.json"
    expect ".status == \"$2\" and (${4:-true})" "$WORK/stage.json"
    contains "$(jq -r .text "$WORK/stage.json")" "${3:-}"
}

# What doctor, check, explain and plan say of the hardware in the tree $1, less what varies by itself.
# A snapshot's stand-ins are left out with the ids that they replace.
hardware_answers() {
    local command
    gw doctor --json --sysroot "$1"
    jq '.sources[] | select(.id | test("^(gpu|node|cpu)")) | [.id, .status, .text, .gpu_pci, .selected]' <<<"$OUT"
    for command in check explain; do
        gw $command --json --sysroot "$1"
        jq 'del(.. | objects | .seconds, .gpu_uuid, .message, .line)' <<<"$OUT"
    done
    [[ -x $BUILD/gpuward-topology ]] || return 0
    gw plan --node here --slurm-version 24.11 --sysroot "$1"
    echo "$CODE $OUT $ERR"
}

# Take a snapshot of the tree $1, and unpack it here.
snapshot() {
    rm -rf gpuward-snapshot
    gw doctor --snapshot node.tar.gz --sysroot "$1"
    [[ $CODE == 0 ]] || fail "$ERR"
    same "$("${WRAPPER[@]}" tar -xf node.tar.gz 2>&1)" ''
}

# The answers are left in $WORK/original.
replays() {
    hardware_answers "$1" >"$WORK/original"
    hardware_answers gpuward-snapshot >"$WORK/replayed"
    diff "$WORK/original" "$WORK/replayed"
}

# reveals_none TEXT...: in no name, link, file or header of the archive.
reveals_none() {
    local text
    for text; do
        same "$(zcat node.tar.gz | grep -aoiF -m 1 -- "$text" | head -n 1)" ''
    done
}

# Its JSON is for expect() to read.
examine() {
    gw doctor --json
    same "$CODE" 0
    cp "$WORK/stdout" "$WORK/report.json"
}
