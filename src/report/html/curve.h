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

void curve_clear(struct curve *curve);

/* Both take a stretch in columns, which need not be whole.  The second only raises what is there.
 */
void curve_add(struct curve *curve, double from, double to, struct extent extent);
void curve_add_spike(struct curve *curve, double at, double value);

/* Add each column of another curve with the same weight. */
void curve_absorb(struct curve *curve, const struct curve *other);

/* Over the columns from `first` up to `end`. */
struct extent curve_extent(const struct curve *curve, size_t first, size_t end);

/* The sum of several series, taken at instants that are closer together than their samples.  Adding
 * their extremes column by column would make a spike of things that never came at once. */
struct sum_grid {
    float *cells; /* NULL until something is added */
    size_t per_column;
    struct curve spikes; /* of single series, which may fall between two instants */
};

void sum_grid_add(struct sum_grid *grid, double from, double to, double value, double peak);

/* Leaves the grid empty. */
void sum_grid_take(struct sum_grid *grid, struct curve *curve);

#endif
