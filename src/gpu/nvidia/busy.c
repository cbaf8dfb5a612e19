/* Which of the processes on an NVIDIA GPU keep it busy. */
#include <string.h>

#include "base/clock.h"
#include "gpu/nvidia/nvidia.h"

enum { MAX_SAMPLES = 1024 };

/* NVML gives samples only of processes that did some work.  With none at all, it may as well be
 * that this driver takes none, so that is no answer. */
bool gpu_read_users_busy(struct gpu *gpu, const struct gpu_users *users, int64_t window_us,
                         unsigned *percents)
{
    static nvmlProcessUtilizationSample_t samples[MAX_SAMPLES];
    const struct nvidia_state *state = gpu->state;
    unsigned long long since_us = (unsigned long long)(clock_read_us(CLOCK_REALTIME) - window_us);
    unsigned count = MAX_SAMPLES;

    if (!gpu_runs_cuda(gpu) ||
        NVML_CALL_ON(state->board, nvmlDeviceGetProcessUtilization, samples, &count, since_us) !=
            NVML_SUCCESS ||
        count == 0)
        return false;
    memset(percents, 0, users->count * sizeof(*percents));
    for (size_t i = 0; i < users->count; i++)
        for (unsigned k = 0; k < MIN(count, MAX_SAMPLES); k++)
            if ((pid_t)samples[k].pid == users->users[i].pid && samples[k].smUtil <= 100)
                percents[i] = MAX(percents[i], samples[k].smUtil);
    return true;
}
