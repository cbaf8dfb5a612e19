/* tally.h - running totals of a recording's events, in memory that does not grow with its length.
 * It only collects: summary.c judges. */
#ifndef REPORT_TALLY_H
#define REPORT_TALLY_H

#include "base/idmap.h"
#include "record/decoder.h"
#include "report/estimate.h"
#include "report/phases.h"

enum { TALLY_MAX_METERS = 256, TALLY_MAX_NOTES = 100, TALLY_BUSIEST = 10 };

/* One series.  A counter's total is its greatest value. */
struct series_tally {
    json_t *about; /* its declaration */
    enum series_kind kind;
    size_t slot; /* among the GPUs */
    bool has_rows;
    int64_t last_us;
    struct channel_tally {
        struct reading least, greatest, latest;
        double weighted_sum, known_s; /* for the mean over time */
    } channels[];
};

struct gpu_tally {
    const struct series_tally *series;
    struct gpu_span span; /* within the run */
    double throttled_s[THROTTLE_BIT_COUNT];
    struct cross_check check;
};

struct process_tally {
    json_t *about;
    double cpu_s, peak_rss_bytes;
};

struct tally {
    struct sink sink;
    json_t *run, *exit, *end; /* NULL until they come */
    json_t *notes;
    int64_t start_us, exit_us; /* -1 and NEVER_US until known */
    int64_t last_us;           /* of any event */
    struct decoder_damage damage;

    struct gpu_tally gpus[REPORT_MAX_GPUS];
    size_t gpu_count;
    const struct series_tally *task;
    double peak_cpu_cores, clock_sum_mhz, clock_cpu_s;
    const struct series_tally *meters[TALLY_MAX_METERS]; /* of energy and of traffic */
    size_t meter_count;
    struct process_tally busiest[TALLY_BUSIEST]; /* by CPU time, falling */
    size_t busiest_count;
    struct phases phases;

    struct idmap series; /* of struct series_tally */
};

/* NULL when memory runs out. */
struct tally *tally_new(void);
void tally_free(struct tally *tally);

/* After the last event. */
void tally_finish(struct tally *tally);

/* Of one channel, times `scale`; NaN if the series or the channel is missing. */
double tally_greatest(const struct series_tally *series, size_t channel, double scale);
double tally_least(const struct series_tally *series, size_t channel, double scale);
double tally_mean(const struct series_tally *series, size_t channel, double scale);

#endif
