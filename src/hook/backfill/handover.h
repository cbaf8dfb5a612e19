/* handover.h - the node passes from backfill to Slurm, and back.
 *
 * Backfill is closed while the list of active jobs has a job.  A prolog enters the list of active
 * jobs before it takes the lock, and backfill is reopened only under that lock, so the two cannot
 * pass each other.
 */
#ifndef HOOK_BACKFILL_HANDOVER_H
#define HOOK_BACKFILL_HANDOVER_H

#include "hook/worker.h"

/* Close backfill unless it is closed, and wait until its processes are gone.  Returns when work was
 * last evicted, by anyone; 0 if never. */
int64_t handover_close(const struct worker *worker, int64_t deadline_us, struct findings *findings);

/* A job has ended, so the settling time starts again.  Call it before the job leaves the list of
 * active jobs. */
void handover_note_end(const struct worker *worker);

/* Leave a process behind that reopens backfill, if no job comes within the settling time. */
void handover_reopen_later(const struct worker *worker);

/* Put right whatever a lost epilog, a lost timer, a restart or a reboot has left. */
void handover_mend(const struct worker *worker, int64_t deadline_us, struct findings *findings);

#endif
