/* source.h - something that a sampler reads. */
#ifndef MEASURE_SOURCE_H
#define MEASURE_SOURCE_H

#include "measure/sampler.h"
#include "record/sink.h"

/* This is where the sources of one sampler put what they read. */
struct outlet {
    struct sink *sink;
    int root; /* hardware files */
    int watch_fd;
    uint32_t next_series;
    struct err refusal; /* set by a source that cannot do what the user asked */
};

/* Declare a series, release the attributes, and return its number, which is never 0. */
uint32_t outlet_declare(struct outlet *outlet, enum series_kind kind, json_t *attributes);

/* Tick once when `fd` becomes readable or is hung up.  -1 is ignored. */
void outlet_watch(struct outlet *outlet, int fd);

enum tick_cause {
    TICK_POLL,  /* a source asked to be woken; no row is wanted */
    TICK_ROW,   /* the schedule wants a row */
    TICK_FIRST, /* these three are edges that a report measures between, so must be read afresh */
    TICK_MARK,
    TICK_LAST,
};

enum { TICK_MAX_WOKEN = 64 };

struct tick {
    enum tick_cause cause;
    int64_t now_us;
    int64_t origin_us; /* schedules that count from here wake together */
    uint64_t share_key;
    bool follows_stall; /* we were stopped, as with a suspended job, for a good time before it */
    bool awaits_sensor; /* at TICK_LAST, as in struct sampler_order */
    int woken[TICK_MAX_WOKEN];
    size_t woken_count;
};

/* Return true if this descriptor, which was given to outlet_watch(), caused the tick. */
bool tick_woken_by(const struct tick *tick, int fd);

/* A source lives as long as its process, and is never closed. */
struct source {
    /* This returns the source's state.  If there is nothing to read, it notes why and returns NULL.
     */
    void *(*open)(const struct sampler_plan *plan, struct outlet *outlet);
    /* This reads what the tick calls for.  It returns when it must next be called even if no row is
     * due, or NEVER_US. */
    int64_t (*step)(void *state, const struct tick *tick);
    /* After TICK_LAST, this reads what a sensor shows late.  It returns when it must be called
     * again, or NEVER_US.  It may be NULL. */
    int64_t (*linger)(void *state);
};

extern const struct source gpu_source, command_source, steps_source, meter_source, cap_source;

#endif
