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
    struct claiming_task {
        pid_t pid;
        struct job_task task;
        uint64_t given, used; /* a bit for each GPU */
    } * tasks;
    size_t task_count;
    uint64_t
        used_now[CLAIM_OURS + 1]; /* for each side, the GPUs that it was on at the last reading */
};

/* Start to follow the tasks of the scope's job.  The inventory and options must outlive `claims`.
 */
void claims_open(struct claims *claims, const struct job_scope *scope,
                 const struct gpu_inventory *inventory, const struct gpu_options *options);

/* Find the tasks that have started, and drop those that have ended.  Return when to look again. */
int64_t claims_look(struct claims *claims, const struct tick *tick);

/* Forget who was on the GPU at the last reading. */
void claims_clear_use(struct claims *claims, size_t gpu);

/* Note that a process of this task is on the GPU now. */
void claims_add_use(struct claims *claims, size_t gpu, const struct job_task *task);

/* Return whose the GPU is.  Use counts before what was given, and our steps before others. */
enum gpu_claim claims_on(const struct claims *claims, size_t gpu);

#endif
