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
    [GPU_BUSY_PERCENT] = {"busy", "%", false},
    [GPU_TEMPERATURE_C] = {"temperature", "C", false},
    [GPU_CLOCK_MHZ] = {"clock", "MHz", false},
    [GPU_MEMORY_KIB] = {"memory", "KiB", false},
    [GPU_JOB_MEMORY_KIB] = {"job_memory", "KiB", false},
    [GPU_THROTTLE] = {"throttle", "bits", false},
    [GPU_MEMORY_CLOCK_MHZ] = {"memory_clock", "MHz", false},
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
    [SERIES_GPU] = {"gpu", gpu_channels, GPU_CHANNEL_COUNT},
    [SERIES_TASK] = {"task", task_channels, TASK_CHANNEL_COUNT},
    [SERIES_PROCESS] = {"process", task_channels, PROCESS_CHANNEL_COUNT},
    [SERIES_METER] = {"meter", meter_channels, METER_CHANNEL_COUNT},
    [SERIES_TRAFFIC] = {"traffic", traffic_channels, TRAFFIC_CHANNEL_COUNT},
    [SERIES_STEP] = {"step", step_channels, STEP_CHANNEL_COUNT},
};

enum series_kind schema_kind_named(const char *name)
{
    enum series_kind kind = 0;

    while (kind < SERIES_KIND_COUNT && strcmp(schemas[kind].name, name) != 0)
        kind++;
    return kind;
}
