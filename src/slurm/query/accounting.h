/* accounting.h - what Slurm's accounts say of a job that the controller may have forgotten. */
#ifndef SLURM_QUERY_ACCOUNTING_H
#define SLURM_QUERY_ACCOUNTING_H

#include "slurm/query/allocation.h"

/* Put in `answer` what sacct has of each attempt at the job.  Return 0, or -1 if it fails, as it
 * does on a site without accounts. */
int slurm_accounts_fetch(const struct slurm_site *site, const char *job, int64_t deadline_us,
                         struct buf *answer, struct err *err);

/* Find in that answer the job's attempt that ran nearest to this time.  Slurm keeps whole seconds,
 * so two can have run at it, and `restarts` then decides.  Return false if none has run. */
bool slurm_accounts_find(const char *answer, const char *job, double unix_s, uint64_t restarts,
                         struct job_outcome *outcome);

/* Return how many attempts in that answer began to run after this time. */
size_t slurm_accounts_count_after(const char *answer, const char *job, uint64_t start_unix_s);

/* Append the ids of an array's tasks, such as "12_3", one to a line, as far as the controller and
 * the accounts know them.  An id may come twice, and other lines may be among them. */
void slurm_array_tasks(const struct slurm_site *site, const char *array, int64_t deadline_us,
                       struct buf *ids);

#endif
