/* handover.h - the node passes from backfill to Slurm, and back.
 *
 * Backfill is closed while any job is active.  A prolog enters its job in the list of active jobs
 * before it takes backfill's lock, and backfill is reopened only under that lock, so the two cannot
 * pass each other.
 */
#ifndef HOOK_BACKFILL_HANDOVER_H
#define HOOK_BACKFILL_HANDOVER_H

#include "hook/worker.h"

/* Close backfill unless it is closed, and wait until its processes are gone.  If it does not answer
 * or a process will not end, add a finding.  Return when work was last evicted, by anyone, or 0 if
 * it never was. */
int64_t handover_close(const struct worker *worker, int64_t deadline_us, struct findings *findings);

/* Note that a job has ended, so that the settling time starts again.  Call it before the job leaves
 * the list of active jobs. */
void handover_note_end(const struct worker *worker);

/* Leave a process behind that reopens backfill, if no job comes within the settling time. */
void handover_reopen_later(const struct worker *worker);

/* Put right whatever a lost epilog, a lost timer, a restart or a reboot has left.  Add a
 * finding if backfill cannot be stopped. */
void handover_mend(const struct worker *worker, int64_t deadline_us, struct findings *findings);

#endif
