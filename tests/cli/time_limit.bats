#!/usr/bin/env bats
# The time limit that scripts/test gives each file of tests.
# shellcheck disable=SC2016

load ../support/common

# limited SECONDS COMMAND...: its output is in $OUT, and its exit status in $CODE.
limited() {
    CODE=0
    OUT=$(GPUWARD_TEST_GRACE=${GRACE:-30} "$SOURCE/scripts/time-limit" "$@" 3>&-) || CODE=$?
}

@test "a file that ends in time keeps its output and its status" {
    limited 60 sh -c 'echo out; echo err >&2; exit 124'
    same "$CODE/$OUT" $'124/out\nerr'
}

@test "a test that hangs fails by name, with what it printed, and is torn down" {
    printf '%s\n' 'teardown() { touch torn-down; }' '@test "quick" { true; }' \
        '@test "stuck" { echo last words; sleep 600; }' >hangs.bats
    limited 4 "$BATS_ROOT/bin/bats" --tap hangs.bats
    holds "$CODE != 0"
    contains "$OUT" 'ok 1 quick not ok 2 stuck'
    contains "$OUT" 'last words'
    contains "$OUT" 'not ok - hangs.bats did not end within 4 s'
    [[ -e torn-down ]]
}

@test "processes that ignore the signal, or have left the group, are ended too" {
    echo 'trap "" INT TERM; setsid sleep 600 & echo $! >away; env -i sleep 600 & echo $! >bare; echo begun; wait' >deaf
    GRACE=1 limited 2 sh deaf
    holds "$CODE != 0"
    contains "$OUT" 'begun not ok - deaf did not end within 2 s'
    eventually is_gone "$(<away)"
    eventually is_gone "$(<bare)"
}
