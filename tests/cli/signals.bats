#!/usr/bin/env bats
# Each signal reaches the command exactly once.

load ../support/common

ROUNDS=10

start_logger() {
    start gpuward run -q -o rec workload "${1:-log-signals}" log
    eventually test -s log
    COMMAND=$(head -n 1 log)
}

repeat() {
    for ((round = 0; round < ROUNDS; round++)); do
        "$@"
        sleep 0.08
    done
}

# End the command, and print what it received as "COUNT SIGNAL" pairs.
received() {
    sleep 0.3
    kill -RTMAX "$COMMAND"
    eventually is_gone "$PID"
    tail -n +2 log | sort -n | uniq -c | xargs
}

@test "signals sent to us arrive once" {
    start_logger
    for signal in HUP INT QUIT USR1 PIPE ALRM TERM CHLD TSTP WINCH; do
        kill -s $signal "$PID"
        sleep 0.05
    done
    same "$(received)" '1 1 1 2 1 3 1 10 1 13 1 14 1 15 1 17 1 20 1 28'
}

@test "signals sent to the process group arrive once" {
    start_logger
    repeat kill -TERM -- "-$PID"
    same "$(received)" "$ROUNDS 15"
}

@test "signals sent to every process within 10 ms arrive once, in either order" {
    start_logger
    mapfile -t helpers < <(children 'gw-.*')
    repeat workload send-each 10 0.001 "$PID" "${helpers[@]}" "$COMMAND"
    repeat workload send-each 12 0.001 "$COMMAND" "${helpers[@]}" "$PID"
    same "$(received)" "$ROUNDS 10 $ROUNDS 12"
    load_report rec
    expect '.complete and quiet'
}

@test "a signal to the group does not cancel the next one to us" {
    start_logger
    repeat eval 'kill -USR1 -- -$PID; sleep 0.05; kill -USR1 $PID'
    same "$(received)" "$((2 * ROUNDS)) 10"
}

@test "a command that has left our group still gets each signal once" {
    start_logger log-signals-apart
    end_later "$COMMAND"
    mapfile -t helpers < <(children 'gw-.*')
    repeat kill -INT -- "-$PID"
    repeat workload send-each 15 0 "$PID" "$COMMAND" "${helpers[@]}"
    same "$(received)" "$ROUNDS 2 $ROUNDS 15"
}

@test "signals sent by name arrive once" {
    start_logger
    # Only this test's own session is searched.
    for pattern in gpuward '-f gpuward' '-f log-signals'; do
        # shellcheck disable=SC2046,SC2086
        workload send-each 15 0 $(pgrep -s "$PID" $pattern)
        sleep 0.1
    done
    same "$(received)" '3 15'
}

@test "queued signals keep their number and their value" {
    start_logger
    for value in 5 6 7; do
        workload send-value 40 $value "$PID"
    done
    same "$(received)" '1 40 value 5 1 40 value 6 1 40 value 7'
}

@test "a signal that comes before the command starts is not lost" {
    scenario 'Gpu=A100' 'Fault=nvmlInit_v2 Hang=yes'
    for sign in '' -; do
        start gpuward run -q touch ran
        eventually children gw-host >/dev/null
        kill -TERM -- "$sign$PID"
        wait "$PID" || same $? 143
        [[ ! -e ran ]]
    done
}

@test "we stop when the command stops, and go on when it alone is continued" {
    start gpuward run -q -o rec sh -c 'kill -STOP $$; exit 7'
    eventually state_is "$PID" T
    kill -CONT "$(children sh)"
    eventually is_gone "$PID"
    wait "$PID" || same $? 7
}

type_keys() {
    tmux -S "$WORK/tmux" send-keys "$@"
}

screen_shows() {
    tmux -S "$WORK/tmux" capture-pane -p -e -S -100 | grep -q -- "$1"
}

open_terminal() {
    need_tool tmux
    tmux -S "$WORK/tmux" -f /dev/null new-session -d -x 80 -y 40 env "PATH=$PATH" PS1='ready> ' HISTFILE= bash --norc 3>&-
    eventually screen_shows 'ready>'
}

@test "Ctrl-C arrives once" {
    open_terminal
    type_keys 'gpuward run -q workload log-signals log' Enter
    eventually test -s log
    COMMAND=$(head -n 1 log)
    PID=$(ps -o ppid= -p "$COMMAND" | xargs)
    repeat type_keys C-c
    same "$(received)" "$ROUNDS 2"
}

@test "the command has the terminal: it reads, stops on Ctrl-Z, resumes, and Ctrl-C ends a loop" {
    open_terminal
    type_keys 'for i in 1; do gpuward run sed s/^/got-/; done' Enter
    eventually compgen -G 'gpuward-*/*.gwr' >/dev/null
    type_keys one Enter
    eventually screen_shows got-one
    type_keys C-z
    eventually screen_shows Stopped
    type_keys fg Enter
    sleep 0.5
    type_keys two Enter C-d
    eventually screen_shows got-two
    eventually screen_shows $'\033\\[32m.*Finished in'

    type_keys 'clear; for i in 1 2; do NO_COLOR=1 gpuward run sh -c "touch ran$i; exec sleep 30"; done' Enter
    eventually test -e ran1
    type_keys C-c
    eventually screen_shows 'Ended by signal 2'
    lacks "$(tmux -S "$WORK/tmux" capture-pane -p -e)" '31m'
    sleep 0.5
    [[ ! -e ran2 ]]
}
