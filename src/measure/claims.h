/* claims.h - which run's steps hold each of a job's GPUs, where several runs share the job.
 *
 * A step holds what its variables say, and what its processes have been seen on, which counts for
 * more.  GPUs go by their index in the inventory.
 */
#ifndef MEASURE_CLAIMS_H
#define MEASURE_CLAIMS_H

#include "measure/source.h"

struct claims {
    const struct gpu_inventory *inventory;
    const struct gpu_options *options;
    struct task_finder finder;
    struct holder {
        pid_t pid;
        struct job_task task;
        uint64_t given, used; /* a bit for each GPU */
    } * holders;
    size_t holder_count;
    uint64_t used_now[CLAIM_OURS + 1];
};

void claims_open(struct claims *claims, const struct job_scope *scope,
                 const struct gpu_inventory *inventory, const struct gpu_options *options);

/* Returns when to call it again. */
int64_t claims_look(struct claims *claims, const struct tick *tick);

/* Forget who was on it at the last reading; and note a process that is on it now. */
void claims_clear_use(struct claims *claims, size_t gpu);
void claims_add_use(struct claims *claims, size_t gpu, const struct job_task *task);

enum gpu_claim claims_on(const struct claims *claims, size_t gpu);

#endif
