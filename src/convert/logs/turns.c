#include "convert/logs/turns.h"

#include <math.h>

#include "base/clock.h"
#include "base/compare.h"
#include "gpu/gpu.h"

/* nvidia-smi takes less than this from one GPU to the next. */
#define LONGEST_TURN_US (250 * MS_US)

/* Steps that differ by less may be one logger's on Windows, whose clock ticks every 15.6 ms. */
#define CLOCK_TICK_US (16 * MS_US)

/* Most loggers have a pace of a second or more. */
#define BELOW_A_SECOND_US (900 * MS_US)

/* Few loggers are faster than this. */
#define CROWDED_US (90 * MS_US)

/* Power that alternates by less than this share of itself may be one sensor's noise. */
#define CLEAR_SWING 0.05

/* Return the time between this row and the one before. */
static int64_t step_us(const struct turns *turns, size_t row)
{
    return llabs(turns->rows[row].time_us - turns->rows[row - 1].time_us);
}

static int64_t mean_step_us(const struct turns *turns)
{
    return (turns->rows[turns->count - 1].time_us - turns->rows[0].time_us) /
           (int64_t)(turns->count - 1);
}

static int by_value(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;

    return compare_signed(a, b);
}

/* Count the GPUs by the rows' times, with the results of turns_count_gpus().  The rows of one round
 * come close together, and then there is a pause.  A third of the steps are at most `short_us`. */
static size_t count_by_bursts(const struct turns *turns, int64_t short_us)
{
    size_t rows_in[TURNS_ROWS + 1] = {0}; /* for each size of burst, the rows in such bursts */
    size_t since = 0;
    size_t best = 1;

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
        float change = turns->rows[i].of[value] - turns->rows[i - apart].of[value];

        if (!isnan(change))
            sum += fabsf(change);
    }
    return sum / (double)(turns->count - apart);
}

/* Return after how many rows a value comes round again, if it changes by at least `least` from one
 * row to the next.  Otherwise return 1. */
static size_t period_of(const struct turns *turns, enum turn_value value, double least)
{
    double to_next_row = mean_change(turns, 1, value);

    if (to_next_row <= least)
        return 1;
    for (size_t size = 2; size <= MIN(GPU_MAX, turns->count / 4); size++)
        if (mean_change(turns, size, value) < to_next_row / 4)
            return size;
    return 1;
}

/* Count the GPUs by a rhythm in the steps, such as the long and the short one of two loggers.  All
 * but a few steps lie between `least_us` and `most_us`. */
static size_t count_by_rhythm(struct turns *turns, int64_t least_us, int64_t most_us)
{
    bool has_whole_seconds = least_us % SECOND_US == 0 && most_us % SECOND_US == 0;

    if (most_us - least_us <= MAX(CLOCK_TICK_US, most_us / 25))
        return 1;
    turns->rows[0].of[TURN_STEP] = NAN;
    for (size_t row = 1; row < turns->count; row++)
        turns->rows[row].of[TURN_STEP] = (float)MIN(step_us(turns, row), most_us);

    /* A clock of whole seconds gives one logger a rhythm too: 1, 1, 1, 2 for a loop of 1.25 s. */
    size_t size = period_of(turns, TURN_STEP, 0);
    if (has_whole_seconds && most_us - least_us == SECOND_US && (size > 2 || least_us == SECOND_US))
        return 1;
    return size;
}

static double mean_of(const struct turns *turns, enum turn_value value)
{
    double sum = 0;

    for (size_t i = 0; i < turns->count; i++)
        if (!isnan(turns->rows[i].of[value]))
            sum += turns->rows[i].of[value];
    return sum / (double)turns->count;
}

/* Return true if a value keeps in step with rounds of this size through all the rows.  The rhythm
 * of a load drifts against the logger's, and GPUs that take turns never do. */
static bool keeps_in_step(const struct turns *turns, enum turn_value value, size_t size)
{
    double sums[GPU_MAX] = {0};
    double all = 0;
    double in_step = 0;

    for (size_t i = 1; i < turns->count; i++) {
        float change = turns->rows[i].of[value] - turns->rows[i - 1].of[value];

        if (!isnan(change)) {
            sums[i % size] += change;
            all += fabsf(change);
        }
    }
    for (size_t i = 0; i < size; i++)
        in_step += fabs(sums[i]);
    return in_step > 0.8 * all;
}

