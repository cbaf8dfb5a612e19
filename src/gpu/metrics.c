#include "gpu/metrics.h"

#include <math.h>

#include "base/clock.h"

const struct metric_unit metric_percent = {
    .highest = 100,
    .base = 1e-2,
    .decimals = 2,
    .stored = "%",
    .read_per_stored = 1,
    .shown = "%",
    .shown_per_base = 100,
};
const struct metric_unit metric_bytes = {
    .base = 1,
    .stored = "KiB",
    .read_per_stored = KIB,
    .shown = "MiB",
    .shown_per_base = 1.0 / MIB,
};
const struct metric_unit metric_celsius = {
    .base = 1,
    .stored = "C",
    .read_per_stored = 1,
    .shown = "C",
    .shown_per_base = 1,
};
const struct metric_unit metric_mhz = {
    .base = 1e6,
    .stored = "MHz",
    .read_per_stored = 1,
    .shown = "MHz",
    .shown_per_base = 1e-6,
};
const struct metric_unit metric_bits = {.base = 1, .stored = "bits", .read_per_stored = 1};

/* docs/measuring.md has these rates.  A report rests on the metrics that have the first. */
static const struct metric_rate every_round = {
    .rounds = 1, .share = 0.25, .longest_us = 900 * MS_US};
static const struct metric_rate often = {
    .rounds = 2, .oldest_us = 1900 * MS_US, .share = 0.02, .longest_us = 5 * SECOND_US};
static const struct metric_rate now_and_then = {
    .rounds = 4, .oldest_us = 1900 * MS_US, .share = 0.02, .longest_us = 5 * SECOND_US};
static const struct metric_rate seldom = {
    .rounds = 12, .oldest_us = 12 * SECOND_US, .share = 0.02, .longest_us = 60 * SECOND_US};

const struct gpu_metric_spec gpu_metrics[GPU_METRIC_COUNT] = {
    [GPU_METRIC_BUSY] =
        {
            .channel = "busy",
            .unit = &metric_percent,
            .rate = &every_round,
            .fold = FOLD_MEAN,
            .words = "utilisation",
            .report_key = "utilization_ratio",
            .csv_column = "utilization_ratio",
            .trace_counter = "use",
            .hdf5_field = "Utilization",
            .top_key = "utilization_ratio",
            .prometheus = "gpuward_gpu_utilization_ratio",
            .help = "The part of the time in which a kernel ran.",
        },
    [GPU_METRIC_MEMORY] =
        {
            .channel = "memory",
            .unit = &metric_bytes,
            .rate = &every_round,
            .fold = FOLD_GREATEST,
            .words = "memory in use",
            .report_key = "peak_memory_bytes",
            .csv_column = "gpu_memory_bytes",
            .trace_counter = "memory",
            .hdf5_field = "MemMB",
            .top_key = "memory_used_bytes",
            .prometheus = "gpuward_gpu_memory_used_bytes",
            .help = "Memory in use.",
        },
    /* Each output shows its bits one by one. */
    [GPU_METRIC_THROTTLE] =
        {
            .channel = "throttle",
            .unit = &metric_bits,
            .rate = &often,
            .fold = FOLD_ANY_BIT,
        },
    [GPU_METRIC_TEMPERATURE] =
        {
            .channel = "temperature",
            .unit = &metric_celsius,
            .rate = &now_and_then,
            .fold = FOLD_GREATEST,
            .words = "temperature",
            .report_key = "peak_temperature_celsius",
            .plot_title = "GPU temperature",
            .csv_column = "temperature_celsius",
            .trace_counter = "temperature",
            .hdf5_field = "Temperature",
            .top_key = "temperature_celsius",
            .prometheus = "gpuward_gpu_temperature_celsius",
            .help = "Its temperature.",
        },
    [GPU_METRIC_CLOCK] =
        {
            .channel = "clock",
            .unit = &metric_mhz,
            .rate = &now_and_then,
            .fold = FOLD_LATEST,
            .words = "clock",
            .report_key = "mean_clock_hertz",
            .csv_column = "gpu_clock_hertz",
            .trace_counter = "clock",
            .hdf5_field = "Frequency",
            .prometheus = "gpuward_gpu_clock_hertz",
            .help = "The clock of its cores.",
        },
    [GPU_METRIC_MEMORY_CLOCK] =
        {
            .channel = "memory_clock",
            .unit = &metric_mhz,
            .rate = &seldom,
            .fold = FOLD_LATEST,
            .words = "memory clock",
            .report_key = "mean_memory_clock_hertz",
            .csv_column = "gpu_memory_clock_hertz",
        },
    [GPU_METRIC_MEMORY_BUSY] =
        {
            .channel = "memory_busy",
            .unit = &metric_percent,
            .rate = &every_round,
            .fold = FOLD_MEAN,
            .words = "use of memory bandwidth",
            .report_key = "memory_bandwidth_ratio",
            .plot_title = "GPU memory bandwidth",
            .csv_column = "memory_bandwidth_ratio",
            .trace_counter = "memory bandwidth",
            .hdf5_field = "MemBandwidth",
            .top_key = "memory_bandwidth_ratio",
            .wide_heading = "MemBW",
            .prometheus = "gpuward_gpu_memory_bandwidth_ratio",
            .help = "The part of the time in which its memory was read or written.",
        },
};

double gpu_metric_value(const struct gpu_status *status, enum gpu_metric metric)
{
    if (!status->of[metric].known)
        return NAN;
    return (double)status->of[metric].value * gpu_metrics[metric].unit->base;
}

json_t *gpu_metric_json(enum gpu_metric metric, double value)
{
    if (gpu_metrics[metric].unit->decimals > 0)
        return json_from_real(value);
    return json_from_count(value);
}

double gpu_metric_stored_scale(enum gpu_metric metric)
{
    const struct metric_unit *unit = gpu_metrics[metric].unit;

    return (double)unit->read_per_stored * unit->base;
}
