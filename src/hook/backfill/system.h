/* system.h - the ways to stop and start backfill. */
#ifndef HOOK_BACKFILL_SYSTEM_H
#define HOOK_BACKFILL_SYSTEM_H

#include "node/process_list.h"
#include "node/state.h"
#include "settings/settings.h"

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

#endif
