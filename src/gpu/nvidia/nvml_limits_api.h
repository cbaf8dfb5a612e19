/* nvml_limits_api.h - NVML's limits on the GPU memory of a cgroup, from driver 615 on.
 *
 * These follow NVIDIA's API reference.  No packaged nvml.h has them, so they are unchecked;
 * tests/abi compares them as soon as one does.  The rules of nvml_api.h hold here too.
 */
#ifndef GPU_NVIDIA_NVML_LIMITS_API_H
#define GPU_NVIDIA_NVML_LIMITS_API_H

#include "gpu/nvidia/nvml_api.h"

/* As the hard limit, with a soft one of 0, it takes the limit away. */
#define NVML_DEVICE_MEMORY_LIMIT_MAX 0xFFFFFFFFFFFFFFFFULL

/* nameSpace is the whole path of the cgroup's folder.  The rest are bytes. */
typedef struct {
    const char *nameSpace;
    unsigned long long softLimit;
    unsigned long long hardLimit;
} nvmlSetMemoryLimits_v1_t;

typedef struct {
    const char *nameSpace;
    unsigned long long softLimit;
    unsigned long long hardLimit;
    unsigned long long currentUsed;
} nvmlGetMemoryLimits_v1_t;

nvmlReturn_t nvmlDeviceSetMemoryLimits_v1(nvmlDevice_t device, nvmlSetMemoryLimits_v1_t *limits);
nvmlReturn_t nvmlDeviceGetMemoryLimits_v1(nvmlDevice_t device, nvmlGetMemoryLimits_v1_t *limits);

#endif
