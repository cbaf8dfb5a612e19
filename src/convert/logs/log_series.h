/* log_series.h - one GPU's logged readings, as the rows of a recording.  No I/O happens here. */
#ifndef CONVERT_LOGS_LOG_SERIES_H
#define CONVERT_LOGS_LOG_SERIES_H

#include "record/sink.h"

enum {
    LOG_AHEAD = 2, /* readings that are held back, to tell a gap from a slower pace */
    LOG_RING = 4,
};

enum log_series_value {
    LOG_LEAST_MW,
    LOG_GREATEST_MW,
    LOG_MEMORY_KIB,
    LOG_TEMPERATURE_C,
    LOG_CLOCK_MHZ,
    LOG_MEMORY_CLOCK_MHZ,
    LOG_MEMORY_BUSY_PERCENT,
    LOG_THROTTLE,
    LOG_BUSY_PERCENT,
    LOG_VALUE_COUNT
};

/* The values of one reading, or of several together.  It is small because a log has millions. */
struct log_series_values {
    uint32_t known; /* a bit for each value that is known; the other values are 0 */
    uint32_t of[LOG_VALUE_COUNT];
    uint32_t busy_count; /* how many readings are summed in LOG_BUSY_PERCENT */
};

/* Give a value that is not set yet the figure in `reading`, if that is known. */
static inline void log_series_set(struct log_series_values *values, enum log_series_value which,
                                  struct reading reading)
{
    if (reading.known) {
        values->known |= 1U << which;
        values->of[which] = (uint32_t)reading.value;
    }
}

/* All the readings that share one timestamp. */
struct log_sample {
    int64_t time_us;
    struct log_series_values values;
    uint64_t power_sum_mw, power_count;
};

/* To begin a series, set the first three members, and zero the rest. */
struct log_series {
    struct sink *sink;
    uint32_t series;
    int64_t shift_us; /* how much earlier than its timestamp a reading's time is centred */

    int64_t first_us, last_us;
    uint64_t count;                      /* of samples */
    struct log_sample samples[LOG_RING]; /* the latest, by their number */
    int64_t taken_us;                    /* the time of the latest that is no longer held back */
    int64_t steps_us[2];                 /* the two steps up to that time, the later first */

    bool has_power;
    int64_t power_us; /* of the latest power reading */
    double power_mw, energy_mj;
    int64_t integrated_us;
    double step_square_sum;

    bool pending; /* `next` holds readings that no row has yet */
    struct log_series_values next;
    int64_t row_us;
};

/* Add a reading, and give the sink any row that is then complete.  Times must not fall.  A
 * reading's power is both its least and its greatest. */
void log_series_add(struct log_series *series, int64_t time_us,
                    const struct log_series_values *reading);

/* Forget the first sample of a series that has only two. */
void log_series_drop_first(struct log_series *series);

/* Give the sink the rows for the readings that are still held back. */
void log_series_finish(struct log_series *series);

/* Return the time between power readings, as a mean over time, or 0 if there were not two. */
int64_t log_series_spacing_us(const struct log_series *series);

#endif
