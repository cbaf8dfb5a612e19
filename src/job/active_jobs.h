/* active_jobs.h - the jobs whose prolog has run on this node and whose epilog has not, and their
 * GPUs.
 *
 * It is a set, with a file for each job, so that prologs may overlap, and an epilog may come
 * without a prolog.
 */
#ifndef JOB_ACTIVE_JOBS_H
#define JOB_ACTIVE_JOBS_H

#include "node/process_list.h"
#include "node/state.h"

struct roster_job {
    uint32_t id;
    int64_t since_us;
    struct process prolog;
    bool let_in;     /* its prolog has passed */
    char gpus[4096]; /* known from then on: PCI addresses and MIG UUIDs, with commas */
};

struct roster {
    struct roster_job *jobs;
    size_t count;
};

#define AUTO_ROSTER __attribute__((cleanup(roster_free)))

int roster_open(struct state *state, const char *state_dir, struct err *err);

/* Enter the job whose prolog we are, or replace its entry.  `gpus` is NULL until it is let in. */
int roster_enter(const struct state *state, uint32_t job, const char *gpus, struct err *err);
void roster_leave(const struct state *state, uint32_t job);

void roster_read(const struct state *state, struct roster *roster);
void roster_free(struct roster *roster);

const struct roster_job *roster_find(const struct roster *roster, uint32_t job);
bool roster_job_holds(const struct roster_job *job, const char *gpu);

#endif
