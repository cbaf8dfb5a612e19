/* handover.h - the node passes from backfill to Slurm, and back.
 *
 * Backfill is closed while the list of active jobs has a job.  A prolog enters the list of active
 * jobs before it takes the lock, and backfill is reopened only under that lock, so the two cannot
 * pass each other.
 */
#ifndef HOOK_BACKFILL_HANDOVER_H
#define HOOK_BACKFILL_HANDOVER_H

#include "hook/backfill/system.h"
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

/* What handover.c and reopen.c share. */
struct backfill_state {
    struct state state;
    int lock;
    enum { BACKFILL_UNKNOWN, BACKFILL_OPEN, BACKFILL_CLOSED, BACKFILL_CLOSED_UNASKED } position;
    struct process daemon; /* that it was closed on */
    struct process stuck;  /* what would not go */
    int64_t evicted_us;
};

#define AUTO_BACKFILL_STATE __attribute__((cleanup(backfill_state_release)))

/* Lock and load.  Without the lock nothing is saved. */
void backfill_state_take(struct backfill_state *state, const struct worker *worker,
                         int64_t deadline_us);
void backfill_state_save(const struct backfill_state *state);
void backfill_state_release(struct backfill_state *state);

const struct backfill_system *handover_system(const struct settings *settings);

#endif
