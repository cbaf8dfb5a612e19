/* curve.h - one quantity over a run, reduced to what a row of pixels can show. */
#ifndef REPORT_HTML_CURVE_H
#define REPORT_HTML_CURVE_H

#include "base/util.h"

enum { CURVE_COLUMNS = 900 };

/* A column keeps its extremes, so that no spike is lost.  All three are NaN where there is a gap.
 */
struct curve {
    float least[CURVE_COLUMNS], mean[CURVE_COLUMNS], greatest[CURVE_COLUMNS];
    float weight[CURVE_COLUMNS]; /* how much has gone into each mean */
};

struct extent {
    double least, mean, greatest;
};

/* Return the extent of a single value. */
static inline struct extent extent_of(double value)
{
    return (struct extent){.least = value, .mean = value, .greatest = value};
}

/* Make every column of the curve a gap. */
void curve_clear(struct curve *curve);

/* Add a reading that holds from column `from` to column `to`, which need not be whole numbers. */
void curve_add(struct curve *curve, double from, double to, struct extent extent);

/* Raise the greatest value of the column at `at` to `value`, unless that column is a gap. */
void curve_add_spike(struct curve *curve, double at, double value);

/* Add each column of another curve with the same weight. */
void curve_absorb(struct curve *curve, const struct curve *other);

/* Return the extremes and the mean of the columns from `first` up to `end`.  All three are NaN if
 * those are all gaps. */
struct extent curve_extent(const struct curve *curve, size_t first, size_t end);

/* The sum of several series, taken at instants that are closer together than their samples.  Adding
 * their extremes column by column would make a spike of things that never came at once. */
struct sum_grid {
    float *cells; /* NULL until something is added */
    size_t per_column;
    struct curve spikes; /* of single series, which may fall between two instants */
};

/* Add `value` to the instants from column `from` to column `to`.  `peak` is the series' highest in
 * that time, or NaN.  Nothing is added if memory runs out. */
void sum_grid_add(struct sum_grid *grid, double from, double to, double value, double peak);

/* Reduce the sums to a curve, and leave the grid empty. */
void sum_grid_take(struct sum_grid *grid, struct curve *curve);

#endif
