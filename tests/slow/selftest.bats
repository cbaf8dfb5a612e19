#!/usr/bin/env bats
# The self-test's stages that take real time, on the simulator.

load ../support/common
load ../support/health
load ../support/doctor

RELEASE=${GPUWARD_GUEST_BUILD:-$SOURCE/build/release}

# beside NAME STAGES GPU: run it in the background, on a simulated node of its own.
beside() {
    echo "Gpu=$3" >"$1"
    GPUWARD_SIM=$WORK/$1 start gpuward doctor --selftest --json --only "$2" >"$1.json"
}

# ended NAME PASSED
ended() {
    cp "$1.json" report.json
    expect ".passed == $2"
}

@test "each fault of a sensor or a driver shows in its own stage" {
    beside gain energy 'V100 CounterGain=1.4'
    beside stuck sensor,energy 'H100 StuckFrom=0'
    beside none sensor,energy 'P100'
    beside flat energy 'T4 Busy=10'
    beside blocks slowdown 'H100 Fault=nvmlDeviceGetTotalEnergyConsumption Delay=0.06 Blocks=yes'
    beside hangs calls,cuda 'H100 Fault=nvmlDeviceGetPersistenceMode Hang=yes'
    beside unlisted layer3 'H100 Fault=nvmlDeviceGetComputeRunningProcesses_v2 Code=3'
    beside busy cuda 'H100 Load=0.5' 2>busy.said
    beside joined sensor,slowdown,layer2 "H100 Log=$WORK/joined.calls"
    eventually grep -q nvmlDeviceGetTotalEnergyConsumption joined.calls
    GPUWARD_SIM=$WORK/joined gpusim-load 12 3>&-
    wait "${STARTED[@]}" || true

    ended gain false && stage_is energy fail 'of integrated power' '.counter_joules / .integrated_joules | near(1.4; 0.15)'
    ended stuck false && stage_is sensor fail 'the counter stands still' && stage_is energy fail 'stood still'
    ended none true && stage_is energy skip 'no energy counter; the load took power from 30 W to 220 W'
    ended flat true && stage_is energy warn 'from 10 W to 10 W'
    ended blocks false && stage_is slowdown fail 'slower' '.slowdown_ratio > 0.3'
    ended hangs false && stage_is calls fail 'no answer from nvmlDeviceGetPersistenceMode in 15.0 s' && stage_is cuda pass
    ended unlisted false && stage_is layer3 fail 'the driver gives no entry for a process that took 2.12 GiB'
    contains "$(<busy.said)" 'it is 50% busy'
    ended joined false && stage_is slowdown fail 'the GPU is no longer free: process' && stage_is layer2 skip stopped
}

# A CuPy that is only the driver's allocations, since NVIDIA's runtime does not start on the simulator.
write_cupy() {
    mkdir python
    cat >python/cupy.py <<END
import ctypes, types
__version__ = "stand-in"
driver, context = ctypes.CDLL("$WORK/driver/libcuda.so.1"), ctypes.c_void_p()
assert not (driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) or driver.cuCtxSetCurrent(context))
class ones:
    def __init__(self, count, dtype):
        self.address = ctypes.c_uint64()
        if driver.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(4 * count)):
            raise MemoryError
    def __del__(self): driver.cuMemFree_v2(self.address)
    def __getitem__(self, part): return types.SimpleNamespace(sum=lambda: part.stop)
def memGetInfo():
    sizes = ctypes.c_size_t(), ctypes.c_size_t()
    driver.cuMemGetInfo_v2(*map(ctypes.byref, sizes))
    return [size.value for size in sizes]
cuda = types.SimpleNamespace(is_available=lambda: True, runtime=types.SimpleNamespace(memGetInfo=memGetInfo),
                             memory=types.SimpleNamespace(OutOfMemoryError=MemoryError))
END
    echo 'raise ModuleNotFoundError(name=__name__)' | tee python/torch.py >python/jax.py
    export PYTHONPATH=$WORK/python PYTHONDONTWRITEBYTECODE=1
}

@test "tests/gpu/run passes the whole self-test on the simulator, and holds a framework to its cap" {
    [[ -x $RELEASE/gpuward ]] || skip 'there is no release build; scripts/test --all makes one'
    need_tool python3
    gpu_node 'H100 Unowned=4096' 'H100 Context=500'
    cp -L "$RELEASE"/sim/driver/*.so.1 driver/
    write_cupy
    OUT=results GPUWARD=$RELEASE/gpuward "$SOURCE/tests/gpu/run" >said 3>&- || fail "$(<said)"
    summary=$(<results/summary.txt)
    contains "$summary" 'H100 at 0000:11:00.0'
    contains "$summary" 'Stages: 8 passed, 1 skipped.'
    contains "$summary" 'the load took power from 70 W to 600 W'
    contains "$summary" 'PyTorch expandable skip torch is not installed'
    contains "$summary" 'CuPy pass held 3584 of 4096 MiB'
    contains "$(python3 "$SOURCE/tests/gpu/frameworks.py" cupy 4096 2>&1)" 'it took 4352 MiB under a cap of 4096'
}

@test "tests/gpu/run says what a bare machine lacks" {
    mkdir -p tree/{tests,scripts} && cp -r "$SOURCE/tests/gpu" tree/tests/ && cp "$SOURCE/scripts/needs.bash" tree/scripts/
    CC=false PATH=/usr/bin:/bin OUT=results tree/tests/gpu/run --build 2>said && fail 'it passed'
    contains "$(<said)" jansson
    contains "$(<said)" 'copy its build/gpu here'
}

@test "on cgroup v2, the driver's limit is tried in a cgroup of its own, which is then gone" {
    need_root
    [[ $(uname -m) == x86_64 ]] && command -v apt-get >/dev/null || skip 'host: needs Debian on x86-64'
    need_tool qemu-system-x86_64
    cd "$SOURCE"
    tests/guest/vm build/guest env "BUILD=$RELEASE" bash tests/support/selftest-in-guest >"$WORK/said" 3>&- || fail "$(<"$WORK/said")"
    said=$(<"$WORK/said")
    contains "$said" 'Limits=yes: Cap: the driver pass held 9 of 10 paths'
    contains "$said" 'LimitsIgnored=yes: Cap: the driver fail held 0 of 10 paths'
    contains "$said" "below: Cap: the driver skip this process's cgroup does not hand down the misc controller"
    contains "$said" 'killed: left [] handed down []'
}
