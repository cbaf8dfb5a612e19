#!/usr/bin/env bats
# Too little memory costs measurements, and never the command.
# shellcheck disable=SC2016

load ../support/common

# ASan cannot run under a limit on memory.
use_release_build() {
    local release=${GPUWARD_RELEASE:-$SOURCE/build/release}
    [[ -x $release/gpuward ]] || skip 'there is no release build; scripts/test --all makes one'
    PATH=$release:$PATH
}

@test "if we run out of memory, the command's status stands and nothing passes for whole" {
    use_release_build
    start gpuward run -o rec sh -c ': >ran; until [ -e go ]; do sleep 0.05; done
        seq 200000 >>"$GPUWARD_MARKS"; sleep 0.5; exit 3' 2>stderr
    eventually test -e ran
    eventually load_report rec
    prlimit --pid "$PID" --data=4096:
    : >go
    await_end
    same "$CODE" 3
    contains "$(<stderr)" 'ran out of memory, so there is no summary'
    lacks "$(<stderr)" 'Phase'
    load_report rec
    expect '.complete == false and warned("recording.partial")'
    expect '.warnings[] | select(.id == "recording.partial").text | contains("ran out of memory")'
}

@test "a sampler that runs out of memory stops and is named, so no process goes missing in silence" {
    use_release_build
    start gpuward run -q -o rec sh -c ': >ran; until [ -e go ]; do sleep 0.05; done
        for i in $(seq 600); do sleep 1 & done; wait'
    eventually test -e ran
    prlimit --pid "$(children gw-host)" --data=4096:
    : >go
    await_end
    load_report rec
    expect '.exit_code == 0 and (.warnings[] | select(.id == "sampler.lost").text | contains("out of memory"))'
}
