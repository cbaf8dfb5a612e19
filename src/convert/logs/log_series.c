#include "convert/logs/log_series.h"

#include "base/clock.h"

/* No sensor changes faster. */
#define SHORTEST_ROW_US (20 * MS_US)

static void merge(struct log_series_values *kept, const struct log_series_values *more)
{
    for (uint32_t left = more->known; left; left &= left - 1) {
        enum log_series_value which = (enum log_series_value)__builtin_ctz(left);
        uint32_t *value = &kept->of[which], other = more->of[which];

        if (which == LOG_CLOCK_MHZ || which == LOG_MEMORY_CLOCK_MHZ || !(kept->known >> which & 1))
            *value = other;
        else if (which == LOG_THROTTLE)
            *value |= other;
        else if (which == LOG_BUSY_PERCENT)
            *value += other;
        else
            *value = which == LOG_LEAST_MW ? MIN(*value, other) : MAX(*value, other);
    }
    kept->known |= more->known;
    kept->busy_count += more->busy_count;
}

static void put_row(struct log_series *series, int64_t time_us)
{
    static const uint8_t channels[LOG_VALUE_COUNT] = {
        GPU_POWER_MIN_MW, GPU_POWER_MAX_MW,     GPU_MEMORY_KIB, GPU_TEMPERATURE_C,
        GPU_CLOCK_MHZ,    GPU_MEMORY_CLOCK_MHZ, GPU_THROTTLE,   GPU_BUSY_PERCENT};
    const struct log_series_values *next = &series->next;
    struct row row; /* its values are many, and only those that are present are read */

    row.series = series->series;
    row.time_us = series->row_us = time_us;
    row.present = 0;
    row_set(&row, GPU_ENERGY_MJ, reading_of((uint64_t)(int64_t)(series->energy_mj + 0.5)));
    row_set(&row, GPU_INTEGRATED_MS, reading_of((uint64_t)series->integrated_us / MS_US));
    for (uint32_t left = series->pending ? next->known : 0; left; left &= left - 1)
        row_set(&row, channels[__builtin_ctz(left)], reading_of(next->of[__builtin_ctz(left)]));
    if (series->pending && next->busy_count > 1)
        row.values[GPU_BUSY_PERCENT] =
            (next->of[LOG_BUSY_PERCENT] + next->busy_count / 2) / next->busy_count;
    series->sink->row(series->sink, &row);
    series->pending = false;
}

/* Put a reading's values into the next row, and its power into the energy. */
static inline void use(struct log_series *series, const struct held *held, int64_t time_us,
                       int64_t reach_us)
{
    int64_t step_us = time_us - series->power_us;
    double power_mw = (double)(int64_t)held->power_sum_mw;

    if (series->pending)
        merge(&series->next, &held->values);
    else
        series->next = held->values;
    series->pending = true;
    if (held->power_count == 0)
        return;
    if (held->power_count > 1)
        power_mw /= (double)held->power_count;
    if (series->has_power && step_us <= reach_us) {
        series->energy_mj += (power_mw + series->power_mw) * (double)step_us * 0.5e-6;
        series->integrated_us += step_us;
        series->step_square_sum += (double)step_us * (double)step_us;
    }
    series->has_power = true;
    series->power_us = time_us;
    series->power_mw = power_mw;
}

static struct held *held_at(struct log_series *series, uint64_t number)
{
    return &series->held[number % LOG_RING];
}

/* The longest step that is not a gap: three times the pace before or after it.  Of two steps the
 * shorter counts, so that one reading between two gaps does not pass for a slower pace. */
static int64_t reach_us(struct log_series *series, uint64_t number)
{
    int64_t before_us = MIN(series->steps_us[0], series->steps_us[1]) ?: series->steps_us[0];
    int64_t after_us = 0;

    for (uint64_t next = number + 1; next < series->count; next++) {
        int64_t step_us = held_at(series, next)->time_us - held_at(series, next - 1)->time_us;

        after_us = after_us ? MIN(after_us, step_us) : step_us;
    }
    return before_us + after_us > 0 ? MAX(SECOND_US, 3 * MAX(before_us, after_us)) : NEVER_US;
}

static void take(struct log_series *series, uint64_t number)
{
    const struct held *held = held_at(series, number);
    int64_t step_us = number > 0 ? held->time_us - series->taken_us : 0;
    bool in_doubt = held->time_us - series->power_us > SECOND_US || step_us > SECOND_US;
    int64_t longest_us = in_doubt ? reach_us(series, number) : SECOND_US;
    int64_t time_us = MAX(held->time_us - series->shift_us, series->first_us);

    /* A row's gauges describe the time since the row before, so a gap gets a row without any. */
    if (step_us > longest_us) {
        if (series->pending)
            put_row(series, MAX(series->taken_us - series->shift_us, series->row_us));
        put_row(series, time_us);
    }
    series->steps_us[1] = series->steps_us[0];
    series->steps_us[0] = step_us;
    series->taken_us = held->time_us;

    use(series, held, time_us, longest_us);

    /* The next power reading may yet bridge a missing one, and the row waits for its energy. */
    bool waits =
        series->has_power && !held->power_count && time_us - series->power_us <= longest_us;
    if (number == 0 || (time_us - series->row_us >= SHORTEST_ROW_US && !waits))
        put_row(series, time_us);
}

void log_series_add(struct log_series *series, int64_t time_us,
                    const struct log_series_values *reading)
{
    uint64_t has_power = reading->known >> LOG_LEAST_MW & 1;
    struct held *held = held_at(series, series->count - 1);

    if (series->count > 0 && time_us <= series->last_us) {
        merge(&held->values, reading);
        held->power_sum_mw += reading->of[LOG_LEAST_MW];
        held->power_count += has_power;
        return;
    }
    if (series->count == 0)
        series->first_us = time_us;
    if (series->count > LOG_AHEAD)
        take(series, series->count - LOG_AHEAD - 1);
    *held_at(series, series->count++) =
        (struct held){time_us, *reading, reading->of[LOG_LEAST_MW], has_power};
    series->last_us = time_us;
}

void log_series_finish(struct log_series *series)
{
    if (series->count == 0)
        return;
    for (uint64_t number = rise(LOG_AHEAD + 1, series->count); number < series->count; number++)
        take(series, number);

    /* Shifted readings stop short of the log's end, and the last stands for the rest. */
    if (series->pending || series->row_us < series->last_us) {
        use(series, held_at(series, series->count - 1), series->last_us, NEVER_US);
        put_row(series, series->last_us);
    }
}

int64_t log_series_spacing_us(const struct log_series *series)
{
    return series->integrated_us > 0
               ? (int64_t)(series->step_square_sum / (double)series->integrated_us)
               : 0;
}
