#include "report/summary/levels.h"

#include <math.h>

static bool was_seen(const struct levels *levels, size_t channel)
{
    return (levels->seen & CHANNEL_BIT(channel)) != 0;
}

void levels_add(struct levels *levels, const struct row *row, uint64_t gauges, double seconds)
{
    uint64_t present = row->present & (CHANNEL_BIT(LEVELS_MAX) - 1);

    for (uint64_t left = present; left; left &= left - 1) {
        int i = __builtin_ctzll(left);

        levels->of[i].greatest = MAX(levels->of[i].greatest, row->values[i]);
    }
    for (uint64_t left = present & gauges; left; left &= left - 1) {
        int i = __builtin_ctzll(left);
        struct level *level = &levels->of[i];

        if (!was_seen(levels, (size_t)i) || row->values[i] < level->least)
            level->least = row->values[i];
        level->weighted_sum += (double)row->values[i] * seconds;
        level->known_s += seconds;
    }
    levels->seen |= present;
    levels->latest = present;
}

double levels_greatest(const struct levels *levels, size_t channel, double scale)
{
    if (!was_seen(levels, channel))
        return NAN;
    return (double)levels->of[channel].greatest * scale;
}

double levels_least(const struct levels *levels, size_t channel, double scale)
{
    if (!was_seen(levels, channel))
        return NAN;
    return (double)levels->of[channel].least * scale;
}

double levels_mean(const struct levels *levels, size_t channel, double scale)
{
    const struct level *level = &levels->of[channel];

    if (level->known_s > 0)
        return level->weighted_sum / level->known_s * scale;
    return levels_greatest(levels, channel, scale);
}