/* Return how many rows a round has by this value, or 1. */
static size_t round_of(const struct turns *turns, enum turn_value value, double least, size_t most)
{
    size_t size = period_of(turns, value, least);

    if (size > most || !keeps_in_step(turns, value, size))
        return 1;
    return size;
}

/* Count the GPUs by readings that repeat from one round to the next.  One GPU's temperature cannot
 * swing so within two seconds.  Its load may keep step with the logger, but seldom for long, and at
 * a slow pace not with a steady temperature. */
static size_t count_by_readings(const struct turns *turns, size_t most)
{
    int64_t row_us = mean_step_us(turns);

    /* So many that their rows fill the round are evenly spread by that alone. */
    if (most > 1 && row_us < CROWDED_US)
        most = GPU_MAX / 4;

    size_t by_heat = round_of(turns, TURN_TEMPERATURE, 1, most);
    size_t by_power = round_of(turns, TURN_POWER, CLEAR_SWING * mean_of(turns, TURN_POWER), most);

    if (by_heat > 1 && row_us * (int64_t)by_heat <= 2 * SECOND_US)
        return by_heat;
    if (row_us >= BELOW_A_SECOND_US) {
        bool is_one_heat = mean_of(turns, TURN_TEMPERATURE) > 0 && by_heat != by_power;

        if (is_one_heat || turns->count < TURNS_BLOCK_ROWS || by_power > TURNS_MOST_SPREAD)
            return 1;
        return by_power;
    }
    if (by_power > 1)
        return by_power;
    return round_of(turns, TURN_MEMORY, CLEAR_SWING * mean_of(turns, TURN_MEMORY), most);
}

/* Return true if the rows are evenly spread, but as so many loggers with a pace of whole seconds
 * would write them. */
static bool fits_loggers(const struct turns *turns, size_t loggers)
{
    int64_t row_us = mean_step_us(turns);
    double round_s = clock_seconds(row_us) * (double)loggers;

    return row_us < BELOW_A_SECOND_US && round_s > 0.5 && fabs(round_s / round(round_s) - 1) < 0.1;
}

size_t turns_count_gpus(struct turns *turns, size_t loggers, size_t most_alike)
{
    int64_t steps_us[TURNS_ROWS];

    if (turns->count < 2)
        return 1;

    size_t steps = turns->count - 1;
    for (size_t row = 1; row < turns->count; row++)
        steps_us[row - 1] = step_us(turns, row);
    qsort(steps_us, steps, sizeof(*steps_us), by_value);

    size_t by_bursts = count_by_bursts(turns, steps_us[steps / 3]);
    if (by_bursts > 1 || turns->count < 8)
        return by_bursts;

    size_t odd_steps = 1 + steps / 100;
    size_t count = count_by_rhythm(turns, steps_us[odd_steps], steps_us[steps - 1 - odd_steps]);
    if (count == 1)
        count = count_by_readings(turns, most_alike);
    if (count > 1)
        return count;
    if (loggers > 1 && fits_loggers(turns, loggers))
        return loggers;
    return by_bursts;
}

size_t turns_count_values(const struct turns *turns, size_t cell)
{
    size_t seen = 1;
    size_t in_turn = 0;
    uint32_t values[GPU_MAX];
    size_t changes = 0;

    values[0] = turns->rows[0].unknown[cell];
    for (size_t row = 1; row < turns->count; row++) {
        uint32_t value = turns->rows[row].unknown[cell];
        size_t at = 0;

        while (at < seen && values[at] != value)
            at++;
        if (at == GPU_MAX)
            return 1;
        if (at == seen)
            values[seen++] = value;
        if (value != turns->rows[row - 1].unknown[cell])
            changes++;
        if (row >= seen && value == turns->rows[row - seen].unknown[cell])
            in_turn++;
    }
    if (seen > turns->count / 3 || MIN(changes, in_turn + seen) < turns->count * 4 / 5)
        return 1;
    return seen;
}
