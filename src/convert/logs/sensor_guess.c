#include "convert/logs/sensor_guess.h"

#include <math.h>

#include "base/clock.h"

/* nvidia-smi takes less than this from one GPU to the next. */
#define LONGEST_TURN_US (250 * MS_US)

/* Between the periods of the two kinds of sensor, 20 and 100 ms. */
#define QUICK_CHANGE_US (50 * MS_US)

/* Soon enough to have seen every value of the slower kind, or all but one. */
#define PROMPT_CHANGE_US (250 * MS_US)

/* A reading may be a period old, and the next may be taken a period after its timestamp. */
#define STALE_US (200 * MS_US)

enum { ENOUGH_CHANGES = 10, CLEAR_SWING_MW = 50000, BIGGEST_BOARD_MW = 700000 };

static int64_t step_us(const struct turns *turns, size_t row)
{
    return llabs(turns->rows[row].time_us - turns->rows[row - 1].time_us);
}

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* The rows of one round come close together, and then there is a pause. */
static size_t count_by_bursts(const struct turns *turns)
{
    int64_t steps_us[TURNS_ROWS];
    size_t rows_in[TURNS_ROWS + 1] = {0}, since = 0, best = 1;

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
    return best > 1 || short_us > 0 ? best : 0;
}

static double mean_change(const struct turns *turns, size_t apart, bool of_power)
{
    double sum = 0;

    for (const struct turn *row = turns->rows + apart; row < turns->rows + turns->count; row++)
        sum += fmaxf(fabsf(of_power ? row->watts - (row - apart)->watts
                                    : row->celsius - (row - apart)->celsius),
                     0);
    return sum / (double)(turns->count - apart);
}

/* With no pause between rounds, values still repeat from one round to the next.  One GPU's
 * temperature cannot swing from row to row like that, nor can its power faster than its sensor. */
static size_t count_by_values(const struct turns *turns, bool of_power)
{
    double next = mean_change(turns, 1, of_power);

    for (size_t size = 2; size <= MIN(GPU_MAX, turns->count / 4) && next >= 1; size++) {
        int64_t span_us = turns->rows[turns->count - 1].time_us - turns->rows[0].time_us;
        int64_t round_us = span_us / (int64_t)(turns->count - 1) * (int64_t)size;

        if (round_us < (of_power ? QUICK_CHANGE_US : 2 * SECOND_US) &&
            mean_change(turns, size, of_power) < next / 4)
            return size;
    }
    return 1;
}

size_t turns_count_gpus(const struct turns *turns)
{
    size_t count = turns->count < 2 ? 1 : count_by_bursts(turns);

    for (int of_power = 0; of_power <= 1 && count <= 1 && turns->count >= 8; of_power++) {
        size_t found = count_by_values(turns, of_power);

        count = found > 1 ? found : count;
    }
    return count;
}

void sensor_guess_add(struct sensor_guess *guess, int64_t time_us, uint64_t used_mw,
                      struct reading plain_mw)
{
    guess->compared += plain_mw.known;

    /* The two are read a moment apart, so even one sensor differs from itself now and then. */
    guess->differed += plain_mw.known && plain_mw.value != used_mw;
    if (used_mw != guess->last_mw) {
        uint64_t change_mw = guess->least_mw.known
                                 ? rise(used_mw, guess->last_mw) + rise(guess->last_mw, used_mw)
                                 : 0;

        guess->jumped |=
            change_mw * SECOND_US > (uint64_t)MIN(time_us - guess->last_us + STALE_US, SECOND_US) *
                                        MAX(MAX(used_mw, guess->last_mw), BIGGEST_BOARD_MW);
        guess->changes++;
        guess->quick_changes += time_us - guess->changed_us < QUICK_CHANGE_US;
        guess->prompt_changes += time_us - guess->changed_us < PROMPT_CHANGE_US;
        guess->greatest_change_mw = MAX(guess->greatest_change_mw, change_mw);
        reading_keep_min(&guess->least_mw, reading_of(used_mw));
        reading_keep_max(&guess->greatest_mw, reading_of(used_mw));
        guess->changed_us = time_us;
        guess->last_mw = used_mw;
    }
    guess->last_us = time_us;
}

/* A mean of ten readings moves by a tenth of a step at a time, or two if a row came late. */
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
    if (guess->compared == 0)
        return seems_averaged(guess) ? SENSOR_LIKE_AVERAGE : SENSOR_ANY;
    return guess->differed > guess->compared / 4 ? SENSOR_LIKE_AMPERE : SENSOR_LIKE_A100;
}
