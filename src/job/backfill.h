/* backfill.h - which processes are the work that fills a node while Slurm has none for it.
 *
 * Nothing inside a Slurm job is, so a user's HTCondor glide-in is left alone.
 */
#ifndef JOB_BACKFILL_H
#define JOB_BACKFILL_H

#include "job/owner.h"

struct backfill_rule {
    bool htcondor;     /* what the system's condor_starter started, and that itself */
    const char *users; /* all that these run; names or numbers, with commas */
};

/* Return true if the process is backfill by this rule. */
bool backfill_owns(const struct backfill_rule *rule, struct owners *owners, pid_t pid);

/* Return true if this is the system's own HTCondor daemon of that name: it is run by root or
 * condor, and is neither in a container nor in a job. */
bool backfill_is_daemon(const struct process *process, const char *name);

/* Add the backfill processes among `all` to `found`, and drop from it those that have ended.  One
 * that was found stays, even when it loses the parent that gave it away. */
void backfill_update_list(const struct backfill_rule *rule, const struct process_list *all,
                          struct process_list *found);

#endif
