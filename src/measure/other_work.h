/* other_work.h - work of a run's job that nothing records.
 *
 * A run in such a job, as when its owner looks in with `srun --overlap`, must not pass for the job.
 */
#ifndef MEASURE_OTHER_WORK_H
#define MEASURE_OTHER_WORK_H

#include "measure/source.h"

struct other_work {
    const char *job; /* NULL if there is nothing more to look for */
    pid_t reaper;
    int64_t next_search_us;
};

/* Prepare to look, if the plan is that of a command in a step of a job. */
void other_work_open(struct other_work *work, const struct sampler_plan *plan);

/* If this process is the job's, and in no run, record that and look no further. */
void other_work_consider(struct other_work *work, pid_t pid, struct sink *sink);

/* Now and then, do the same with every process of the node that is large or has been busy. */
void other_work_search(struct other_work *work, int64_t now_us, struct sink *sink);

#endif
