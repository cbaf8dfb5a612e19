/* Which of the processes on an NVIDIA GPU keep it busy. */
#include "gpu/nvidia/nvidia.h"

#include "base/clock.h"
#include "base/memory.h"

enum { MAX_SAMPLES = 1024 };

void nvidia_read_process_use(struct gpu_device *device, struct gpu_processes *list,
                             int64_t window_us)
{
    AUTO_FREE nvmlProcessUtilizationSample_t *samples = array_new(MAX_SAMPLES, sizeof(*samples));
    const struct nvidia_state *state = device->state;
    unsigned long long since_us = (unsigned long long)(clock_read_us(CLOCK_REALTIME) - window_us);
    unsigned count = MAX_SAMPLES;

    if (!samples || NVML_CALL_ON(state->board, nvmlDeviceGetProcessUtilization, samples, &count,
                                 since_us) != NVML_SUCCESS)
        return;

    /* NVML gives samples only of processes that did some work.  With none at all, it may as well be
     * that this driver takes none, so that is no answer. */
    if (count == 0)
        return;
    for (size_t i = 0; i < list->count; i++) {
        struct gpu_process *process = &list->items[i];

        process->busy_percent = reading_of(0);
        for (unsigned k = 0; k < MIN(count, MAX_SAMPLES); k++)
            if ((pid_t)samples[k].pid == process->pid && samples[k].smUtil <= 100)
                reading_keep_max(&process->busy_percent, reading_of(samples[k].smUtil));
    }
}
