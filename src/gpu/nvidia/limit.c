/* The limits on a cgroup's memory that NVIDIA's driver has from release 615. */
#include <inttypes.h>

#include "base/text.h"
#include "gpu/nvidia/nvidia.h"
#include "gpu/nvidia/nvml_limits_api.h"

void nvidia_dmem_prefix(const struct gpu *gpu, char *prefix, size_t size)
{
    (void)gpu;
    text_copy(prefix, size, "nvidia/");
}

int nvidia_check_limit_calls(const struct gpu *gpu, struct err *err)
{
    void *nvml = nvidia_started();

    if (!nvml || !dlsym(nvml, "nvmlDeviceSetMemoryLimits_v1"))
        return err_set(err, 0, "driver %s has no limits on memory; they came with 615",
                       gpu->driver);
    return 0;
}

int nvidia_limit_memory(struct gpu_device *device, const char *cgroup_dir, uint64_t bytes,
                        struct err *err)
{
    const struct nvidia_state *state = device->state;

    if (device->gpu.part_count > 0)
        return err_set(err, 0, "the driver cannot limit a GPU in MIG mode");

    /* A soft limit would be added to every cgroup above, and outlive the job there. */
    nvmlSetMemoryLimits_v1_t wanted = {.nameSpace = cgroup_dir, .softLimit = 0, .hardLimit = bytes};
    nvmlGetMemoryLimits_v1_t found = {.nameSpace = cgroup_dir};
    nvmlReturn_t code = NVML_CALL_ON(state->board, nvmlDeviceSetMemoryLimits_v1, &wanted);
    if (code != NVML_SUCCESS)
        return err_set(err, 0, "the driver refused the limit: %s", nvml_explain(code));

    /* It may round down to its pages. */
    code = NVML_CALL_ON(state->board, nvmlDeviceGetMemoryLimits_v1, &found);
    if (code != NVML_SUCCESS || found.hardLimit > bytes || bytes - found.hardLimit > 2 * MIB)
        return err_set(
            err, 0, "the driver accepted a limit of %" PRIu64 " bytes, and did not keep it", bytes);
    return 0;
}
