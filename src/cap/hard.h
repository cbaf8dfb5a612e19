/* hard.h - a limit that the driver or the kernel enforces on a job's cgroup.
 *
 * Both accept a limit on a cgroup that their controller does not reach, and then never apply it.
 * Slurm cannot hand down `dmem` at all, and `misc` only from 25.05, so we do that ourselves.
 */
#ifndef CAP_HARD_H
#define CAP_HARD_H

#include "gpu/limit.h"
#include "node/cgroup.h"

/* Return the name of the cgroup controller that would enforce a limit on this GPU, or NULL with the
 * reason why none would.  Of `cgroup`, only the version and the mount matter.  Nothing is changed.
 */
const char *hard_controller(const struct cgroup *cgroup, const struct gpu *gpu, struct err *err);

/* Limit the job's cgroup to so many bytes of this GPU's memory.  Return 0 only if the limit has
 * been read back, and otherwise -1. */
int hard_apply(const struct cgroup *job, struct gpu_device *device, uint64_t bytes,
               struct err *err);

#endif
