#include "convert/logs/sensor_guess.h"

#include "base/clock.h"

/* This lies between the periods of the two kinds of sensor, 20 and 100 ms. */
#define QUICK_CHANGE_US (50 * MS_US)

/* A log whose readings change this soon has every value of the slower kind, or all but one. */
#define PROMPT_CHANGE_US (250 * MS_US)

/* A reading may be a period old, and the next may be taken a period after its timestamp. */
#define STALE_US (200 * MS_US)

enum { ENOUGH_CHANGES = 10, CLEAR_SWING_MW = 50000, BIGGEST_BOARD_MW = 700000 };

/* Take note of a reading that differs from the one before. */
static inline void note_change(struct sensor_guess *guess, int64_t time_us, uint64_t used_mw)
{
    uint64_t higher_mw = MAX(used_mw, guess->last_mw);
    uint64_t change_mw = 0;
    int64_t unchanged_us = time_us - guess->changed_us;
    int64_t elapsed_us = MIN(time_us - guess->last_us + STALE_US, SECOND_US);

    if (guess->least_mw.known)
        change_mw = higher_mw - MIN(used_mw, guess->last_mw);

    /* A mean over a second needs that whole second to cross a board's range. */
    if (change_mw * SECOND_US > (uint64_t)elapsed_us * MAX(higher_mw, BIGGEST_BOARD_MW))
        guess->jumped = true;
    guess->changes++;
    if (unchanged_us < QUICK_CHANGE_US)
        guess->quick_changes++;
    if (unchanged_us < PROMPT_CHANGE_US)
        guess->prompt_changes++;
    guess->greatest_change_mw = MAX(guess->greatest_change_mw, change_mw);
    reading_keep_min(&guess->least_mw, reading_of(used_mw));
    reading_keep_max(&guess->greatest_mw, reading_of(used_mw));
    guess->changed_us = time_us;
    guess->last_mw = used_mw;
}

void sensor_guess_add(struct sensor_guess *guess, int64_t time_us, uint64_t used_mw,
                      struct reading plain_mw)
{
    /* The two are read a moment apart, so even one sensor differs from itself now and then. */
    if (plain_mw.known) {
        guess->compared++;
        if (plain_mw.value != used_mw)
            guess->differed++;
    }
    if (used_mw != guess->last_mw)
        note_change(guess, time_us, used_mw);
    guess->last_us = time_us;
}

/* Return true if the readings move as a mean of ten does: by a tenth of a step at a time, or by two
 * tenths if a row came late. */
static bool seems_averaged(const struct sensor_guess *guess)
{
    uint64_t swing_mw = guess->greatest_mw.value - guess->least_mw.value;

    return guess->prompt_changes > guess->changes / 2 && swing_mw >= CLEAR_SWING_MW &&
           guess->greatest_change_mw <= swing_mw / 4;
}

enum sensor_family sensor_guess_family(const struct sensor_guess *guess)
{
    if (guess->changes < ENOUGH_CHANGES)
        return SENSOR_ANY;
    if (guess->quick_changes > guess->changes / 2)
        return SENSOR_LIKE_PASCAL;
    if (guess->compared == 0) {
        if (seems_averaged(guess))
            return SENSOR_LIKE_AVERAGE;
        return SENSOR_ANY;
    }
    if (guess->differed > guess->compared / 4)
        return SENSOR_LIKE_AMPERE;
    return SENSOR_LIKE_A100;
}
