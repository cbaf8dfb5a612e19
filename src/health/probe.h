/* probe.h - work that may hang in a driver, done once for all who wait for it.
 *
 * A probe is a child that fills a record in a file, and holds the file's lock for as long as it
 * lives.  So however many callers come and go, there is at most one for each file, even one that
 * can never be killed.  Without a StateDir the file is the caller's own.
 */
#ifndef HEALTH_PROBE_H
#define HEALTH_PROBE_H

#include "base/child.h"
#include "node/process_list.h"
#include "node/state.h"

/* This is the first member of every record.  A record from another release or boot has another
 * `layout`, and counts as absent. */
struct probe_head {
    uint64_t layout;
    uint64_t unused; /* bytes at its end that the work did not need, and nobody need read */
    struct process process;
    int64_t started_us;
    int64_t finished_us; /* 0 until all the rest is written */
    bool lenient;        /* the work is known to be slow; it carries over to the next probe */
    bool after_hang;     /* the probe before this one never finished */
};

enum probe_outcome {
    PROBE_PENDING,
    PROBE_DONE,
    PROBE_HUNG,
    PROBE_SLOW,       /* it is late, but that was to be expected */
    PROBE_UNFINISHED, /* our time ran out before its own had */
    PROBE_CRASHED,
};

struct probe {
    /* Set these, and call probe_open(). */
    struct probe_head *record;
    size_t size;
    size_t kept; /* bytes at its start that carry over from a finished probe to the next */
    void (*work)(void *record, void *arg);         /* in the child */
    bool (*serves)(const void *record, void *arg); /* is another caller's result of use to us? */
    void *arg;
    int64_t started_after_us, finished_after_us; /* or else a result is stale */

    enum probe_outcome outcome;
    int fd;
    bool shared;
    struct child child;
    int64_t own_start_us;
    unsigned starts;
};

struct probe_times {
    int64_t deadline_us; /* for our answer */
    int64_t allowed_us;  /* a probe that is older than this has hung */
    int64_t lenient_us;  /* the same for one that is known to be slow */
    int64_t limit_us;    /* at this age a probe kills itself, to make way for another try */
};

/* Open the probe's file, which is `name` in StateDir, or a private one if that cannot be opened. */
void probe_open(struct probe *probe, const struct state *state, const char *name);

/* Close the file.  A probe that is under way goes on. */
void probe_close(struct probe *probe);

/* Give each probe an outcome by the deadline, running them side by side.  Each record holds what is
 * known by then. */
void probe_run(struct probe *const *probes, size_t count, const struct probe_times *times);

/* Wait until no probe of this file is under way, or the deadline passes. */
void probe_await_quiet(const struct probe *probe, int64_t deadline_us);

#endif
