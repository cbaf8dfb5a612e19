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
