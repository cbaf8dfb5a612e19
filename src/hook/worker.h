/* worker.h - the child that does a hook's work, and what its parts share. */
#ifndef HOOK_WORKER_H
#define HOOK_WORKER_H

#include "health/finding.h"
#include "hook/hook.h"
#include "node/syslog.h"

struct worker {
    const char *name; /* "prolog" */
    const struct settings *settings;
    hook_job_left *job_left;
    uint32_t job;        /* 0 for none */
    int64_t deadline_us; /* when the parent stops waiting */
    int parent;          /* a socket; -1 if there is none */
};

/* To syslog, with the hook's name and job. */
void worker_log(const struct worker *worker, int level, const char *fmt, ...) PRINTF(3, 4);
void worker_log_findings(const struct worker *worker, const struct findings *findings);

/* The parent goes by the last answer that it got. */
void worker_answer(const struct worker *worker, bool must_drain);

void worker_prolog(const struct worker *worker);
void worker_epilog(const struct worker *worker);
void worker_periodic(const struct worker *worker);

/* Take the jobs that are over out of the list of active jobs.  An allocation may rest between its
 * steps, so the controller is asked, but only if some job has nothing running here. */
void sweep_active_jobs(const struct worker *worker);

#endif
