#include "convert/logs/sensor_guess.h"

#include <math.h>

#include "base/clock.h"
#include "base/compare.h"

/* nvidia-smi takes less than this from one GPU to the next. */
#define LONGEST_TURN_US (250 * MS_US)

/* This lies between the periods of the two kinds of sensor, 20 and 100 ms. */
#define QUICK_CHANGE_US (50 * MS_US)

/* A log whose readings change this soon has every value of the slower kind, or all but one. */
#define PROMPT_CHANGE_US (250 * MS_US)

/* A reading may be a period old, and the next may be taken a period after its timestamp. */
#define STALE_US (200 * MS_US)

enum { ENOUGH_CHANGES = 10, CLEAR_SWING_MW = 50000, BIGGEST_BOARD_MW = 700000 };

enum turn_value { TURN_TEMPERATURE, TURN_POWER };

/* Return the time between this row and the one before. */
static int64_t step_us(const struct turns *turns, size_t row)
{
    return llabs(turns->rows[row].time_us - turns->rows[row - 1].time_us);
}

static int by_value(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;

    return compare_signed(a, b);
}

/* Count the GPUs by the rows' times, with the results of turns_count_gpus().  The rows of one round
 * come close together, and then there is a pause. */
static size_t count_by_bursts(const struct turns *turns)
{
    int64_t steps_us[TURNS_ROWS];
    size_t rows_in[TURNS_ROWS + 1] = {0}; /* for each size of burst, the rows in such bursts */
    size_t since = 0;
    size_t best = 1;

    for (size_t row = 1; row < turns->count; row++)
        steps_us[row - 1] = step_us(turns, row);
    qsort(steps_us, turns->count - 1, sizeof(*steps_us), by_value);

    int64_t short_us = steps_us[(turns->count - 1) / 3];
    if (short_us > LONGEST_TURN_US)
        return 1;
    for (size_t row = 1; row <= turns->count; row++) {
        if (row == turns->count || step_us(turns, row) > 3 * short_us + MS_US) {
            rows_in[row - since] += row - since;
            since = row;
        }
    }
    for (size_t size = 2; size <= GPU_MAX; size++)
        if (rows_in[size] > turns->count * 2 / 3 && (rows_in[size] > size || short_us == 0))
            best = size;
    if (best == 1 && short_us == 0)
        return 0;
    return best;
}

/* Return the mean difference between rows that are so far `apart`.  A missing value differs by 0.
 */
static double mean_change(const struct turns *turns, size_t apart, enum turn_value value)
{
    double sum = 0;

    for (size_t i = apart; i < turns->count; i++) {
        const struct turn *row = &turns->rows[i];
        const struct turn *earlier = &turns->rows[i - apart];
        float change;

        if (value == TURN_POWER)
            change = row->watts - earlier->watts;
        else
            change = row->celsius - earlier->celsius;
        if (!isnan(change))
            sum += fabsf(change);
    }
    return sum / (double)(turns->count - apart);
}

/* Count the GPUs by one of the rows' values, and return 1 if it does not suggest several.  With no
 * pause between rounds, values still repeat from one round to the next.  One GPU's temperature
 * cannot swing from row to row like that, nor can its power faster than its sensor. */
static size_t count_by_values(const struct turns *turns, enum turn_value value)
{
    double to_next_row = mean_change(turns, 1, value);
    int64_t span_us = turns->rows[turns->count - 1].time_us - turns->rows[0].time_us;
    int64_t row_us = span_us / (int64_t)(turns->count - 1);
    int64_t longest_round_us = 2 * SECOND_US;

    if (to_next_row < 1)
        return 1;
    if (value == TURN_POWER)
        longest_round_us = QUICK_CHANGE_US;
    for (size_t size = 2; size <= MIN(GPU_MAX, turns->count / 4); size++) {
        int64_t round_us = row_us * (int64_t)size;

        if (round_us < longest_round_us && mean_change(turns, size, value) < to_next_row / 4)
            return size;
    }
    return 1;
}

size_t turns_count_gpus(const struct turns *turns)
{
    if (turns->count < 2)
        return 1;

    size_t by_bursts = count_by_bursts(turns);
    if (by_bursts > 1 || turns->count < 8)
        return by_bursts;

    size_t by_temperature = count_by_values(turns, TURN_TEMPERATURE);
    if (by_temperature > 1)
        return by_temperature;

    size_t by_power = count_by_values(turns, TURN_POWER);
    if (by_power > 1)
        return by_power;
    return by_bursts;
}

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
