# How hard the GPU driver is asked, on the simulator.  bench/run sources this.
# shellcheck disable=SC2016,SC2154 # that sets top

# simulated_node LINE...: its calls are logged to the file `calls`.
simulated_node() {
    rm -rf rec calls driver scenario*
    mkdir -p root driver && cp -L "$top"/build/bench/sim/driver/*.so.1 driver/
    printf 'DriverDir=driver\nSysRoot=root\nStateDir=state\nMetricsDir=metrics\n' >node.conf
    printf '%s\n' "Log=$PWD/calls" "$@" >scenario
    export GPUWARD_SIM=$PWD/scenario
}

# call_rate FROM UNTIL [PATTERN]: calls a second, between those seconds after the first.
call_rate() {
    awk -v from="$1" -v until="$2" -v pattern="${3:-.}" 'NR == 1 { first = $1 }
        $1 - first >= from && $1 - first < until && $2 ~ pattern { count++ }
        END { print count / (until - from) }' calls
}

# Each GPU has a process, and with `churn` its memory changes several times a second.
run_on_eight() {
    gpuward run -q -o rec --config node.conf sh -c 'for gpu in 0 1 2 3 4 5 6 7; do
        if [ "$0" = churn ]; then for i in $(seq 30); do gpusim-load -g $gpu -m $((i * 100)) 0.33; done &
        fi; gpusim-load -g $gpu -m 2000 $1 & done; wait' "$@"
}

calls() (
    local eight=(Gpu=H100{,,,,,,,}) slow_lists list_s=0.0045 run
    slow_lists=("Fault=nvmlDeviceGet"{Compute,Graphics,MPSCompute}"RunningProcesses_v3 Delay=$list_s")
    PATH=$PATH:$top/build/bench/sim

    echo 'Calls a second to eight H100s, each with a process'
    simulated_node "${eight[@]}" && run_on_eight steady 51
    row 'in the first 30 s' '%7.0f    ' "$(call_rate 0 30)" 'under 250'
    row 'afterwards' '%7.0f    ' "$(call_rate 30 50)" 'under 120'

    echo 'Time in the calls that lock the driver, where each takes 4.5 ms'
    simulated_node "${eight[@]}" "${slow_lists[@]}" && run_on_eight churn 51
    row 'run, first 30 s, with memory changing for 10' '%7.2f %%  ' "100 * $list_s * $(call_rate 0 30 Running)" 'under 2'
    row 'run, afterwards' '%7.2f %%  ' "100 * $list_s * $(call_rate 30 50 Running)" 'under 2'
    if ((EUID == 0)); then
        simulated_node "${eight[@]}" "${slow_lists[@]}" "Process=$$ Memory=2000 On="{0..7}
        timeout 31 gpuward watch --config node.conf 2>/dev/null || true
        row 'watch' '%7.2f %%  ' "100 * $list_s * $(call_rate 0 30 Running)" 'under 2'
    fi

    echo 'Forty runs of 50 ms on an H100'
    simulated_node Gpu=H100
    for run in {1..40}; do
        gpuward run -q -o "rec/$run" --config node.conf gpusim-load 0.05
        sleep "0.$((run * 37 % 100 + 200))"
    done
    row 'their energy, off by' '%+7.1f %%  ' "$(gpuward report --json rec/* |
        jq '.totals | 100 * (.gpu_energy.joules / (40 * 0.05 * 530 + .wall_seconds * 70) - 1)')" 'within 10'
)
