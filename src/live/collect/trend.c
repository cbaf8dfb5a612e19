#include "live/collect/trend.h"

#include <math.h>
#include <string.h>

/* Shift the cells, so that the last is that of `now_us`. */
static void move_on(struct trend *trend, int64_t now_us)
{
    int64_t passed = now_us / TREND_CELL_US - trend->latest;

    trend->latest = now_us / TREND_CELL_US;
    if (passed <= 0)
        return;

    size_t steps = (size_t)MIN(passed, TREND_CELLS);
    for (size_t kind = 0; kind < TREND_KIND_COUNT; kind++) {
        struct trend_cell *cells = trend->cells[kind];

        memmove(cells, cells + steps, (TREND_CELLS - steps) * sizeof(*cells));
        memset(cells + TREND_CELLS - steps, 0, steps * sizeof(*cells));
    }
}

void trend_add(struct trend *trend, enum trend_kind kind, int64_t now_us, struct reading reading)
{
    struct trend_cell *last = &trend->cells[kind][TREND_CELLS - 1];

    move_on(trend, now_us);
    if (reading.known) {
        last->sum += (uint32_t)reading.value;
        last->count++;
    }
}

double trend_mean(const struct trend *trend, enum trend_kind kind, size_t first, size_t count)
{
    double sum = 0;
    double readings = 0;

    for (size_t i = first; i < MIN(first + count, TREND_CELLS); i++) {
        sum += trend->cells[kind][i].sum;
        readings += trend->cells[kind][i].count;
    }
    if (readings == 0)
        return NAN;
    return sum / readings;
}

size_t trend_length(const struct trend *trend)
{
    size_t first = 0;

    while (first < TREND_CELLS && trend->cells[TREND_BUSY_PERCENT][first].count == 0 &&
           trend->cells[TREND_POWER_W][first].count == 0)
        first++;
    return TREND_CELLS - first;
}
