/* cuda_state.h - what the files of the simulated libcuda.so.1 share. */
#ifndef SIM_CUDA_STATE_H
#define SIM_CUDA_STATE_H

#include "gpu/cuda_api.h"
#include "scenario.h"

/* A board, or one MIG slice of it. */
struct cuda_device {
    const struct sim_gpu *gpu;
    size_t slice;
};

struct CUctx_st {
    const struct cuda_device *device;
    unsigned holders;
    CUresult failure; /* of a kernel; it shows in later calls, and ends the context's use */
};

/* NULL if cuInit() found no such device. */
const struct cuda_device *cuda_device(CUdevice ordinal);

/* The calling thread's; NULL if it has none. */
CUcontext cuda_current(void);

/* Why this call, which needs a current context, must fail; or CUDA_SUCCESS. */
CUresult cuda_enter(const char *call);

/* The first statement of every such call. */
#define ENTER_CONTEXT()                                                                            \
    do {                                                                                           \
        CUresult code_ = cuda_enter(__func__);                                                     \
        if (code_ != CUDA_SUCCESS)                                                                 \
            return code_;                                                                          \
    } while (0)

/* What stands for these bytes of device memory; NULL unless one allocation holds them all. */
void *cuda_memory_at(CUdeviceptr address, size_t size);

void cuda_memory_release(CUcontext context);

#endif
