/* jobs.h - the jobs on this node, whose they are, and what each was given.
 *
 * A job is here if it has a step, a prolog that has run, or a process on a GPU.  What it was given
 * comes from StateDir, or else from one question to the controller, which is never polled.
 */
#ifndef LIVE_COLLECT_JOBS_H
#define LIVE_COLLECT_JOBS_H

#include "base/clock.h"
#include "cap/store.h"
#include "live/collect/steps.h"
#include "settings/settings.h"

struct live_job {
    uint32_t id;
    struct reading uid;
    bool has_cap;
    struct job_cap cap;
    struct err why_not; /* "" if nobody has asked yet */

    bool is_new, is_active, has_step, on_gpu; /* at this look */
    unsigned looks;
    int64_t ask_after_us;
    bool asked_for_gpu;
};

struct jobs {
    const struct settings *settings;
    const struct cap_store *store;
    struct live_job **all; /* by id */
    size_t count;

    struct steps steps;
    struct state active_jobs;
    struct timespec active_jobs_changed, store_changed;
    int64_t quiet_until_us; /* the controller is struggling, so is spared what can wait */
};

void jobs_open(struct jobs *jobs, const struct settings *settings, const struct cap_store *store);
void jobs_close(struct jobs *jobs);

/* A look is: this; jobs_note_on_gpu() for each process on a GPU; and jobs_learn().  Returns whether
 * any job has a step or is in the list of active jobs. */
bool jobs_look(struct jobs *jobs, bool thorough);
void jobs_note_on_gpu(struct jobs *jobs, uint32_t id, struct reading uid);

/* Drop those that have left, and find out about the new.  Jobs with no process on a GPU are asked
 * about only when they have lasted a few looks, and a few at a time, unless `patient`. */
void jobs_learn(struct jobs *jobs, bool gpu);

/* Ask the controller now, whatever is stored.  A requeued job keeps its id. */
void jobs_ask_again(struct jobs *jobs, struct live_job *job);

/* NULL if it is not here. */
struct live_job *jobs_find(const struct jobs *jobs, uint32_t id);

#define JOB_QUERY_WITHIN_US (3 * SECOND_US)

struct job_query {
    const struct settings *settings;
    uint32_t job;
    bool for_grant; /* otherwise `cap` is known, and only the user is wanted */

    /* Take turns with the job's steps, and share the answer.  They would share a failure too, so
     * this is only for a job that is well under way. */
    bool stores;

    bool has_cap;
    struct job_cap cap;
    struct err why_not;
    struct reading uid; /* asked for if it is unknown, and the job has GPUs */
};

/* Ask the controller, and fill in the second half of `query`.  This takes at most a second more
 * than JOB_QUERY_WITHIN_US.  If the grant was wanted and did not come, `why_not` says why. */
void job_query_run(struct job_query *query);

#endif
