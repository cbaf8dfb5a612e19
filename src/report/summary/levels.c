#include "report/summary/levels.h"

#include <math.h>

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

        level->least = levels->seen >> i & 1 ? MIN(level->least, row->values[i]) : row->values[i];
        level->weighted_sum += (double)row->values[i] * seconds;
        level->known_s += seconds;
    }
    levels->seen |= present;
    levels->latest = present;
}

double levels_greatest(const struct levels *levels, size_t channel, double scale)
{
    return levels->seen >> channel & 1 ? (double)levels->of[channel].greatest * scale : NAN;
}

double levels_least(const struct levels *levels, size_t channel, double scale)
{
    return levels->seen >> channel & 1 ? (double)levels->of[channel].least * scale : NAN;
}

double levels_mean(const struct levels *levels, size_t channel, double scale)
{
    const struct level *level = &levels->of[channel];

    return level->known_s > 0 ? level->weighted_sum / level->known_s * scale
                              : levels_greatest(levels, channel, scale);
}
