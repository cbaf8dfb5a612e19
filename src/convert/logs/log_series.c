#include "convert/logs/log_series.h"

#include "base/clock.h"

/* No sensor changes faster. */
#define SHORTEST_ROW_US (20 * MS_US)

static void merge(struct track_values *kept, const struct track_values *more)
{
    for (uint32_t left = more->known; left; left &= left - 1) {
        enum track_value which = (enum track_value)__builtin_ctz(left);
        uint32_t *value = &kept->of[which], other = more->of[which];

        if (which == TRACK_CLOCK_MHZ || which == TRACK_MEMORY_CLOCK_MHZ ||
            !(kept->known >> which & 1))
            *value = other;
        else if (which == TRACK_THROTTLE)
            *value |= other;
        else if (which == TRACK_BUSY_PERCENT)
            *value += other;
        else
            *value = which == TRACK_LEAST_MW ? MIN(*value, other) : MAX(*value, other);
    }
    kept->known |= more->known;
    kept->busy_count += more->busy_count;
}

static void put_row(struct track *track, int64_t time_us)
{
    static const uint8_t channels[TRACK_VALUE_COUNT] = {
        GPU_POWER_MIN_MW, GPU_POWER_MAX_MW,     GPU_MEMORY_KIB, GPU_TEMPERATURE_C,
        GPU_CLOCK_MHZ,    GPU_MEMORY_CLOCK_MHZ, GPU_THROTTLE,   GPU_BUSY_PERCENT};
    const struct track_values *next = &track->next;
    struct row row; /* its values are many, and only those that are present are read */

    row.series = track->series;
    row.time_us = track->row_us = time_us;
    row.present = 0;
    row_set(&row, GPU_ENERGY_MJ, reading_of((uint64_t)(int64_t)(track->energy_mj + 0.5)));
    row_set(&row, GPU_INTEGRATED_MS, reading_of((uint64_t)track->integrated_us / MS_US));
    for (uint32_t left = track->pending ? next->known : 0; left; left &= left - 1)
        row_set(&row, channels[__builtin_ctz(left)], reading_of(next->of[__builtin_ctz(left)]));
    if (track->pending && next->busy_count > 1)
        row.values[GPU_BUSY_PERCENT] =
            (next->of[TRACK_BUSY_PERCENT] + next->busy_count / 2) / next->busy_count;
    track->sink->row(track->sink, &row);
    track->pending = false;
}

/* Put a reading's values into the next row, and its power into the energy. */
static inline void use(struct track *track, const struct held *held, int64_t time_us,
                       int64_t reach_us)
{
    int64_t step_us = time_us - track->power_us;
    double power_mw = (double)(int64_t)held->power_sum_mw;

    if (track->pending)
        merge(&track->next, &held->values);
    else
        track->next = held->values;
    track->pending = true;
    if (held->power_count == 0)
        return;
    if (held->power_count > 1)
        power_mw /= (double)held->power_count;
    if (track->has_power && step_us <= reach_us) {
        track->energy_mj += (power_mw + track->power_mw) * (double)step_us * 0.5e-6;
        track->integrated_us += step_us;
        track->step_square_sum += (double)step_us * (double)step_us;
    }
    track->has_power = true;
    track->power_us = time_us;
    track->power_mw = power_mw;
}

static struct held *held_at(struct track *track, uint64_t number)
{
    return &track->held[number % TRACK_RING];
}

/* The longest step that is not a gap: three times the pace before or after it.  Of two steps the
 * shorter counts, so that one reading between two gaps does not pass for a slower pace. */
static int64_t reach_us(struct track *track, uint64_t number)
{
    int64_t before_us = MIN(track->steps_us[0], track->steps_us[1]) ?: track->steps_us[0];
    int64_t after_us = 0;

    for (uint64_t next = number + 1; next < track->count; next++) {
        int64_t step_us = held_at(track, next)->time_us - held_at(track, next - 1)->time_us;

        after_us = after_us ? MIN(after_us, step_us) : step_us;
    }
    return before_us + after_us > 0 ? MAX(SECOND_US, 3 * MAX(before_us, after_us)) : NEVER_US;
}

static void take(struct track *track, uint64_t number)
{
    const struct held *held = held_at(track, number);
    int64_t step_us = number > 0 ? held->time_us - track->taken_us : 0;
    bool in_doubt = held->time_us - track->power_us > SECOND_US || step_us > SECOND_US;
    int64_t longest_us = in_doubt ? reach_us(track, number) : SECOND_US;
    int64_t time_us = MAX(held->time_us - track->shift_us, track->first_us);

    /* A row's gauges describe the time since the row before, so a gap gets a row without any. */
    if (step_us > longest_us) {
        if (track->pending)
            put_row(track, MAX(track->taken_us - track->shift_us, track->row_us));
        put_row(track, time_us);
    }
    track->steps_us[1] = track->steps_us[0];
    track->steps_us[0] = step_us;
    track->taken_us = held->time_us;

    use(track, held, time_us, longest_us);

    /* The next power reading may yet bridge a missing one, and the row waits for its energy. */
    bool waits = track->has_power && !held->power_count && time_us - track->power_us <= longest_us;
    if (number == 0 || (time_us - track->row_us >= SHORTEST_ROW_US && !waits))
        put_row(track, time_us);
}

void track_add(struct track *track, int64_t time_us, const struct track_values *reading)
{
    uint64_t has_power = reading->known >> TRACK_LEAST_MW & 1;
    struct held *held = held_at(track, track->count - 1);

    if (track->count > 0 && time_us <= track->last_us) {
        merge(&held->values, reading);
        held->power_sum_mw += reading->of[TRACK_LEAST_MW];
        held->power_count += has_power;
        return;
    }
    if (track->count == 0)
        track->first_us = time_us;
    if (track->count > TRACK_AHEAD)
        take(track, track->count - TRACK_AHEAD - 1);
    *held_at(track, track->count++) =
        (struct held){time_us, *reading, reading->of[TRACK_LEAST_MW], has_power};
    track->last_us = time_us;
}

void track_finish(struct track *track)
{
    if (track->count == 0)
        return;
    for (uint64_t number = rise(TRACK_AHEAD + 1, track->count); number < track->count; number++)
        take(track, number);

    /* Shifted readings stop short of the log's end, and the last stands for the rest. */
    if (track->pending || track->row_us < track->last_us) {
        use(track, held_at(track, track->count - 1), track->last_us, NEVER_US);
        put_row(track, track->last_us);
    }
}

int64_t track_spacing_us(const struct track *track)
{
    return track->integrated_us > 0
               ? (int64_t)(track->step_square_sum / (double)track->integrated_us)
               : 0;
}
