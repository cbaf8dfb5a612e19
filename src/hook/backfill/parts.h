/* parts.h - the ways to stop and start backfill, and what we remember of it. */
#ifndef HOOK_BACKFILL_PARTS_H
#define HOOK_BACKFILL_PARTS_H

#include "hook/worker.h"
#include "node/process_list.h"
#include "node/state.h"

struct backfill_call {
    const struct settings *settings;
    const struct state *state; /* the folder that we keep for backfill */
    struct process daemon;     /* HTCondor's startd; its pid is 0 if it is down */
    bool has_work;
    int64_t deadline_us;
};

/* Both may be called again when their work is done. */
struct backfill_system {
    int (*stop)(const struct backfill_call *call, struct err *err);
    int (*start)(const struct backfill_call *call, struct err *err);
};

extern const struct backfill_system backfill_htcondor, backfill_commands;

/* What a startd reads when it starts.  It is set before the startd is looked for, so that one which
 * is not found yet will see it. */
int htcondor_set_closed(const struct state *state, bool closed, struct err *err);

struct process htcondor_find_startd(const struct process_list *all);

/* Run a program to its end; any status but 0 is an error, in its own words.  `out` may be NULL. */
int backfill_run(const struct backfill_call *call, const char *path, const char *const *argv,
                 struct buf *out, struct err *err);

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
