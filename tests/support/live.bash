# For the tests of top and of watch's files; load it after common.
# shellcheck disable=SC2153,SC2154 # gw() sets CODE, and cluster_prepare() C

# Run `gpuward top --json`, which must succeed, for expect() to read.
look() {
    gw top --json "$@"
    [[ $CODE == 0 ]] || fail "exit status $CODE" "$ERR"
    cp "$WORK/stdout" "$WORK/report.json"
}

# metric 'NAME[{LABEL...]' [FILE]: the values of the samples that match this pattern, on one line.
metric() {
    awk -v pattern="^${1/\{/[{].*}" '$0 ~ pattern (pattern ~ /[{]/ ? "" : "[ {]") { print $NF }' "${2:-$METRICS}" | xargs
}

metric_is() {
    [[ $(metric "$1") == "$2" ]]
}

# It waits, and then says what was there.
await_metric() {
    eventually metric_is "$@" || fail "it is: $(metric "$1")"
}

terminal() {
    tmux -u -S "$WORK/tmux" -f /dev/null "$@" 3>&-
}

# open_screen COLUMNS ROWS COMMAND: when that ends, the screen shows its status.
open_screen() {
    need_tool tmux
    terminal new-session -d -x "$1" -y "$2" env "PATH=$PATH" LC_ALL=C.UTF-8 sh -c "$3; echo status \$?; sleep 60"
}

# Not by ending tmux: a hang-up during LeakSanitizer's last check leaves that spinning for ever.
close_screen() {
    terminal send-keys q
    await_screen '^status 0'
}

screen() {
    terminal capture-pane -p
}

screen_has() {
    screen | grep -qE -- "$1"
}

screen_lacks() {
    ! screen_has "$1"
}

await_screen() {
    eventually screen_has "$1" || fail "$(screen)"
}

# A node whose metrics go to $METRICS.  Each argument is a GPU.
watched_node() {
    gpu_node "$@"
    own_node
    configure MetricsDir=metrics MetricsInterval=0
    METRICS=$WORK/metrics/gpuward.prom
}
