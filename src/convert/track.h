/* track.h - one GPU's logged readings, as the rows of a recording.  No I/O happens here. */
#ifndef CONVERT_TRACK_H
#define CONVERT_TRACK_H

#include "record/sink.h"

enum { TRACK_AHEAD = 2 }; /* readings that are held back, to tell a gap from a slower pace */

struct track_reading {
    int64_t time_us;
    struct reading power_mw, busy_percent, memory_kib, temperature_c;
    struct reading clock_mhz, memory_clock_mhz, throttle;
};

/* Set the first three members, and zero the rest. */
struct track {
    struct sink *sink;
    uint32_t series;
    int64_t shift_us; /* how much earlier than its timestamp a reading's time is centred */

    int64_t first_us, last_us;
    uint64_t count; /* of different times */
    struct held {
        struct track_reading reading;
        uint64_t power_sum_mw, power_count; /* of the readings that share this time */
        struct reading least_mw, greatest_mw;
    } held[TRACK_AHEAD + 1]; /* a ring */
    int64_t taken_us, steps_us[2];

    bool has_power;
    int64_t power_us; /* of the latest power reading */
    double power_mw, energy_mj;
    int64_t integrated_us;
    double step_square_sum;

    struct track_row {
        struct reading least_mw, greatest_mw;
        uint64_t busy_sum, busy_count;
        struct track_reading status;
        bool pending;
    } next;
    int64_t row_us;
};

/* Times must not fall. */
void track_add(struct track *track, const struct track_reading *reading);
void track_finish(struct track *track);

/* Between power readings, as a mean over time; 0 if there were not two. */
int64_t track_spacing_us(const struct track *track);

#endif
