/* srun_args.h - the srun commands that put one recorder on each of a job's nodes, where it sees all
 * the job's GPUs and takes nothing that a real step needs. */
#ifndef RUN_REMOTE_SRUN_ARGS_H
#define RUN_REMOTE_SRUN_ARGS_H

#include "base/fs.h"
#include "job/allocation.h"

struct srun_args {
    struct fs_names options; /* of srun */
    struct buf nodes;
    uint64_t node_count;
    const struct allocation_share *like; /* one of the shares that these nodes have */
    bool heterogeneous, external;
};

/* Put the commands for this allocation in a new array, and return how many there are.  `release` is
 * as from slurm_release().  If memory runs out, commands or their options may be missing. */
size_t srun_args_make(const struct allocation *allocation, unsigned release,
                      struct srun_args **sruns);

/* Make a command for each node of one that was refused, and return how many, or 0 if they would be
 * no different.  Before 23.11, Slurm may refuse --gres in a job whose nodes have different counts
 * of GPUs, and yet take a step for each node. */
size_t srun_args_split(const struct srun_args *refused, struct srun_args **sruns);

/* Free an array that one of those two made. */
void srun_args_free(struct srun_args *sruns, size_t count);

/* Return our environment, less all that would make srun treat a recorder like the user's tasks.  It
 * ends with NULL, and one free() releases it.  Return NULL if memory runs out. */
const char **srun_args_environment(void);

#endif
