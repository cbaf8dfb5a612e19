/* The proof that CUDA works: a context, an allocation, a kernel, and its results read back. */
#include "gpu/health_backend.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "gpu/cuda_api.h"

#define LIBRARY "libcuda.so.1"

enum { THREADS = 256, MULTIPLIER = 747796405 };

/* out[thread] = thread * MULTIPLIER + seed.  The driver compiles it for whatever GPU it has, from
 * Kepler on. */
const char gpu_health_ptx[] = ".version 3.2\n"
                              ".target sm_30\n"
                              ".address_size 64\n"
                              ".visible .entry fill(.param .u64 out, .param .u32 seed)\n"
                              "{\n"
                              "    .reg .u32 %r<3>;\n"
                              "    .reg .u64 %rd<2>;\n"
                              "    ld.param.u64 %rd0, [out];\n"
                              "    ld.param.u32 %r0, [seed];\n"
                              "    mov.u32 %r1, %tid.x;\n"
                              "    mad.lo.u32 %r2, %r1, 747796405, %r0;\n"
                              "    cvta.to.global.u64 %rd0, %rd0;\n"
                              "    mul.wide.u32 %rd1, %r1, 4;\n"
                              "    add.u64 %rd0, %rd0, %rd1;\n"
                              "    st.global.u32 [%rd0], %r2;\n"
                              "    ret;\n"
                              "}\n";

struct session {
    void *cuda;
    int root;
    struct gpu_trail *trail;
};

static const struct {
    CUresult code;
    enum gpu_fault fault;
    const char *text;
} meanings[] = {
    {CUDA_ERROR_OUT_OF_MEMORY, GPU_FAULT_CUDA, "CUDA finds no free memory on it"},
    {CUDA_ERROR_STUB_LIBRARY, GPU_FAULT_NO_LIBRARY, LIBRARY " is the toolkit's stub for linking"},
    {CUDA_ERROR_DEVICE_UNAVAILABLE, GPU_FAULT_CUDA, "CUDA finds it busy or unavailable"},
    {CUDA_ERROR_NO_DEVICE, GPU_FAULT_CUDA, "CUDA does not see it, although NVML does"},
    {CUDA_ERROR_ECC_UNCORRECTABLE, GPU_FAULT_CUDA, "CUDA met an uncorrectable memory error"},
    {CUDA_ERROR_INVALID_PTX, GPU_FAULT_CUDA_NO_JIT, "the driver did not compile our test kernel"},
    {CUDA_ERROR_JIT_COMPILER_NOT_FOUND, GPU_FAULT_CUDA_NO_JIT,
     "the driver's PTX compiler, libnvidia-ptxjitcompiler, is missing"},
    {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, GPU_FAULT_CUDA_NO_JIT,
     "the driver does not take our test kernel's version of PTX"},
    {CUDA_ERROR_JIT_COMPILATION_DISABLED, GPU_FAULT_CUDA_NO_JIT, "compiling PTX is switched off"},
    {CUDA_ERROR_SYSTEM_NOT_READY, GPU_FAULT_FABRIC_MANAGER,
     "CUDA cannot start, because the fabric manager has not set up the NVSwitches"},
    {CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, GPU_FAULT_MISMATCH,
     LIBRARY " is from a forward-compatibility package that this GPU cannot use"},
};

static bool note(const struct session *session, CUresult code)
{
    struct gpu_trail *trail = session->trail;
    size_t i = 0;

    while (i < COUNT_OF(meanings) && meanings[i].code != code)
        i++;
    if (code == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
        nvidia_note_mismatch(session->root, session->cuda, LIBRARY, trail);
    else if (i < COUNT_OF(meanings))
        trail_fault(trail, meanings[i].fault, "%s (%s gave error %u)", meanings[i].text,
                    trail->step, code);
    else if (code != CUDA_SUCCESS)
        trail_fault(trail, GPU_FAULT_CUDA, "CUDA does not work on it (%s gave error %u)",
                    trail->step, code);
    return code == CUDA_SUCCESS;
}

static void *find(const struct session *session, const char *function)
{
    void *found = dlsym(session->cuda, function);

    trail_step(session->trail, function);
    if (!found)
        trail_fault(session->trail, GPU_FAULT_NO_LIBRARY, LIBRARY " lacks %s", function);
    return found;
}

#define DO(session, function, ...)                                                                 \
    ({                                                                                             \
        typeof(function) *found_ = (typeof(function) *)find(session, #function);                   \
        found_ != NULL &&note(session, found_(__VA_ARGS__));                                       \
    })

/* A user's settings for CUDA could hide the GPU or forbid compiling.  No cache is written, and we
 * are no client of MPS, whose daemon would stop a user's server to start one for us. */
static void choose_device(const char *uuid)
{
    for (char **variable = environ; variable && *variable;) {
        char name[256];

        text_copy_until(name, sizeof(name), *variable, '=');
        if (text_after(name, "CUDA_") && getenv(name) && unsetenv(name) == 0)
            variable = environ;
        else
            variable++;
    }
    setenv("CUDA_VISIBLE_DEVICES", uuid, 1);
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    setenv("CUDA_MPS_PIPE_DIRECTORY", "/dev/null", 1);
}

static void run_kernel(const struct session *session)
{
    /* So that what an earlier probe left in memory cannot pass for our results. */
    uint32_t seed = (uint32_t)clock_now_us(), results[THREADS];
    CUdeviceptr memory;
    CUfunction function;
    CUmodule module;
    unsigned wrong = 0;

    if (!DO(session, cuMemAlloc_v2, &memory, sizeof(results)) ||
        !DO(session, cuModuleLoadData, &module, gpu_health_ptx) ||
        !DO(session, cuModuleGetFunction, &function, module, "fill") ||
        !DO(session, cuLaunchKernel, function, 1, 1, 1, THREADS, 1, 1, 0, NULL,
            ((void *[]){&memory, &seed}), NULL) ||
        !DO(session, cuCtxSynchronize) ||
        !DO(session, cuMemcpyDtoH_v2, results, memory, sizeof(results)))
        return;
    for (uint32_t thread = 0; thread < THREADS; thread++)
        wrong += results[thread] != thread * MULTIPLIER + seed;
    if (wrong > 0)
        trail_fault(session->trail, GPU_FAULT_CUDA_WRONG_RESULT,
                    "a test kernel got %u of its %d results wrong", wrong, THREADS);
}

void gpu_health_exercise(const struct gpu_options *options, size_t unit, struct gpu_health *health)
{
    struct session session = {.root = options->root, .trail = &health->trail};
    CUcontext context;
    CUdevice device;

    choose_device(health->mig_on ? health->units[unit].slice : health->uuid);
    session.cuda = nvidia_load_noting(options, LIBRARY, session.trail);
    if (!session.cuda || !DO(&session, cuInit, 0) || !DO(&session, cuDeviceGet, &device, 0) ||
        !DO(&session, cuDevicePrimaryCtxRetain, &context, device))
        return;
    if (DO(&session, cuCtxSetCurrent, context))
        run_kernel(&session);

    /* This frees the memory and the module too.  Before CUDA 11, our exit does. */
    trail_step(session.trail, "cuDevicePrimaryCtxRelease");
    (void)CUDA_TRY(session.cuda, cuDevicePrimaryCtxRelease_v2, device);
}
