#!/usr/bin/env bats
# Runs that take their real time.

load ../support/common

@test "M10: 20.48 s at 247.5 W is 5.07 kJ" {
    scenario 'Gpu=A100 Idle=247.5'
    measure sleep 20.48
    expect '.gpu_energy.joules | near(5069; 40)'
}

@test "rows slow to one a second, and SIGKILL just before a write loses under 10 s" {
    scenario 'Gpu=V100 Idle=100'
    start gpuward run -o rec sleep 100
    sleep 47.2 # the file is written at 39.5 s and at 47.5 s
    kill_everything
    load_report rec
    expect '.state == "partial" and .wall_seconds > 37.2 and (watts | near(100; 1))'
    expect_rows task '.[-1].time_us - .[-6].time_us | near(5e6; 1e5)'
}

@test "the CPU time of a real build is the kernel's within 3%" {
    cmake -S "$SOURCE" -B build -G 'Unix Makefiles' >/dev/null
    gpuward run -q -o rec workload account make -C build -j2 >said
    read -r _ _ kernel < <(tail -n 1 said)
    load_report rec
    expect "$kernel > 3 and (.cpu_seconds / $kernel | near(1; 0.03))"
}

@test "the demo runs, and labels a simulated GPU" {
    unset SLURM_CONF GPUWARD_SIM
    OUT=$("$SOURCE/scripts/demo" --simulated 2>&1 3>&-)
    contains "$OUT" 'Finished in'
    contains "$OUT" 'Simulated H100'
    contains "$OUT" 'GPU figures above are simulated'
}
