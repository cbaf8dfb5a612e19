/* gpus.h - which of a node's GPUs a step holds. */
#ifndef JOB_GPUS_H
#define JOB_GPUS_H

#include "gpu/inventory.h"

/* What a task's variables say.  Under --gpus-per-task every task's list starts from 0, so only the
 * count can then be trusted. */
struct job_gpus {
    uint64_t ids; /* a bit for each of Slurm's numbers; 0 if they are unknown */
    uint64_t count;
};

/* Read a task's environment.  A numbered step has variables of its own, and a batch script the
 * job's. */
struct job_gpus job_gpus_of(char *const *environment, bool numbered_step);

/* Return a bit for each GPU of `inventory` that the step certainly holds.  The first call that
 * needs Slurm's numbering reads its files, and may call a driver. */
uint64_t job_gpus_in(struct job_gpus held, const struct gpu_inventory *inventory,
                     const struct gpu_options *options);

#endif
