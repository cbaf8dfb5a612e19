/* The simulated NVML: limits on a cgroup's memory, as the driver's misc back end keeps them. */
#include <unistd.h>

#include "base/text.h"
#include "device.h"
#include "gpu/nvidia/nvml_limits_api.h"
#include "vram.h"

static nvmlReturn_t name_limit(nvmlDevice_t device, const char *cgroup, struct vram_limit *limit)
{
    if (!cgroup)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (device->gpu->has_limits == 0 || device->gpu->slices != 0)
        return NVML_ERROR_NOT_SUPPORTED;
    *limit = (struct vram_limit){.gpu = (size_t)(device->gpu - scenario_get()->gpus)};
    text_copy(limit->cgroup, sizeof(limit->cgroup), cgroup);
    return access(cgroup, F_OK) == 0 ? NVML_SUCCESS : NVML_ERROR_OPERATING_SYSTEM;
}

nvmlReturn_t nvmlDeviceSetMemoryLimits_v1(nvmlDevice_t device, nvmlSetMemoryLimits_v1_t *limits)
{
    struct vram_limit limit;
    uint64_t used = 0;

    ENTER(device);

    nvmlReturn_t code = name_limit(device, limits ? limits->nameSpace : NULL, &limit);
    if (code != NVML_SUCCESS)
        return code;
    if (geteuid() != 0)
        return NVML_ERROR_NO_PERMISSION;
    vram_get_limit(&limit, &used);
    limit.soft = limits->softLimit;
    limit.hard = limits->hardLimit;
    if (limit.soft > limit.hard || limit.hard < used ||
        (limit.hard != NVML_DEVICE_MEMORY_LIMIT_MAX &&
         (double)limit.hard > device->gpu->model->memory_mib * MIB))
        return NVML_ERROR_INVALID_ARGUMENT;
    return vram_set_limit(&limit) ? NVML_SUCCESS : NVML_ERROR_UNKNOWN;
}

nvmlReturn_t nvmlDeviceGetMemoryLimits_v1(nvmlDevice_t device, nvmlGetMemoryLimits_v1_t *limits)
{
    struct vram_limit limit;
    uint64_t used;

    ENTER(device);

    nvmlReturn_t code = name_limit(device, limits ? limits->nameSpace : NULL, &limit);
    if (code != NVML_SUCCESS)
        return code;
    if (!vram_get_limit(&limit, &used))
        return NVML_ERROR_NOT_SUPPORTED;
    *limits = (nvmlGetMemoryLimits_v1_t){limits->nameSpace, limit.soft, limit.hard, used};
    return NVML_SUCCESS;
}
