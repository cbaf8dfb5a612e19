#include "gpu/energy.h"

#include "base/clock.h"

/* A counter refreshes every 20 to 100 ms.  One that stands this long under power is stuck. */
#define STUCK_US SECOND_US

/* Readings further apart than this say nothing about the power between them. */
static int64_t longest_step_us(const struct energy *energy)
{
    return MAX(SECOND_US, 3 * energy->period_us);
}

static void note_power(struct energy *energy, struct reading power_uw)
{
    reading_keep_min(&energy->least_uw, power_uw);
    reading_keep_max(&energy->greatest_uw, power_uw);
}

static void integrate(struct energy *energy, struct reading power_uw, int64_t step_us)
{
    energy->pending.us += step_us;
    if (!power_uw.known || !energy->last_power_uw.known || step_us > longest_step_us(energy))
        return;

    double watts = ((double)power_uw.value + (double)energy->last_power_uw.value) / 2e6;
    energy->pending.joules += watts * clock_seconds(step_us);
    energy->pending.integrated_us += step_us;
}

static void settle_by_power(struct energy *energy)
{
    energy->joules += energy->pending.joules;
    energy->integrated_us += energy->pending.integrated_us;
    energy->pending = (typeof(energy->pending)){0};
}

static void settle_by_counter(struct energy *energy, double joules)
{
    if (energy->pending.integrated_us == energy->pending.us) {
        energy->check_counter_j += joules;
        energy->check_power_j += energy->pending.joules;
    } else if (energy->pending.us >= energy->period_us / 2 && joules > 0) {
        /* With no power reading, the counter's slope is all there is to show. */
        note_power(energy, reading_of((uint64_t)MIN(
                               joules / clock_seconds(energy->pending.us) * 1e6, 1e15)));
    }
    energy->joules += joules;
    energy->counter_us += energy->pending.us;
    energy->pending = (typeof(energy->pending)){0};
}

/* Unknown if it was reset.  A fall is a wrap only from near the top to near the bottom. */
static struct reading counter_step_uj(uint64_t from_uj, uint64_t to_uj, uint64_t wraps_at_uj)
{
    uint64_t wrapped_uj = wraps_at_uj - from_uj + to_uj;

    if (to_uj >= from_uj)
        return reading_of(to_uj - from_uj);
    return (struct reading){from_uj < wraps_at_uj && wrapped_uj < wraps_at_uj / 8, wrapped_uj};
}

static void follow_counter(struct energy *energy, const struct gpu_power *reading)
{
    const struct reading last = energy->last_counter_uj, now = reading->energy_uj;

    if (now.known && (!last.known || now.value != last.value)) {
        struct reading step_uj =
            counter_step_uj(last.value, now.value, reading->energy_wraps_at_uj);

        energy->resets += !step_uj.known;
        if (energy->counter_trusted && step_uj.known)
            settle_by_counter(energy, (double)step_uj.value / 1e6);
        else
            settle_by_power(energy);
        energy->last_counter_uj = now;
        energy->counter_trusted = true;
    } else if (!energy->counter_trusted || energy->pending.integrated_us >= STUCK_US) {
        /* If it moves again it may make up for lost time, so that step must not be counted. */
        energy->counter_trusted = false;
        energy->stuck_us += last.known ? energy->pending.integrated_us : 0;
        settle_by_power(energy);
    }
}

void energy_add(struct energy *energy, const struct gpu_power *reading, int64_t now_us)
{
    if (energy->started)
        integrate(energy, reading->power_uw, now_us - energy->last_us);
    follow_counter(energy, reading);
    note_power(energy, reading->power_uw);
    energy->started = true;
    energy->last_us = now_us;
    energy->last_power_uw = reading->power_uw;
}

void energy_finish(struct energy *energy)
{
    /* A working counter is up to one refresh behind at the end, as it was at the start, and on
     * average the two cancel. */
    if (energy->counter_trusted && energy->counter_us > 0 && energy->pending.us <= STUCK_US / 4) {
        energy->counter_us += energy->pending.us;
        energy->pending = (typeof(energy->pending)){0};
        return;
    }
    if (energy->counter_trusted && energy->pending.integrated_us >= STUCK_US / 2)
        energy->stuck_us += energy->pending.integrated_us;
    settle_by_power(energy);
}
