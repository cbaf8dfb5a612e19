/* gpus.h - which of a node's GPUs a step holds. */
#ifndef JOB_GPUS_H
#define JOB_GPUS_H

#include "gpu/gpu.h"
#include "slurm/conf/node_gres.h"

/* What a task's variables say.  Under --gpus-per-task every task's list starts from 0, so only the
 * count can then be trusted. */
struct job_gpus {
    uint64_t ids; /* a bit for each of Slurm's numbers; 0 if they are unknown */
    uint64_t count;
};

struct job_gpus job_gpus_of(char *const *environment, bool numbered_step);

/* For each of Slurm's numbers, the bit of its GPU in `list`, or 0.  It may call a driver. */
void job_gpus_number(const struct node_gres *gres, const struct gpu_list *list,
                     uint64_t gpus_by_id[GPU_MAX]);

/* A bit for each GPU of `list` that it certainly holds.  It may read Slurm's files and call a
 * driver, once: `list` must be the same each time. */
uint64_t job_gpus_in(struct job_gpus held, const struct gpu_list *list);

#endif
