/* schema.h - what a recording can hold: the kinds of series, and the channels of each.
 *
 * A file names its channels, and the decoder matches them by name, so these enums may be reordered
 * and extended.  The names in schema.c and gpu/metrics.c may never change: see
 * docs/recording-format.md.
 */
#ifndef RECORD_SCHEMA_H
#define RECORD_SCHEMA_H

#include "gpu/metrics.h"

enum series_kind {
    SERIES_GPU,
    SERIES_TASK,    /* a command and all its descendants */
    SERIES_PROCESS, /* one process of a task */
    SERIES_METER,   /* energy of a whole node, or of a part that all its jobs share */
    SERIES_TRAFFIC, /* a whole node's bytes through one port or mount */
    SERIES_STEP,    /* the cgroup of a Slurm step on one node */
    SERIES_KIND_COUNT
};

/* In each list the channels that change most often come first, where their bits are cheapest. */
enum gpu_channel {
    GPU_ENERGY_MJ,
    GPU_COUNTER_MS,
    GPU_INTEGRATED_MS,
    GPU_CHECK_COUNTER_MJ,
    GPU_CHECK_POWER_MJ,
    GPU_POWER_MIN_MW,
    GPU_POWER_MAX_MW,
    GPU_FIRST_METRIC, /* here each row of gpu/metrics.h has a channel */
    GPU_JOB_MEMORY_KIB = GPU_FIRST_METRIC + GPU_METRIC_COUNT,
    GPU_JOB_PROCESSES,
    GPU_OTHER_PROCESSES,
    GPU_STUCK_MS,
    GPU_RESETS,
    GPU_CLAIM,
    GPU_CHANNEL_COUNT,

    /* The metrics that some code asks for by name. */
    GPU_BUSY_PERCENT = GPU_FIRST_METRIC + GPU_METRIC_BUSY,
    GPU_MEMORY_KIB = GPU_FIRST_METRIC + GPU_METRIC_MEMORY,
    GPU_THROTTLE = GPU_FIRST_METRIC + GPU_METRIC_THROTTLE,
    GPU_TEMPERATURE_C = GPU_FIRST_METRIC + GPU_METRIC_TEMPERATURE,
    GPU_CLOCK_MHZ = GPU_FIRST_METRIC + GPU_METRIC_CLOCK,
    GPU_MEMORY_CLOCK_MHZ = GPU_FIRST_METRIC + GPU_METRIC_MEMORY_CLOCK,
};

static inline size_t gpu_channel_of(enum gpu_metric metric)
{
    return (size_t)GPU_FIRST_METRIC + metric;
}

/* A process has the channels up to PROCESS_CHANNEL_COUNT, and a task has them all. */
enum task_channel {
    TASK_CPU_US,
    TASK_RSS_KIB,
    TASK_VIRTUAL_KIB,
    TASK_MINOR_FAULTS,
    TASK_MAJOR_FAULTS,
    TASK_READ_BYTES,
    TASK_WRITE_BYTES,
    PROCESS_CHANNEL_COUNT,
    TASK_SYSTEM_MS = PROCESS_CHANNEL_COUNT,
    TASK_CPU_MHZ,
    TASK_STORAGE_READ_KIB,
    TASK_STORAGE_WRITE_KIB,
    TASK_PROCESSES,
    TASK_LARGEST_RSS_KIB,
    TASK_PSS_KIB,
    TASK_CGROUP_PEAK_KIB,
    TASK_OOM_KILLS,
    TASK_JOB_PEAK_KIB,
    TASK_CHANNEL_COUNT
};

enum meter_channel { METER_ENERGY_MJ, METER_UNKNOWN_MS, METER_CHANNEL_COUNT };

enum traffic_channel {
    TRAFFIC_IN_BYTES,
    TRAFFIC_OUT_BYTES,
    TRAFFIC_UNKNOWN_MS,
    TRAFFIC_CHANNEL_COUNT
};

enum step_channel { STEP_MEMORY_KIB, STEP_PEAK_KIB, STEP_JOB_PEAK_KIB, STEP_CHANNEL_COUNT };

/* Values of GPU_CLAIM, which are stored: which of a job's steps holds the GPU. */
enum gpu_claim { CLAIM_NOBODY, CLAIM_THEIRS, CLAIM_OURS };

enum { MAX_CHANNELS = 64 }; /* the width of a presence bitmap */

struct channel {
    const char *name;
    const char *unit;
    bool counter; /* cumulative since the series began; otherwise it describes one row */
};

struct series_schema {
    const char *name;
    size_t channel_count;
};

extern const struct series_schema schemas[SERIES_KIND_COUNT];

/* Describe one of the channels of a kind of series. */
struct channel schema_channel(enum series_kind kind, size_t channel);

/* Return the kind of this name, or SERIES_KIND_COUNT for one that a later release added. */
enum series_kind schema_kind_named(const char *name);

#endif
