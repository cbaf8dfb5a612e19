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
    const struct allocation_share *like;
    bool heterogeneous, external;
};

/* `release` is as from slurm_release().  Returns how many there are. */
size_t srun_args_make(const struct allocation *allocation, unsigned release,
                      struct srun_args **sruns);

/* Before 23.11, Slurm may refuse --gres in a job whose nodes have different counts of GPUs.  It
 * takes a step for each node.  Returns 0 if that would be no different. */
size_t srun_args_split(const struct srun_args *refused, struct srun_args **sruns);

void srun_args_free(struct srun_args *sruns, size_t count);

/* Ours, less all that would make srun treat a recorder like the user's tasks.  It ends with NULL,
 * and one free() releases it. */
const char **srun_args_environment(void);

#endif
