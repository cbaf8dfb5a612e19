/* levels.h - the least, greatest and mean of each channel of some rows. */
#ifndef REPORT_SUMMARY_LEVELS_H
#define REPORT_SUMMARY_LEVELS_H

#include "record/sink.h"

enum { LEVELS_MAX = MAX((int)GPU_CHANNEL_COUNT, (int)TASK_CHANNEL_COUNT) };

#define CHANNEL_BIT(channel) (UINT64_C(1) << (channel))

/* Zero-initialised is empty. */
struct levels {
    uint64_t seen, latest; /* a bit for each channel: in any row, and in the last */
    struct level {
        uint64_t greatest, least;
        double weighted_sum, known_s; /* for the mean over time */
    } of[LEVELS_MAX];
};

/* Add a row that describes so many seconds.  Only the channels in `gauges` get a least and a mean;
 * the greatest is all that a counter needs. */
void levels_add(struct levels *levels, const struct row *row, uint64_t gauges, double seconds);

/* Return how far this row would raise a counter. */
static inline double levels_rise(const struct levels *levels, const struct row *row, size_t channel)
{
    return (double)rise(levels->of[channel].greatest, row_get(row, channel).value);
}

/* Return the greatest, least or mean value of one channel, times `scale`; NaN if no row had it. */
double levels_greatest(const struct levels *levels, size_t channel, double scale);
double levels_least(const struct levels *levels, size_t channel, double scale);
double levels_mean(const struct levels *levels, size_t channel, double scale);

#endif
