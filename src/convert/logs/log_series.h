/* log_series.h - one GPU's logged readings, as the rows of a recording.  No I/O happens here. */
#ifndef CONVERT_LOGS_LOG_SERIES_H
#define CONVERT_LOGS_LOG_SERIES_H

#include "record/sink.h"

enum {
    TRACK_AHEAD = 2, /* readings that are held back, to tell a gap from a slower pace */
    TRACK_RING = 4,
};

enum track_value {
    TRACK_LEAST_MW,
    TRACK_GREATEST_MW,
    TRACK_MEMORY_KIB,
    TRACK_TEMPERATURE_C,
    TRACK_CLOCK_MHZ,
    TRACK_MEMORY_CLOCK_MHZ,
    TRACK_THROTTLE,
    TRACK_BUSY_PERCENT,
    TRACK_VALUE_COUNT
};

/* Of one reading, or of several together.  It is small because a log has millions. */
struct track_values {
    uint32_t known; /* a bit for each; the others are 0 */
    uint32_t of[TRACK_VALUE_COUNT];
    uint32_t busy_count; /* that are summed in TRACK_BUSY_PERCENT */
};

static inline void track_set(struct track_values *values, enum track_value which,
                             struct reading reading)
{
    values->known |= (reading.known ? 1U : 0) << which;
    values->of[which] = reading.known ? (uint32_t)reading.value : 0;
}

/* Set the first three members, and zero the rest. */
struct track {
    struct sink *sink;
    uint32_t series;
    int64_t shift_us; /* how much earlier than its timestamp a reading's time is centred */

    int64_t first_us, last_us;
    uint64_t count; /* of different times */
    struct held {
        int64_t time_us;
        struct track_values values;
        uint64_t power_sum_mw, power_count; /* of the readings that share this time */
    } held[TRACK_RING];
    int64_t taken_us, steps_us[2];

    bool has_power;
    int64_t power_us; /* of the latest power reading */
    double power_mw, energy_mj;
    int64_t integrated_us;
    double step_square_sum;

    bool pending; /* `next` holds readings that no row has yet */
    struct track_values next;
    int64_t row_us;
};

/* Times must not fall.  A reading's power is both its least and its greatest. */
void track_add(struct track *track, int64_t time_us, const struct track_values *reading);
void track_finish(struct track *track);

/* Between power readings, as a mean over time; 0 if there were not two. */
int64_t track_spacing_us(const struct track *track);

#endif
