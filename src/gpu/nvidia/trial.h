/* trial.h - what the files behind gpu/trial.h share. */
#ifndef GPU_NVIDIA_TRIAL_H
#define GPU_NVIDIA_TRIAL_H

#include "gpu/nvidia/cuda_memory_api.h"
#include "gpu/nvidia/session.h"
#include "gpu/trial.h"

struct gpu_trial {
    struct nvidia_session session;
    struct driver_errors errors;
    CUfunction kernel;
    CUdeviceptr results;
    uint32_t rounds; /* 0 until the kernel is loaded and sized */
};

/* Move the fault in trial->errors to `err`, and return -1. */
int trial_failure(struct gpu_trial *trial, struct err *err);

#endif
