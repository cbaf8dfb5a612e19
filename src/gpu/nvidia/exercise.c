/* The proof that CUDA works: a context, an allocation, a kernel, and its results read back. */
#include "gpu/nvidia/session.h"

#include "base/clock.h"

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

static void run_kernel(struct nvidia_session *session)
{
    /* The seed differs each time, so that what an earlier probe left in memory cannot pass for our
     * results. */
    uint32_t seed = (uint32_t)clock_now_us();
    uint32_t results[THREADS];
    CUdeviceptr memory;
    CUfunction function;
    CUmodule module;
    unsigned wrong = 0;

    if (!CUDA_DO(session, cuMemAlloc_v2, &memory, sizeof(results)) ||
        !CUDA_DO(session, cuModuleLoadData, &module, gpu_health_ptx) ||
        !CUDA_DO(session, cuModuleGetFunction, &function, module, "fill") ||
        !CUDA_DO(session, cuLaunchKernel, function, 1, 1, 1, THREADS, 1, 1, 0, NULL,
                 ((void *[]){&memory, &seed}), NULL) ||
        !CUDA_DO(session, cuCtxSynchronize) ||
        !CUDA_DO(session, cuMemcpyDtoH_v2, results, memory, sizeof(results)))
        return;
    for (uint32_t thread = 0; thread < THREADS; thread++)
        if (results[thread] != thread * MULTIPLIER + seed)
            wrong++;
    if (wrong > 0)
        driver_note_fault(session->errors, GPU_FAULT_CUDA_WRONG_RESULT,
                          "a test kernel got %u of its %d results wrong", wrong, THREADS);
}

void nvidia_exercise(const struct gpu_options *options, size_t unit, struct gpu_health *health)
{
    const char *uuid = health->mig_on ? health->units[unit].slice : health->uuid;
    struct nvidia_session session;

    if (!*uuid) {
        driver_note_skipped(&health->errors, "it has no UUID by which to name it to CUDA");
        return;
    }
    if (nvidia_session_open(&session, options, uuid, &health->errors))
        run_kernel(&session);
    nvidia_session_close(&session);
}
