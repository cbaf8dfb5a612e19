/* sample.h - a row as what happened over an interval, in base units. */
#ifndef RECORD_SAMPLE_H
#define RECORD_SAMPLE_H

#include "record/sink.h"

enum quantity {
    /* Of a GPU; the first two also of a meter. */
    Q_ENERGY,
    Q_POWER,
    Q_POWER_MIN,
    Q_POWER_MAX,
    Q_JOB_GPU_MEMORY,
    Q_THROTTLED_BY_POWER,
    Q_THROTTLED_BY_HEAT,
    Q_THROTTLED_BY_HARDWARE,
    Q_JOB_PROCESSES,
    Q_OTHER_PROCESSES,

    /* Of a task; most also of a process. */
    Q_CPU_TIME,
    Q_CPU_CORES,
    Q_SYSTEM_TIME,
    Q_CPU_CLOCK,
    Q_RSS,
    Q_PSS,
    Q_VIRTUAL,
    Q_PROCESSES,
    Q_MINOR_FAULTS,
    Q_MAJOR_FAULTS,
    Q_READ,
    Q_WRITTEN,
    Q_STORAGE_READ,
    Q_STORAGE_WRITTEN,

    Q_CGROUP_MEMORY, /* of a step */
    Q_NEW_PEAK,      /* of a task or a step: its high-water mark of memory, if that rose */

    Q_IN, /* of traffic */
    Q_OUT,

    Q_FIRST_METRIC, /* here each row of gpu/metrics.h has a quantity */
    QUANTITY_COUNT = Q_FIRST_METRIC + GPU_METRIC_COUNT,

    /* The metrics that some code asks for by name. */
    Q_BUSY = Q_FIRST_METRIC + GPU_METRIC_BUSY,
    Q_GPU_MEMORY = Q_FIRST_METRIC + GPU_METRIC_MEMORY,
};

static inline enum quantity quantity_of(enum gpu_metric metric)
{
    return (enum quantity)(Q_FIRST_METRIC + (int)metric);
}

struct quantity_spec {
    const char *name; /* with its unit; a column of exports, so it may never change; or NULL */
    unsigned kinds;   /* a bit for each kind of series that has it */
    bool is_amount;   /* it adds up over time; the others are levels */
    int decimals;
};

/* Describe a quantity. */
struct quantity_spec quantity_spec(enum quantity quantity);

/* Return true if it adds up over time. */
bool quantity_is_amount(enum quantity quantity);

struct sample {
    int64_t from_us, to_us;
    double of[QUANTITY_COUNT]; /* NaN if unknown */
    bool is_gap;               /* rows are missing here, and only the amounts are known */
    bool follows_gap;          /* so its amounts are only its share of the gap's */
};

/* What a series' rows have come to so far.  Zero-initialised is its start. */
struct sample_state {
    uint64_t highest[MAX_CHANNELS];
};

/* Make a sample of a row, which describes the time since `from_us`. */
void sample_from_row(struct sample *sample, struct sample_state *state, enum series_kind kind,
                     const struct row *row, int64_t from_us);

/* Keep only the part of a sample between two times within it, with that part's share of the
 * amounts. */
void sample_narrow(struct sample *sample, int64_t from_us, int64_t to_us);

/* Forget a sample's levels, which describe only its last moments. */
void sample_make_gap(struct sample *sample);

/* Return true if a sample says nothing at all. */
bool sample_is_empty(const struct sample *sample);

#endif
