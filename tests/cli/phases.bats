#!/usr/bin/env bats

load ../support/common

@test "marks split the report into phases that add up" {
    scenario 'Gpu=V100 Idle=40 Busy=240'
    measure --interval 1min sh -c 'gpuward mark load; workload burn 1 0.5
        gpuward mark train; gpusim-load 1.5; gpuward mark save; sleep 0.5'
    expect '.phases | map(.name) == [null, "load", "train", "save"]'
    expect '.phases[1].cpu_seconds | near(0.55; 0.1)'
    expect '.phases[2] | (.gpu_energy.joules - 40 * .wall_seconds | near(300; 12)) and .cpu_seconds < 0.15'
    expect '(.phases | map(.wall_seconds) | add) - .wall_seconds | near(0; 0.001)'
    expect '(.phases | map(.gpu_energy.joules) | add) - .gpu_energy.joules | near(0; 5)'
    [[ $ERR =~ train\ +1\.[5-7].\ s ]]
}

@test "a line is a mark however it is written" {
    measure sh -c 'for name in a b a; do echo $name >"$GPUWARD_MARKS"; sleep 0.3; done
        printf "\n  two words \r\nsp" >>"$GPUWARD_MARKS"; sleep 0.1; printf "lit\nlast" >>"$GPUWARD_MARKS"'
    expect '.phases[1:] | map([.name, .count])
        == [["a", 2], ["b", 1], ["two words", 1], ["split", 1], ["last", 1]]'
    expect '.phases[1].wall_seconds | near(0.6; 0.15)'
}

@test "a flood of marks is all counted" {
    measure sh -c 'seq 20000 | sed "s/.*[02468]$/even/; s/^[0-9].*/odd/" >>"$GPUWARD_MARKS"'
    expect '.phases[1:] | map(.count) == [10000, 10000]'
    expect '(.phases | map(.wall_seconds) | add) - .wall_seconds | near(0; 0.001)'
}

@test "a mark's text stays text" {
    measure sh -c 'printf "\033[2J\377\n" >>"$GPUWARD_MARKS"; sleep 0.2'
    expect '.phases[1].name == "\u001b[2J\ufffd"'
    contains "$ERR" '\x1b[2J'
}

@test "mark says what is wrong" {
    gw mark train
    same "$CODE" 1
    contains "$ERR" "not inside 'gpuward run'"
    gw mark $'two\nlines'
    same "$CODE" 2
    GPUWARD_MARKS=$WORK/gone gw mark train
    same "$CODE" 0
    contains "$ERR" 'the run has ended'
}

@test "a phase of a few milliseconds keeps its own work" {
    measure --interval 1min sh -c 'sleep 0.6; echo save >>"$GPUWARD_MARKS"; sleep 0.015
        head -c 2000000 /dev/zero >/dev/null
        echo idle >>"$GPUWARD_MARKS"; sleep 1'
    expect '.phases[1].written_bytes > 1000000'
}

@test "marks go on after their file is removed" {
    measure sh -c 'sleep 0.6; gpuward mark a; sleep 0.1; rm "$GPUWARD_MARKS"; sleep 0.2; gpuward mark b; sleep 0.1'
    expect '.phases | map(.name) == [null, "a", "b"]'
}

@test "the same name again is a new occurrence" {
    measure sh -c 'for i in 1 2 3; do gpuward mark epoch; sleep 0.1; done'
    expect '.phases[1:] | map([.name, .count]) == [["epoch", 3]]'
}

@test "a live report holds the phase that has just ended" {
    scenario Gpu=H100
    measure sh -c 'sleep 3.6; gpuward mark work; gpusim-load 1.5; gpuward mark log; gpuward report --json rec >live.json'
    expect '.state == "running" and (.phases[] | select(.name == "work").gpu_energy.joules | near(900; 120))' live.json
}

@test "a phase that is too short for the sensor has no energy, and no range exceeds the run's" {
    scenario Gpu=H100
    measure sh -c 'for i in $(seq 20); do
        echo step >>"$GPUWARD_MARKS"; gpusim-load 0.02; echo data >>"$GPUWARD_MARKS"; sleep 0.03
    done; gpuward mark long; gpusim-load 1.2'
    expect '.phases[1:] | map(.gpu_energy.joules != null) == [false, false, true]'
    expect 'warned("phases.too_short") and .phases[3].gpu_energy.high_joules <= .gpu_energy.high_joules'
}

@test "a phase keeps its rows in an export, however many marks follow" {
    scenario Gpu=H100
    measure bash -c 'gpuward mark load; sleep 1.2; yes "$(printf "a\nb")" | head -n 1100000 >>"$GPUWARD_MARKS"
        gpuward mark end; for i in {1..100}; do sleep 1; ! grep -qa "name.:[^.]end" rec/* || break; done'
    expect '.phases[2:] | map(.count) == [550000, 550000, 1]'
    gpuward export rec --format csv --series gpu -o - >gpus.csv
    holds "$(grep -c ',load,' gpus.csv) >= 8"
}

# From now on gw() runs where these folders have room for 128 KiB, and ours is still in sight.
in_small() {
    need_root
    unshare -m true || skip 'host: needs namespaces'
    cp "$BUILD/gpuward" . && PATH=$WORK:$PATH # the build may be in /tmp
    wrap_in unshare -m sh -c 'for folder in $0; do mount -t tmpfs -o size=128k none "$folder"; done
        mkdir -p "$PWD" && mount --no-canonicalize --bind . "$PWD" && exec "$@"' "$1"
}

@test "marks go on when /tmp is full, or becomes so" {
    in_small /tmp
    measure sh -ec 'cat /dev/zero >/tmp/fill || :
        for i in $(seq 40); do printf "%0199d\n" 1 2 3 4 5 6 7 8 9 10 >>"$GPUWARD_MARKS"; sleep 0.02; done
        sleep 0.3; gpuward mark last; sleep 0.1'
    expect '(.phases[1:-1] | map(.count) | add) == 400 and .phases[-1].name == "last"'
    WRAPPER+=(sh -c 'cat /dev/zero >/tmp/fill; exec "$@"' sh)
    measure sh -ec 'echo first >>"$GPUWARD_MARKS"; sleep 0.1'
    expect '.phases[-1].name == "first"'
}

@test "with no room anywhere a mark still succeeds, and the report says that it is lost" {
    in_small '/tmp /dev/shm'
    WRAPPER+=(sh -c 'cat /dev/zero | tee /tmp/fill >/dev/shm/fill; exec "$@"' sh)
    measure sh -ec 'echo first >>"$GPUWARD_MARKS"; gpuward mark second'
    expect '.phases == [] and warned("marks.file")'
}
