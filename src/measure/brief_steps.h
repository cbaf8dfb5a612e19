/* brief_steps.h - steps that come and go between two looks for their tasks.
 *
 * Slurm makes a cgroup for each step, and the kernel tells us of each that is made in the job's.  A
 * step whose cgroup goes again before any of its tasks was seen is recorded, though nothing is
 * known of it but its number and its time.
 */
#ifndef MEASURE_BRIEF_STEPS_H
#define MEASURE_BRIEF_STEPS_H

#include "job/tasks.h"
#include "record/sink.h"

struct brief_steps {
    int watch_fd;               /* -1 if Slurm makes no cgroups here */
    char own_step[JOB_ID_SIZE]; /* that we run in */
    struct open_step {
        char name[JOB_ID_SIZE];
        int64_t made_us;
        bool is_settled; /* it is followed, or known not to be ours */
    } * open;
    size_t count;
    bool has_rivals; /* others have launched steps in the job, so a brief one may be theirs */
};

/* Start to watch the cgroup of the job that we are in. */
void brief_steps_open(struct brief_steps *steps);

/* Take in the cgroups that were made and removed, and record each step that went unseen. */
void brief_steps_look(struct brief_steps *steps, int64_t now_us, struct sink *sink);

/* Note that a process of a step has been seen. */
void brief_steps_note(struct brief_steps *steps, const struct job_task *task, int64_t now_us,
                      struct sink *sink);

/* Record the steps that are still unseen, since we will look no more. */
void brief_steps_finish(struct brief_steps *steps, int64_t now_us, struct sink *sink);

#endif
