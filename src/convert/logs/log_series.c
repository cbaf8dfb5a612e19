#include "convert/logs/log_series.h"

#include "base/clock.h"

/* No sensor changes faster. */
#define SHORTEST_ROW_US (20 * MS_US)

/* Return the one value that stands for an earlier reading and a later one. */
static inline uint32_t combine(enum log_series_value which, uint32_t earlier, uint32_t later)
{
    switch (which) {
    case LOG_CLOCK_MHZ:
    case LOG_MEMORY_CLOCK_MHZ:
    case LOG_MEMORY_BUSY_PERCENT:
        return later;
    case LOG_THROTTLE:
        return earlier | later;
    case LOG_BUSY_PERCENT:
        return earlier + later;
    case LOG_LEAST_MW:
        return MIN(earlier, later);
    default:
        return MAX(earlier, later);
    }
}

static void merge(struct log_series_values *kept, const struct log_series_values *more)
{
    for (uint32_t left = more->known; left; left &= left - 1) {
        enum log_series_value which = (enum log_series_value)__builtin_ctz(left);

        if (kept->known & (1U << which))
            kept->of[which] = combine(which, kept->of[which], more->of[which]);
        else
            kept->of[which] = more->of[which];
    }
    kept->known |= more->known;
    kept->busy_count += more->busy_count;
}

static inline void set_gauges(struct row *row, const struct log_series_values *values)
{
    static const uint8_t channels[LOG_VALUE_COUNT] = {
        [LOG_LEAST_MW] = GPU_POWER_MIN_MW,
        [LOG_GREATEST_MW] = GPU_POWER_MAX_MW,
        [LOG_MEMORY_KIB] = GPU_MEMORY_KIB,
        [LOG_TEMPERATURE_C] = GPU_TEMPERATURE_C,
        [LOG_CLOCK_MHZ] = GPU_CLOCK_MHZ,
        [LOG_MEMORY_CLOCK_MHZ] = GPU_MEMORY_CLOCK_MHZ,
        [LOG_MEMORY_BUSY_PERCENT] = GPU_FIRST_METRIC + GPU_METRIC_MEMORY_BUSY,
        [LOG_THROTTLE] = GPU_THROTTLE,
        [LOG_BUSY_PERCENT] = GPU_BUSY_PERCENT,
    };

    for (uint32_t left = values->known; left; left &= left - 1) {
        int which = __builtin_ctz(left);

        row_set(row, channels[which], reading_of(values->of[which]));
    }
    if (values->busy_count > 1)
        row->values[GPU_BUSY_PERCENT] =
            (values->of[LOG_BUSY_PERCENT] + values->busy_count / 2) / values->busy_count;
}

/* Give the sink a row with the energy so far, and with any readings that are pending. */
static void put_row(struct log_series *series, int64_t time_us)
{
    struct row row; /* not zeroed: its values are many, and only those that are present are read */

    row.series = series->series;
    row.time_us = time_us;
    row.present = 0;
    row_set(&row, GPU_ENERGY_MJ, reading_of((uint64_t)(int64_t)(series->energy_mj + 0.5)));
    row_set(&row, GPU_INTEGRATED_MS, reading_of((uint64_t)series->integrated_us / MS_US));
    if (series->pending)
        set_gauges(&row, &series->next);
    series->sink->row(series->sink, &row);
    series->row_us = time_us;
    series->pending = false;
}

/* Put a sample's values into the next row.  Its power goes into the energy, unless the power
 * reading before it is more than `longest_us` ago. */
static inline void accumulate(struct log_series *series, const struct log_sample *sample,
                              int64_t time_us, int64_t longest_us)
{
    int64_t step_us = time_us - series->power_us;
    double power_mw = (double)(int64_t)sample->power_sum_mw;

    if (series->pending)
        merge(&series->next, &sample->values);
    else
        series->next = sample->values;
    series->pending = true;
    if (sample->power_count == 0)
        return;
    if (sample->power_count > 1)
        power_mw /= (double)sample->power_count;
    if (series->has_power && step_us <= longest_us) {
        series->energy_mj += (power_mw + series->power_mw) * (double)step_us * 0.5e-6;
        series->integrated_us += step_us;
        series->step_square_sum += (double)step_us * (double)step_us;
    }
    series->has_power = true;
    series->power_us = time_us;
    series->power_mw = power_mw;
}

