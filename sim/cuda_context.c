/* The simulated CUDA: contexts. */
#include "board.h"
#include "cuda_state.h"
#include "gpu/nvml_api.h"

static struct CUctx_st primary[SIM_MAX_GPUS];
static _Thread_local CUcontext current;

CUcontext cuda_current(void)
{
    return current && current->holders > 0 ? current : NULL;
}

CUresult cuda_enter(const char *call)
{
    if (!cuda_current())
        return CUDA_ERROR_INVALID_CONTEXT;
    return (CUresult)sim_enter(call, current->device->gpu) ?: current->failure;
}

static bool admits_a_context(const struct sim_gpu *gpu)
{
    struct sim_load other;

    return gpu->compute_mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
               ? board_processes(gpu, &other, 1) == 0
               : gpu->compute_mode != NVML_COMPUTEMODE_PROHIBITED;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    const struct cuda_device *found = cuda_device(device);
    CUresult code = found ? (CUresult)sim_enter(__func__, found->gpu) : CUDA_ERROR_INVALID_DEVICE;

    if (code != CUDA_SUCCESS)
        return code;
    if (primary[device].holders == 0 && !admits_a_context(found->gpu))
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    *context = &primary[device];
    primary[device].device = found;
    primary[device].holders++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    if (!cuda_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    if (primary[device].holders == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--primary[device].holders == 0) {
        cuda_memory_release(&primary[device]);
        primary[device].failure = CUDA_SUCCESS;
    }
    return (CUresult)sim_enter(__func__, cuda_device(device)->gpu);
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    current = context;
    return (CUresult)sim_enter(__func__, context ? context->device->gpu : NULL);
}

CUresult cuCtxSynchronize(void)
{
    return cuda_enter(__func__);
}
