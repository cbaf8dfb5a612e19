/* limit.h - hard limits on the GPU memory of a cgroup, as each vendor has them.
 *
 * One vendor's limit is set through its driver, and another's by a write to the cgroup's dmem.max.
 * cap/hard.h does the rest.
 */
#ifndef GPU_LIMIT_H
#define GPU_LIMIT_H

#include "gpu/device.h"

/* Return true if its limit is set by gpu_limit_memory(), and not by a write to dmem.max. */
bool gpu_limits_by_driver(const struct gpu *gpu);

/* Fail, with the reason, if its limit needs calls that its driver does not have.  This process must
 * have taken the inventory.  Success does not show that the calls work. */
int gpu_check_limit_calls(const struct gpu *gpu, struct err *err);

/* Write what the names of its regions in dmem.capacity start with. */
void gpu_dmem_prefix(const struct gpu *gpu, char *prefix, size_t size);

/* Have its driver limit what the processes below a cgroup v2 folder may allocate on it, and read
 * that back.  It needs root, and may block for ever.  Fail with the reason. */
int gpu_limit_memory(struct gpu_device *device, const char *cgroup_dir, uint64_t bytes,
                     struct err *err);

#endif
