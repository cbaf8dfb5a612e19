/* job_query.h - asking the controller about one job.  A child does it: Slurm 22.05 answers with
 * every job of the cluster, and that memory should not stay with a daemon. */
#ifndef LIVE_COLLECT_JOB_QUERY_H
#define LIVE_COLLECT_JOB_QUERY_H

#include "base/clock.h"
#include "cap/store.h"
#include "settings/settings.h"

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
