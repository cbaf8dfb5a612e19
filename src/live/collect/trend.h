/* trend.h - a GPU's use and power over the last ten minutes.  No I/O happens here. */
#ifndef LIVE_COLLECT_TREND_H
#define LIVE_COLLECT_TREND_H

#include "base/clock.h"
#include "base/util.h"

#define TREND_CELL_US (5 * SECOND_US)
enum { TREND_CELLS = 120 };

enum trend_kind { TREND_BUSY_PERCENT, TREND_POWER_W, TREND_KIND_COUNT };

/* Zero-initialised is empty.  Cells lie on one grid of the monotonic clock in every process. */
struct trend {
    int64_t latest; /* the number of the last cell */
    struct trend_cell {
        uint32_t sum, count;
    } cells[TREND_KIND_COUNT][TREND_CELLS]; /* the oldest first */
};

/* Add a reading to the cell of `now_us`.  An unknown one still moves the cells on. */
void trend_add(struct trend *trend, enum trend_kind kind, int64_t now_us, struct reading reading);

/* Return the mean of `count` cells from `first`, or NaN if they have no readings. */
double trend_mean(const struct trend *trend, enum trend_kind kind, size_t first, size_t count);

/* Return how many cells there are from the oldest with a reading to the last. */
size_t trend_length(const struct trend *trend);

#endif
