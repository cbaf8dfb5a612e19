/* job_gpu_usage.h - from processes and jobs to who has what on each GPU.  No I/O happens here. */
#ifndef LIVE_COLLECT_JOB_GPU_USAGE_H
#define LIVE_COLLECT_JOB_GPU_USAGE_H

#include "live/collect/jobs.h"
#include "live/view.h"

/* A process on one of the view's GPUs, and whose it is. */
struct owned_process {
    size_t gpu;
    uint32_t job;       /* 0 if it is in none */
    struct reading uid; /* unknown if we cannot see the process */
    struct view_process process;
};

/* Add the processes, and what each job has, to a view that has its GPUs.  `owned` is reordered. */
void job_gpu_usage_add(struct view *view, struct owned_process *owned, size_t count,
                       const struct jobs *jobs);

/* Set a usage's allowance from what is now known of its job, which may be NULL. */
void job_gpu_usage_judge(const struct view *view, struct job_gpu_usage *usage,
                         const struct live_job *job);

#endif
