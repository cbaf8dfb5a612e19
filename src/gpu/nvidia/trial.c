/* This file makes the self-test's CUDA context, and runs its load. */
#include "gpu/nvidia/trial.h"

#include <math.h>

#include "base/clock.h"

/* A kernel has twice the threads that the largest GPU holds at once. */
enum { BLOCKS = 2560, THREADS = 256, FIRST_ROUNDS = 16, MOST_ROUNDS = 1 << 22 };

#define KERNEL_S 0.001

/* The kernel runs four chains of x = x * x - 1.9, which never settles and never grows: a GPU draws
 * little power for values that stay the same.  The sum is stored only to keep the compiler from
 * dropping the loop.
 */
const char gpu_trial_ptx[] = ".version 3.2\n"
                             ".target sm_30\n"
                             ".address_size 64\n"
                             ".visible .entry churn(.param .u64 out, .param .u32 rounds)\n"
                             "{\n"
                             "    .reg .pred %p;\n"
                             "    .reg .u32 %r<2>;\n"
                             "    .reg .u64 %rd<2>;\n"
                             "    .reg .f32 %f<4>;\n"
                             "    ld.param.u64 %rd0, [out];\n"
                             "    ld.param.u32 %r0, [rounds];\n"
                             "    mov.u32 %r1, %tid.x;\n"
                             "    cvt.rn.f32.u32 %f0, %r1;\n"
                             "    fma.rn.f32 %f0, %f0, 0.001, 0.25;\n"
                             "    add.f32 %f1, %f0, 0.25;\n"
                             "    add.f32 %f2, %f1, 0.25;\n"
                             "    add.f32 %f3, %f2, 0.25;\n"
                             "again:\n"
                             "    fma.rn.f32 %f0, %f0, %f0, -1.9;\n"
                             "    fma.rn.f32 %f1, %f1, %f1, -1.9;\n"
                             "    fma.rn.f32 %f2, %f2, %f2, -1.9;\n"
                             "    fma.rn.f32 %f3, %f3, %f3, -1.9;\n"
                             "    sub.u32 %r0, %r0, 1;\n"
                             "    setp.ne.u32 %p, %r0, 0;\n"
                             "    @%p bra again;\n"
                             "    add.f32 %f0, %f0, %f1;\n"
                             "    add.f32 %f2, %f2, %f3;\n"
                             "    add.f32 %f0, %f0, %f2;\n"
                             "    cvta.to.global.u64 %rd0, %rd0;\n"
                             "    mul.wide.u32 %rd1, %r1, 4;\n"
                             "    add.u64 %rd0, %rd0, %rd1;\n"
                             "    st.global.f32 [%rd0], %f0;\n"
                             "    ret;\n"
                             "}\n";

int trial_failure(struct gpu_trial *trial, struct err *err)
{
    for (size_t i = 0; i < GPU_FAULT_COUNT; i++)
        if (*trial->errors.faults[i])
            err_format(err, 0, "%s", trial->errors.faults[i]);
    trial->errors = (struct driver_errors){0};
    return -1;
}

struct gpu_trial *gpu_trial_open(const struct gpu_options *options, const char *uuid,
                                 struct err *err)
{
    static struct gpu_trial trial;

    if (nvidia_session_open(&trial.session, options, uuid, &trial.errors))
        return &trial;
    trial_failure(&trial, err);
    return NULL;
}

int gpu_trial_memory(struct gpu_trial *trial, uint64_t *free_bytes, uint64_t *total_bytes,
                     struct err *err)
{
    size_t free_size = 0;
    size_t total_size = 0;

    if (!CUDA_DO(&trial->session, cuMemGetInfo_v2, &free_size, &total_size))
        return trial_failure(trial, err);
    *free_bytes = free_size;
    *total_bytes = total_size;
    return 0;
}

/* Run the kernel once, and wait for it.  Return false if CUDA fails. */
static bool run_kernel(struct gpu_trial *trial)
{
    void *arguments[] = {&trial->results, &trial->rounds};

    if (!CUDA_DO(&trial->session, cuLaunchKernel, trial->kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0,
                 NULL, arguments, NULL))
        return false;
    return CUDA_DO(&trial->session, cuCtxSynchronize);
}

/* Load the kernel, and double its rounds until it takes KERNEL_S.  The quickest of three runs
 * counts, since anything may delay one.  Return false if CUDA fails. */
static bool prepare_kernel(struct gpu_trial *trial)
{
    CUmodule module;

    if (!CUDA_DO(&trial->session, cuMemAlloc_v2, &trial->results, THREADS * sizeof(float)) ||
        !CUDA_DO(&trial->session, cuModuleLoadData, &module, gpu_trial_ptx) ||
        !CUDA_DO(&trial->session, cuModuleGetFunction, &trial->kernel, module, "churn"))
        return false;
    for (trial->rounds = FIRST_ROUNDS; trial->rounds < MOST_ROUNDS; trial->rounds *= 2) {
        double least_s = INFINITY;

        for (int i = 0; i < 3; i++) {
            int64_t began_us = clock_now_us();

            if (!run_kernel(trial))
                return false;
            least_s = fmin(least_s, clock_seconds(clock_now_us() - began_us));
        }
        if (least_s >= KERNEL_S)
            break;
    }
    return true;
}

int gpu_trial_work(struct gpu_trial *trial, int64_t duration_us, double *per_second,
                   struct err *err)
{
    if (trial->rounds == 0 && !prepare_kernel(trial))
        return trial_failure(trial, err);

    int64_t began_us = clock_now_us();
    double kernels = 0;
    do {
        if (!run_kernel(trial))
            return trial_failure(trial, err);
        kernels++;
    } while (clock_now_us() < began_us + duration_us);

    int64_t took_us = clock_now_us() - began_us;
    *per_second = kernels / clock_seconds(MAX(took_us, 1));
    return 0;
}
