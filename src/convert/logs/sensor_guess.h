/* sensor_guess.h - what a log's readings give away about the sensor.  No I/O happens here. */
#ifndef CONVERT_LOGS_SENSOR_GUESS_H
#define CONVERT_LOGS_SENSOR_GUESS_H

#include "gpu/sensor.h"

/* How one GPU's power reading behaves.  Zero-initialised is empty. */
struct sensor_guess {
    uint64_t changes, quick_changes, prompt_changes;
    struct reading least_mw, greatest_mw;
    uint64_t greatest_change_mw;
    uint64_t compared, differed; /* the instantaneous reading with the plain one */
    uint64_t last_mw;
    int64_t last_us, changed_us;
    bool jumped; /* the reading has moved further than a mean over a second can */
};

/* Take note of the power in one row.  `plain_mw` is the row's ordinary reading, and is unknown
 * unless `used_mw` is the instantaneous one. */
void sensor_guess_add(struct sensor_guess *guess, int64_t time_us, uint64_t used_mw,
                      struct reading plain_mw);

/* Return the narrowest family of sensors that behaves as the readings have. */
enum sensor_family sensor_guess_family(const struct sensor_guess *guess);

#endif
