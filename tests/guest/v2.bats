#!/usr/bin/env bats
# Run by ../slurm/cgroup_v2.bats, in a guest that is some twenty times slower than its host.

load ../support/common
load ../slurm/cluster
load ../slurm/profile
load ../slurm/cap

@test "on cgroup v2, each way finds the tasks and their cgroups, and peak finds the job's" {
    export WAIT=200
    profile_prepare
    use_plugin
    cluster_start PrologFlags=Contain MessageTimeout=60
    batch -N2 --gres=gpu:1 --mem=400 --gpuward=three <<'END'
gpuward run -q -o one srun sh -c 'sleep 1; workload hold 100 1; gpusim-load 2'
srun gpuward peak --json >peak
srun -N1 -n1 gpuward run -q -o killed sh -c 'sleep 2; workload hold 600 1' || true
END
    for way in one three; do
        load_report "$HOME_DIR/$way"
        expect '[.nodes[].tasks[] | select(.step == "1")] | length == 2 and
            all(.peak_memory_basis == "cgroup" and (.peak_memory_bytes | mib | near(110; 10)) and .oom_kills == 0)'
        expect '.nodes | length == 2 and all(.gpus | length == 1 and .[0].peak_power_watts > 500)'
    done
    expect 'warned("memory.killed")'
    jq -s . "$HOME_DIR/peak" >report.json
    expect 'length == 2 and all((.peak_memory_bytes | mib | . > 100 and . < 200) and (.memory_limit_bytes | mib) == 400)'

    # Before Linux 5.19 there is no memory.peak.
    cat >"$C/without-peak" <<'END'
job=/sys/fs/cgroup$(sed 's/^0:://; s|/step_.*||' /proc/self/cgroup)
mkdir /tmp/job && cat "$job/memory.current" >/tmp/job/memory.current
mount --bind /tmp/job "$job" && gpuward peak
END
    contains "$(admin srun -w n1 unshare --mount sh "$C/without-peak")" 'now (cgroup v2 keeps no peak before Linux 5.19)'
}

@test "on cgroup v2, a hard limit holds with no library, and keeps a job off its neighbour's GPU" {
    export WAIT=200
    GPUS=2 cap_prepare GpuMemoryCap=hard
    without_fence
    sed -i '1s/^/Limits=yes /' "$C/hosts/n1/driver/scenario"
    cluster_start MessageTimeout=60
    contend env -u LD_PRELOAD -u GPUWARD_CAP
    same "$GREEDY $VICTIM" '2 0'
    same "$(alice srun --gres=shard:2 sh -c 'echo "[$LD_PRELOAD]"; grep -c misc "/sys/fs/cgroup$(sed "s/^0:://; s|/step_.*||" /proc/self/cgroup)/cgroup.controllers"' | xargs)" '[] 1'
    same "$(alice srun --gres=gpu:1 sh -c 'for gpu in 0 1; do CUDA_VISIBLE_DEVICES=$gpu gpusim-alloc alloc 1G; echo $?; done' 2>/dev/null | xargs)" '0 2'
}
