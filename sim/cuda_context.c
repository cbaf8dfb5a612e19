/* The simulated CUDA: contexts and streams.  Work is done as soon as it is queued. */
#include "board.h"
#include "cuda_state.h"
#include "gpu/nvidia/nvml_api.h"

enum { MAX_CONTEXTS = SIM_MAX_GPUS + 16, MAX_DEPTH = 8, MAX_STREAMS = 64 };

/* The primary ones come first, each at its device's ordinal. */
static struct CUctx_st contexts[MAX_CONTEXTS];
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local size_t top;

CUcontext cuda_current(void)
{
    CUcontext current = stack[top];

    return current && current->active && cuda_device(current->ordinal) ? current : NULL;
}

CUresult cuda_enter(const char *call)
{
    CUcontext current = cuda_current();

    if (!current)
        return cuda_device(0) ? CUDA_ERROR_INVALID_CONTEXT : CUDA_ERROR_NOT_INITIALIZED;
    return (CUresult)sim_enter(call, current->device->gpu) ?: current->failure;
}

bool cuda_has_context(CUdevice device)
{
    for (size_t i = 0; i < MAX_CONTEXTS; i++)
        if (contexts[i].active && contexts[i].ordinal == device)
            return true;
    return false;
}

static bool admits_a_context(const struct sim_gpu *gpu)
{
    struct sim_load other;

    return gpu->compute_mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
               ? board_processes(gpu, &other, 1) == 0
               : gpu->compute_mode != NVML_COMPUTEMODE_PROHIBITED;
}

static CUresult activate(CUcontext context, CUdevice device, const char *call)
{
    const struct cuda_device *found = cuda_device(device);
    CUresult code = found ? (CUresult)sim_enter(call, found->gpu) : CUDA_ERROR_INVALID_DEVICE;

    if (code != CUDA_SUCCESS || context->active)
        return code;
    if (!admits_a_context(found->gpu))
        return CUDA_ERROR_DEVICE_UNAVAILABLE;

    uint64_t bytes = (uint64_t)(found->gpu->context_mib * MIB);
    if ((code = cuda_take(device, bytes)) == CUDA_SUCCESS)
        *context = (struct CUctx_st){found, device, context->holders, true, bytes, CUDA_SUCCESS};
    return code;
}

static void deactivate(CUcontext context)
{
    if (!context->active)
        return;
    cuda_memory_release(context);
    context->active = false;
    cuda_give_back(context->ordinal, context->own_bytes);
}

CUresult cuda_context_grow(uint64_t bytes)
{
    CUresult code = cuda_take(cuda_current()->ordinal, bytes);

    cuda_current()->own_bytes += code == CUDA_SUCCESS ? bytes : 0;
    return code;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    CUresult code = activate(&contexts[cuda_device(device) ? device : 0], device, __func__);

    if (code == CUDA_SUCCESS)
        (*context = &contexts[device])->holders++;
    return code;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    if (!cuda_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    if (contexts[device].holders == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--contexts[device].holders == 0)
        deactivate(&contexts[device]);
    return (CUresult)sim_enter(__func__, cuda_device(device)->gpu);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    if (!cuda_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    deactivate(&contexts[device]);
    return (CUresult)sim_enter(__func__, cuda_device(device)->gpu);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned int *flags, int *active)
{
    if (!cuda_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *flags = 0;
    *active = contexts[device].active;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device)
{
    CUcontext spare = &contexts[SIM_MAX_GPUS];

    while (spare < contexts + MAX_CONTEXTS && spare->active)
        spare++;
    if (spare == contexts + MAX_CONTEXTS || flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    return activate(spare, device, __func__) ?: cuCtxPushCurrent_v2(*context = spare);
}

CUresult cuCtxCreate_v4(CUcontext *context, struct CUctxCreateParams_st *parameters,
                        unsigned int flags, CUdevice device)
{
    return parameters ? CUDA_ERROR_NOT_SUPPORTED : cuCtxCreate_v2(context, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    if (!context || !context->active || context < &contexts[SIM_MAX_GPUS])
        return CUDA_ERROR_INVALID_CONTEXT;
    deactivate(context);
    return stack[top] == context ? cuCtxPopCurrent_v2(NULL) : CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    stack[top] = context;
    return (CUresult)sim_enter(__func__, context ? context->device->gpu : NULL);
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    if (!context || top + 1 == MAX_DEPTH)
        return CUDA_ERROR_INVALID_VALUE;
    stack[++top] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    if (context)
        *context = stack[top];
    stack[top] = NULL;
    top -= top > 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = stack[top];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    if (!cuda_current())
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = cuda_current()->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    ENTER_CONTEXT();
    return limit == CU_LIMIT_MALLOC_HEAP_SIZE ? cuda_context_grow(value) : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    cuda_pools_synchronized();
    return cuda_enter(__func__);
}

/* 0, 1 and 2 stand for the current context's default streams. */
static bool is_default(CUstream stream)
{
    return (uintptr_t)stream <= 2;
}

CUresult cuStreamCreate(CUstream *stream, unsigned int flags)
{
    static struct CUstream_st streams[MAX_STREAMS];
    static size_t count;

    ENTER_CONTEXT();
    if (count == MAX_STREAMS || flags > 1)
        return CUDA_ERROR_INVALID_VALUE;
    (*stream = &streams[count++])->context = cuda_current();
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    *context = is_default(stream) ? cuda_current() : stream->context;
    return *context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUdevice cuda_stream_device(CUstream stream)
{
    CUcontext context;

    return cuStreamGetCtx(stream, &context) == CUDA_SUCCESS ? context->ordinal : -1;
}

CUgraph cuda_stream_capture(CUstream stream)
{
    return is_default(stream) ? NULL : stream->capture;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    if (cuda_stream_capture(stream))
        return CUDA_ERROR_INVALID_VALUE;
    cuda_pools_synchronized();
    return cuda_enter(__func__);
}
