#include "node/counter.h"

#include "base/clock.h"

static struct reading step(const struct counter *counter, struct reading now, int64_t elapsed_us)
{
    const struct reading last = counter->last;

    if (!now.known || !last.known ||
        (counter->longest_gap_us > 0 && elapsed_us > counter->longest_gap_us))
        return (struct reading){0};
    if (counter->is_rate) {
        double area = ((double)last.value + (double)now.value) / 2 * clock_seconds(elapsed_us);

        return area < 1e18 ? reading_of((uint64_t)area) : (struct reading){0};
    }
    if (now.value >= last.value)
        return reading_of(now.value - last.value);
    if (counter->wraps_at >= last.value)
        return reading_of(counter->wraps_at - last.value + now.value);
    return (struct reading){0};
}

void counter_update(struct counter *counter, struct reading now, int64_t now_us)
{
    if (counter->started) {
        struct reading added = step(counter, now, now_us - counter->last_us);

        counter->total += added.value;
        counter->unknown_us += added.known ? 0 : now_us - counter->last_us;
    }
    counter->started = true;
    counter->last = now;
    counter->last_us = now_us;
}
