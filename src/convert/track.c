#include "convert/track.h"

#include "base/clock.h"

/* No sensor changes faster. */
#define SHORTEST_ROW_US (20 * MS_US)

static void keep_status(struct track_reading *kept, const struct track_reading *reading)
{
    reading_keep_max(&kept->memory_kib, reading->memory_kib);
    reading_keep_max(&kept->temperature_c, reading->temperature_c);
    if (reading->clock_mhz.known)
        kept->clock_mhz = reading->clock_mhz;
    if (reading->memory_clock_mhz.known)
        kept->memory_clock_mhz = reading->memory_clock_mhz;
    if (reading->throttle.known)
        kept->throttle = reading_of(kept->throttle.value | reading->throttle.value);
}

static void put_row(struct track *track, int64_t time_us)
{
    const struct track_row *next = &track->next;
    struct row row; /* its values are many, and only those that are present are read */

    row.series = track->series;
    row.time_us = track->row_us = time_us;
    row.present = 0;
    row_set(&row, GPU_ENERGY_MJ, reading_of((uint64_t)(track->energy_mj + 0.5)));
    row_set(&row, GPU_INTEGRATED_MS, reading_of((uint64_t)(track->integrated_us / MS_US)));
    row_set(&row, GPU_POWER_MIN_MW, next->least_mw);
    row_set(&row, GPU_POWER_MAX_MW, next->greatest_mw);
    if (next->busy_count > 0)
        row_set(&row, GPU_BUSY_PERCENT,
                reading_of(next->busy_count == 1
                               ? next->busy_sum
                               : (next->busy_sum + next->busy_count / 2) / next->busy_count));
    row_set(&row, GPU_MEMORY_KIB, next->status.memory_kib);
    row_set(&row, GPU_TEMPERATURE_C, next->status.temperature_c);
    row_set(&row, GPU_CLOCK_MHZ, next->status.clock_mhz);
    row_set(&row, GPU_MEMORY_CLOCK_MHZ, next->status.memory_clock_mhz);
    row_set(&row, GPU_THROTTLE, next->status.throttle);
    track->sink->row(track->sink, &row);
    track->next = (struct track_row){0};
}

static void integrate(struct track *track, const struct held *held, int64_t time_us,
                      int64_t reach_us)
{
    double power_mw = (double)held->power_sum_mw / (double)held->power_count;
    int64_t step_us = time_us - track->power_us;

    if (track->has_power && step_us <= reach_us) {
        track->energy_mj += (power_mw + track->power_mw) * (double)step_us * 0.5e-6;
        track->integrated_us += step_us;
        track->step_square_sum += (double)step_us * (double)step_us;
    }
    track->has_power = true;
    track->power_us = time_us;
    track->power_mw = power_mw;
    reading_keep_min(&track->next.least_mw, held->least_mw);
    reading_keep_max(&track->next.greatest_mw, held->greatest_mw);
}

static struct held *held_at(struct track *track, uint64_t number)
{
    return &track->held[number % (TRACK_AHEAD + 1)];
}

/* The longest step that is not a gap: three times the pace before or after it.  Of two steps the
 * shorter counts, so that one reading between two gaps does not pass for a slower pace. */
static int64_t reach_us(struct track *track, uint64_t number)
{
    int64_t before_us = MIN(track->steps_us[0], track->steps_us[1]) ?: track->steps_us[0];
    int64_t after_us = 0;

    for (uint64_t next = number + 1; next < track->count; next++) {
        int64_t step_us =
            held_at(track, next)->reading.time_us - held_at(track, next - 1)->reading.time_us;

        after_us = after_us ? MIN(after_us, step_us) : step_us;
    }
    return before_us + after_us > 0 ? MAX(SECOND_US, 3 * MAX(before_us, after_us)) : NEVER_US;
}

static void take(struct track *track, uint64_t number)
{
    const struct held *held = held_at(track, number);
    int64_t step_us = number > 0 ? held->reading.time_us - track->taken_us : 0;
    int64_t longest_us = reach_us(track, number);
    int64_t time_us = MAX(held->reading.time_us - track->shift_us, track->first_us);

    /* A row's gauges describe the time since the row before, so a gap gets a row without any. */
    if (step_us > longest_us) {
        if (track->next.pending)
            put_row(track, MAX(track->taken_us - track->shift_us, track->row_us));
        put_row(track, time_us);
    }
    track->steps_us[1] = track->steps_us[0];
    track->steps_us[0] = step_us;
    track->taken_us = held->reading.time_us;

    if (held->power_count > 0)
        integrate(track, held, time_us, longest_us);
    keep_status(&track->next.status, &held->reading);
    track->next.busy_sum += held->reading.busy_percent.value * held->reading.busy_percent.known;
    track->next.busy_count += held->reading.busy_percent.known;
    track->next.pending = true;

    /* The next power reading may yet bridge a missing one, and the row waits for its energy. */
    bool waits = track->has_power && !held->power_count && time_us - track->power_us <= longest_us;
    if (number == 0 || (time_us - track->row_us >= SHORTEST_ROW_US && !waits))
        put_row(track, time_us);
}

void track_add(struct track *track, const struct track_reading *reading)
{
    if (track->count == 0)
        track->first_us = reading->time_us;
    if (track->count == 0 || reading->time_us > track->last_us) {
        if (track->count > TRACK_AHEAD)
            take(track, track->count - TRACK_AHEAD - 1);
        *held_at(track, track->count++) = (struct held){.reading = *reading};
        track->last_us = reading->time_us;
    } else {
        keep_status(&held_at(track, track->count - 1)->reading, reading);
    }

    struct held *held = held_at(track, track->count - 1);
    held->power_sum_mw += reading->power_mw.value * reading->power_mw.known;
    held->power_count += reading->power_mw.known;
    reading_keep_min(&held->least_mw, reading->power_mw);
    reading_keep_max(&held->greatest_mw, reading->power_mw);
}

void track_finish(struct track *track)
{
    if (track->count == 0)
        return;
    for (uint64_t number = rise(TRACK_AHEAD + 1, track->count); number < track->count; number++)
        take(track, number);

    /* Shifted readings stop short of the log's end, and the last stands for the rest. */
    const struct held *last = held_at(track, track->count - 1);
    if (track->next.pending || track->row_us < track->last_us) {
        if (last->power_count > 0)
            integrate(track, last, track->last_us, NEVER_US);
        keep_status(&track->next.status, &last->reading);
        if (track->next.busy_count == 0 && last->reading.busy_percent.known)
            track->next.busy_sum = last->reading.busy_percent.value, track->next.busy_count = 1;
        put_row(track, track->last_us);
    }
}

int64_t track_spacing_us(const struct track *track)
{
    return track->integrated_us > 0
               ? (int64_t)(track->step_square_sum / (double)track->integrated_us)
               : 0;
}