static struct log_sample *sample_at(struct log_series *series, uint64_t number)
{
    return &series->samples[number % LOG_RING];
}

/* Return the longest step up to this sample that is not a gap: three times the pace before or after
 * it.  Of two steps the shorter counts, so that one reading between two gaps does not pass for a
 * slower pace. */
static int64_t longest_step_us(struct log_series *series, uint64_t number)
{
    int64_t before_us = MIN(series->steps_us[0], series->steps_us[1]);
    int64_t after_us = 0;

    if (before_us == 0)
        before_us = series->steps_us[0];
    for (uint64_t next = number + 1; next < series->count; next++) {
        int64_t step_us = sample_at(series, next)->time_us - sample_at(series, next - 1)->time_us;

        if (after_us == 0 || step_us < after_us)
            after_us = step_us;
    }

    int64_t pace_us = MAX(before_us, after_us);
    if (pace_us == 0)
        return NEVER_US;
    return MAX(SECOND_US, 3 * pace_us);
}

/* Take in a sample that was held back, and give the sink the rows that it completes. */
static void take_sample(struct log_series *series, uint64_t number)
{
    const struct log_sample *sample = sample_at(series, number);
    int64_t time_us = MAX(sample->time_us - series->shift_us, series->first_us);
    int64_t step_us = 0;
    int64_t longest_us = SECOND_US;

    if (number > 0)
        step_us = sample->time_us - series->taken_us;
    if (sample->time_us - series->power_us > SECOND_US || step_us > SECOND_US)
        longest_us = longest_step_us(series, number);

    /* A row's gauges describe the time since the row before, so a gap gets a row without any. */
    if (step_us > longest_us) {
        if (series->pending)
            put_row(series, MAX(series->taken_us - series->shift_us, series->row_us));
        put_row(series, time_us);
    }
    series->steps_us[1] = series->steps_us[0];
    series->steps_us[0] = step_us;
    series->taken_us = sample->time_us;

    accumulate(series, sample, time_us, longest_us);

    /* The next power reading may yet bridge a missing one, and the row waits for its energy. */
    bool waits =
        series->has_power && sample->power_count == 0 && time_us - series->power_us <= longest_us;
    if (number == 0 || (time_us - series->row_us >= SHORTEST_ROW_US && !waits))
        put_row(series, time_us);
}

void log_series_add(struct log_series *series, int64_t time_us,
                    const struct log_series_values *reading)
{
    uint64_t power_count = (reading->known >> LOG_LEAST_MW) & 1;

    if (series->count > 0 && time_us <= series->last_us) {
        struct log_sample *latest = sample_at(series, series->count - 1);

        merge(&latest->values, reading);
        latest->power_sum_mw += reading->of[LOG_LEAST_MW];
        latest->power_count += power_count;
        return;
    }
    if (series->count == 0)
        series->first_us = time_us;
    if (series->count > LOG_AHEAD)
        take_sample(series, series->count - LOG_AHEAD - 1);
    *sample_at(series, series->count) = (struct log_sample){
        .time_us = time_us,
        .values = *reading,
        .power_sum_mw = reading->of[LOG_LEAST_MW],
        .power_count = power_count,
    };
    series->count++;
    series->last_us = time_us;
}

void log_series_drop_first(struct log_series *series)
{
    *sample_at(series, 0) = *sample_at(series, 1);
    series->count = 1;
    series->first_us = series->last_us;
}

void log_series_finish(struct log_series *series)
{
    if (series->count == 0)
        return;
    for (uint64_t number = rise(LOG_AHEAD + 1, series->count); number < series->count; number++)
        take_sample(series, number);

    /* Shifted readings stop short of the log's end, and the last stands for the rest. */
    if (series->pending || series->row_us < series->last_us) {
        accumulate(series, sample_at(series, series->count - 1), series->last_us, NEVER_US);
        put_row(series, series->last_us);
    }
}

int64_t log_series_spacing_us(const struct log_series *series)
{
    if (series->integrated_us <= 0)
        return 0;
    return (int64_t)(series->step_square_sum / (double)series->integrated_us);
}
