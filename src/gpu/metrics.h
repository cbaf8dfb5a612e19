/* metrics.h - the table of a GPU's metrics: the gauges that its driver gives, besides power.
 *
 * One row says how often a metric is read, how it is recorded, and what each output calls it.  To
 * add a metric, add a name here, a row in metrics.c, and a case in the read_metric() of each vendor
 * that has it.  Every name in a row is an interface, and may never change.
 */
#ifndef GPU_METRICS_H
#define GPU_METRICS_H

#include "base/json.h"

/* They are read in this order. */
enum gpu_metric {
    GPU_METRIC_BUSY,
    GPU_METRIC_MEMORY,
    GPU_METRIC_THROTTLE,
    GPU_METRIC_TEMPERATURE,
    GPU_METRIC_CLOCK,
    GPU_METRIC_MEMORY_CLOCK,
    GPU_METRIC_MEMORY_BUSY,
    GPU_METRIC_COUNT
};

/* The bits of GPU_METRIC_THROTTLE, which are recorded as they are. */
enum throttle_bit { THROTTLE_POWER, THROTTLE_THERMAL, THROTTLE_HARDWARE, THROTTLE_BIT_COUNT };

enum gpu_throttle {
    GPU_THROTTLED_BY_POWER = 1 << THROTTLE_POWER,
    GPU_THROTTLED_BY_HEAT = 1 << THROTTLE_THERMAL,
    GPU_THROTTLED_BY_HARDWARE = 1 << THROTTLE_HARDWARE,
};

/* The latest reading of each metric. */
struct gpu_status {
    struct reading of[GPU_METRIC_COUNT];
};

/* A vendor reads a metric in one unit, such as bytes.  A recording may store it in a coarser one,
 * programs get it in a base unit, and people see it in a handy one. */
struct metric_unit {
    uint64_t highest; /* a reading above this is no reading; 0 if there is no such bound */
    double base;      /* one of the unit that is read, in the base unit */
    int decimals;     /* that a figure in the base unit needs */

    const char *stored;
    uint64_t read_per_stored;

    const char *shown;
    double shown_per_base;
};

extern const struct metric_unit metric_percent, metric_bytes, metric_celsius, metric_mhz,
    metric_bits;

/* How several readings make one row of a recording. */
enum metric_fold {
    FOLD_MEAN,
    FOLD_GREATEST, /* a report then gives its peak, and otherwise its mean */
    FOLD_LATEST,
    FOLD_ANY_BIT,
};

/* A metric is read in every so many rounds, or sooner if it has reached `oldest_us`.  If its calls
 * would take more than `share` of the time, it is put off, but not beyond `longest_us`. */
struct metric_rate {
    unsigned rounds;
    int64_t oldest_us;
    double share;
    int64_t longest_us;
};

struct gpu_metric_spec {
    const char *channel; /* in a recording */
    const struct metric_unit *unit;
    const struct metric_rate *rate;
    enum metric_fold fold;

    /* What each output calls it.  NULL leaves it out of that one. */
    const char *words;      /* in the warning that a GPU did not give it */
    const char *report_key; /* in a report's JSON */
    const char *plot_title; /* of a plain plot on the HTML page, in percent, bytes or degrees */
    const char *csv_column;
    const char *trace_counter;
    const char *hdf5_field;
    const char *top_key;      /* in top's JSON */
    const char *wide_heading; /* of a column that top adds on a wide terminal */
    const char *prometheus, *help;
};

extern const struct gpu_metric_spec gpu_metrics[GPU_METRIC_COUNT];

/* Return a metric's reading in its base unit, or NaN if it is unknown. */
double gpu_metric_value(const struct gpu_status *status, enum gpu_metric metric);

/* Return a figure in the metric's base unit as JSON: a whole number unless it needs decimals, and
 * null for NaN. */
json_t *gpu_metric_json(enum gpu_metric metric, double value);

/* Return what a recorded value of the metric is multiplied by to give its base unit. */
double gpu_metric_stored_scale(enum gpu_metric metric);

#endif
