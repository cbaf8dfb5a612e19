#include "node/counter.h"

#include "base/clock.h"

/* How old a counter's value may be when it is read. */
#define STALE_US (100 * MS_US)

/* Return the total since the last reading of a rate, by the trapezoid rule.  It is unknown unless
 * both readings are plausible. */
static struct reading integrate(struct counter *counter, uint64_t rate, int64_t elapsed_us)
{
    const struct reading last = counter->state.last;
    bool possible = counter->most_per_second == 0 || (double)rate <= counter->most_per_second;
    double area = ((double)last.value + (double)rate) / 2 * clock_seconds(elapsed_us);

    counter->state.last = (struct reading){.known = possible, .value = rate};
    if (!possible || !last.known || area >= 1e18)
        return (struct reading){0};
    return reading_of((uint64_t)area);
}

/* Return how far a counter rose since its last reading.  That is unknown if it did anything
 * else. */
static struct reading count(struct counter *counter, uint64_t value, int64_t elapsed_us)
{
    uint64_t most = UINT64_MAX;

    if (counter->most_per_second > 0)
        most = (uint64_t)MIN(counter->most_per_second * clock_seconds(elapsed_us + STALE_US), 1e19);

    struct counter_step step = counter_take(&counter->state, value, most, counter->wraps_at);

    /* With no limit to tell a recovery by, any fall is taken for a new start. */
    if (counter->most_per_second == 0)
        counter->state.dip = 0;
    return (struct reading){.known = step.kind == COUNTER_ROSE, .value = step.rise};
}

void counter_update(struct counter *counter, struct reading now, int64_t now_us)
{
    int64_t elapsed_us = 0;
    struct reading added = {0};

    if (counter->started)
        elapsed_us = now_us - counter->last_us;

    bool gap_too_long = counter->longest_gap_us > 0 && elapsed_us > counter->longest_gap_us;
    if (!now.known || gap_too_long)
        counter->state.last = (struct reading){0};
    if (now.known && counter->is_rate)
        added = integrate(counter, now.value, elapsed_us);
    else if (now.known)
        added = count(counter, now.value, elapsed_us);
    counter->total += added.value;
    if (!added.known)
        counter->unknown_us += elapsed_us;
    counter->started = true;
    counter->last_us = now_us;
}
