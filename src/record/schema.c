#include "record/schema.h"

#include <string.h>

static const struct channel gpu_channels[GPU_CHANNEL_COUNT] = {
    [GPU_ENERGY_MJ] = {"energy", "mJ", true},
    [GPU_COUNTER_MS] = {"counter_time", "ms", true},
    [GPU_INTEGRATED_MS] = {"integrated_time", "ms", true},
    [GPU_CHECK_COUNTER_MJ] = {"check_counter", "mJ", true},
    [GPU_CHECK_POWER_MJ] = {"check_power", "mJ", true},
    [GPU_POWER_MIN_MW] = {"power_min", "mW", false},
    [GPU_POWER_MAX_MW] = {"power_max", "mW", false},
    [GPU_JOB_MEMORY_KIB] = {"job_memory", "KiB", false},
    [GPU_JOB_PROCESSES] = {"job_processes", "1", false},
    [GPU_OTHER_PROCESSES] = {"other_processes", "1", false},
    [GPU_STUCK_MS] = {"stuck_time", "ms", true},
    [GPU_RESETS] = {"counter_resets", "1", true},
    [GPU_CLAIM] = {"claim", "1", false},
};

static const struct channel task_channels[TASK_CHANNEL_COUNT] = {
    [TASK_CPU_US] = {"cpu_time", "us", true},
    [TASK_RSS_KIB] = {"rss", "KiB", false},
    [TASK_VIRTUAL_KIB] = {"virtual_size", "KiB", false},
    [TASK_MINOR_FAULTS] = {"minor_faults", "1", true},
    [TASK_MAJOR_FAULTS] = {"major_faults", "1", true},
    [TASK_READ_BYTES] = {"read", "B", true},
    [TASK_WRITE_BYTES] = {"written", "B", true},
    [TASK_SYSTEM_MS] = {"system_time", "ms", true},
    [TASK_CPU_MHZ] = {"cpu_clock", "MHz", false},
    [TASK_STORAGE_READ_KIB] = {"storage_read", "KiB", true},
    [TASK_STORAGE_WRITE_KIB] = {"storage_written", "KiB", true},
    [TASK_PROCESSES] = {"processes", "1", false},
    [TASK_LARGEST_RSS_KIB] = {"largest_rss", "KiB", false},
    [TASK_PSS_KIB] = {"pss", "KiB", false},
    [TASK_CGROUP_PEAK_KIB] = {"cgroup_peak", "KiB", false},
    [TASK_OOM_KILLS] = {"oom_kills", "1", true},
    [TASK_JOB_PEAK_KIB] = {"job_peak", "KiB", false},
};

static const struct channel step_channels[STEP_CHANNEL_COUNT] = {
    [STEP_MEMORY_KIB] = {"memory", "KiB", false},
    [STEP_PEAK_KIB] = {"peak", "KiB", false},
    [STEP_JOB_PEAK_KIB] = {"job_peak", "KiB", false},
};

static const struct channel meter_channels[METER_CHANNEL_COUNT] = {
    [METER_ENERGY_MJ] = {"energy", "mJ", true},
    [METER_UNKNOWN_MS] = {"unknown_time", "ms", true},
};

static const struct channel traffic_channels[TRAFFIC_CHANNEL_COUNT] = {
    [TRAFFIC_IN_BYTES] = {"in", "B", true},
    [TRAFFIC_OUT_BYTES] = {"out", "B", true},
    [TRAFFIC_UNKNOWN_MS] = {"unknown_time", "ms", true},
};

const struct series_schema schemas[SERIES_KIND_COUNT] = {
    [SERIES_GPU] = {"gpu", GPU_CHANNEL_COUNT},
    [SERIES_TASK] = {"task", TASK_CHANNEL_COUNT},
    [SERIES_PROCESS] = {"process", PROCESS_CHANNEL_COUNT},
    [SERIES_METER] = {"meter", METER_CHANNEL_COUNT},
    [SERIES_TRAFFIC] = {"traffic", TRAFFIC_CHANNEL_COUNT},
    [SERIES_STEP] = {"step", STEP_CHANNEL_COUNT},
};

struct channel schema_channel(enum series_kind kind, size_t channel)
{
    static const struct channel *const channels[SERIES_KIND_COUNT] = {
        [SERIES_GPU] = gpu_channels,         [SERIES_TASK] = task_channels,
        [SERIES_PROCESS] = task_channels,    [SERIES_METER] = meter_channels,
        [SERIES_TRAFFIC] = traffic_channels, [SERIES_STEP] = step_channels,
    };

    if (kind == SERIES_GPU && channel >= GPU_FIRST_METRIC &&
        channel < gpu_channel_of(GPU_METRIC_COUNT)) {
        const struct gpu_metric_spec *metric = &gpu_metrics[channel - GPU_FIRST_METRIC];

        return (struct channel){.name = metric->channel, .unit = metric->unit->stored};
    }
    return channels[kind][channel];
}

enum series_kind schema_kind_named(const char *name)
{
    enum series_kind kind = 0;

    while (kind < SERIES_KIND_COUNT && strcmp(schemas[kind].name, name) != 0)
        kind++;
    return kind;
}
