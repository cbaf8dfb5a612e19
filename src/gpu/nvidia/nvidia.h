/* nvidia.h - what the files of the NVIDIA back end share. */
#ifndef GPU_NVIDIA_NVIDIA_H
#define GPU_NVIDIA_NVIDIA_H

#include "gpu/backend.h"
#include "gpu/nvidia/nvml_query.h"

struct nvidia_state {
    struct nvml_device board;
    struct nvml_device slices[GPU_MAX_PARTS]; /* beside gpu->parts */
    bool has_power_field, has_counter_field;  /* which one call gives together */
};

void nvidia_find(struct gpu_list *list);
void nvidia_visible(struct gpu_list *list, char *const *environment, struct gpu_order *order);

/* By compute capability, for the instantaneous reading or for the one that may be a long mean. */
struct gpu_sensor nvidia_sensor(int major, int minor, bool instant);

#endif
