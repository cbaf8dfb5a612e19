/* nvidia.h - what the files of the NVIDIA back end share. */
#ifndef GPU_NVIDIA_H
#define GPU_NVIDIA_H

#include "gpu/backend.h"
#include "gpu/nvidia_library.h"

struct nvidia_state {
    void *nvml;
    nvmlDevice_t device;
    nvmlDevice_t slices[GPU_MAX_PARTS]; /* beside gpu->parts */
    bool has_instant_power;
};

void nvidia_find(struct gpu_list *list);
void nvidia_visible(struct gpu_list *list, char *const *environment, struct gpu_order *order);

/* The board's MIG slices.  Returns how many. */
size_t nvidia_list_slices(void *nvml, nvmlDevice_t board, nvmlDevice_t slices[GPU_MAX_PARTS]);

/* Add the processes on a board or a slice.  False if they cannot be listed. */
bool nvidia_list_users(void *nvml, nvmlDevice_t device, struct gpu_users *users);

/* One of nvmlDeviceGetFieldValues(). */
struct reading nvidia_read_field(void *nvml, nvmlDevice_t device, unsigned id, unsigned scope);

/* NVML's bits for why the clocks are held down. */
struct reading nvidia_read_clock_reasons(void *nvml, nvmlDevice_t device);

/* By compute capability, for the instantaneous reading or for the one that may be a long mean. */
struct gpu_sensor nvidia_sensor(int major, int minor, bool instant);

#endif
