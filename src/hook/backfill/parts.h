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

/* Both return 0 or -1, and may be called again when their work is done. */
struct backfill_system {
    int (*stop)(const struct backfill_call *call, struct err *err);
    int (*start)(const struct backfill_call *call, struct err *err);
};

extern const struct backfill_system backfill_htcondor, backfill_commands;

/* Return the system that the Backfill setting names. */
const struct backfill_system *backfill_system_of(const struct settings *settings);

/* Run a program that root can trust to its end, and append what it prints to `out`, which may be
 * NULL.  Return 0, or -1 with the program's own words if it ends with any other status. */
int backfill_run(const struct backfill_call *call, const char *path, const char *const *argv,
                 struct buf *out, struct err *err);

/* Write or remove the file that tells a starting startd to take no jobs.  Call it before looking
 * for the startd, so that one which is not found yet will see the file.  Return 0 or -1. */
int htcondor_set_closed(const struct state *state, bool closed, struct err *err);

/* Return the system's startd among these processes.  Its pid is 0 if there is none. */
struct process htcondor_find_startd(const struct process_list *all);

/* These numbers are stored. */
enum backfill_position {
    BACKFILL_UNKNOWN,
    BACKFILL_OPEN,
    BACKFILL_CLOSED,
    BACKFILL_CLOSED_UNASKED, /* the startd did not answer, and was told to read our file */
};

struct backfill_state {
    struct state state;
    int lock;
    enum backfill_position position;
    struct process daemon; /* the startd that ran when backfill was closed */
    struct process stuck;  /* a process that would not end */
    int64_t evicted_us;
};

#define AUTO_BACKFILL_STATE __attribute__((cleanup(backfill_state_release)))

/* Lock the state and load it.  If the deadline passes first, state->lock is -1. */
void backfill_state_take(struct backfill_state *state, const struct worker *worker,
                         int64_t deadline_us);

/* Store the state if we have its lock.  If that fails, the stored one is removed, so that it is not
 * taken for the present one. */
void backfill_state_save(const struct backfill_state *state);

/* Unlock the state, without saving it. */
void backfill_state_release(struct backfill_state *state);

#endif
