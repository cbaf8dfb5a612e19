#include "gpu/limit.h"

#include "gpu/vendor.h"

bool gpu_limits_by_driver(const struct gpu *gpu)
{
    return gpu_vendor_of(gpu)->limit_memory != NULL;
}

int gpu_check_limit_calls(const struct gpu *gpu, struct err *err)
{
    if (!gpu_limits_by_driver(gpu))
        return 0;
    return gpu_vendor_of(gpu)->check_limit_calls(gpu, err);
}

void gpu_dmem_prefix(const struct gpu *gpu, char *prefix, size_t size)
{
    gpu_vendor_of(gpu)->dmem_prefix(gpu, prefix, size);
}

int gpu_limit_memory(struct gpu_device *device, const char *cgroup_dir, uint64_t bytes,
                     struct err *err)
{
    if (!gpu_limits_by_driver(&device->gpu))
        return err_set(err, 0, "its driver sets no limits on memory");
    if (gpu_check_limit_calls(&device->gpu, err) != 0)
        return -1;
    if (!device->state)
        return err_set(err, 0, "its driver cannot reach GPU %s", device->gpu.pci);
    return gpu_vendor_of(&device->gpu)->limit_memory(device, cgroup_dir, bytes, err);
}
