#include "report/html/curve.h"

#include <math.h>

#include "base/memory.h"

/* This is far beyond any real figure, and far within a float's reach. */
#define GREATEST_VALUE 1e24

void curve_clear(struct curve *curve)
{
    for (size_t i = 0; i < CURVE_COLUMNS; i++) {
        curve->least[i] = NAN;
        curve->mean[i] = NAN;
        curve->greatest[i] = NAN;
        curve->weight[i] = 0;
    }
}

static float bounded(double value)
{
    return (float)MIN(value, GREATEST_VALUE);
}

static struct extent column_extent(const struct curve *curve, size_t i)
{
    return (struct extent){
        .least = curve->least[i], .mean = curve->mean[i], .greatest = curve->greatest[i]};
}

static void add_to_column(struct curve *curve, size_t i, float weight, struct extent extent)
{
    float least = bounded(extent.least);
    float mean = bounded(extent.mean);
    float greatest = bounded(extent.greatest);

    if (curve->weight[i] == 0) {
        curve->least[i] = least;
        curve->mean[i] = mean;
        curve->greatest[i] = greatest;
    }
    curve->weight[i] += weight;
    curve->mean[i] += (mean - curve->mean[i]) * weight / curve->weight[i];
    curve->least[i] = MIN(curve->least[i], least);
    curve->greatest[i] = MAX(curve->greatest[i], greatest);
}

/* Return the column that a position falls in, or the nearest one. */
static size_t column_at(double at)
{
    if (at > 0)
        return (size_t)MIN(at, CURVE_COLUMNS - 1);
    return 0;
}

void curve_add(struct curve *curve, double from, double to, struct extent extent)
{
    const double instant = 1e-6;

    from = MIN(from, CURVE_COLUMNS - instant);
    to = MAX(to, from + instant);
    for (size_t i = column_at(from); i < CURVE_COLUMNS && (double)i < to; i++) {
        double overlap = MIN(to, (double)i + 1) - MAX(from, (double)i);

        add_to_column(curve, i, (float)MAX(overlap, instant), extent);
    }
}

void curve_add_spike(struct curve *curve, double at, double value)
{
    size_t i = column_at(at);

    if (curve->weight[i] > 0 && value > curve->greatest[i])
        curve->greatest[i] = bounded(value);
}

void curve_absorb(struct curve *curve, const struct curve *other)
{
    for (size_t i = 0; i < CURVE_COLUMNS; i++)
        if (other->weight[i] > 0)
            add_to_column(curve, i, 1, column_extent(other, i));
}

struct extent curve_extent(const struct curve *curve, size_t first, size_t end)
{
    struct extent extent = {.least = INFINITY};
    double weight = 0;

    for (size_t i = first; i < end; i++) {
        if (curve->weight[i] == 0)
            continue;
        extent.least = MIN(extent.least, curve->least[i]);
        extent.greatest = MAX(extent.greatest, curve->greatest[i]);
        extent.mean += (double)curve->mean[i] * curve->weight[i];
        weight += curve->weight[i];
    }
    if (weight == 0)
        return extent_of(NAN);
    extent.mean /= weight;
    return extent;
}

/* Give an empty grid its cells, all of them unknown.  Return false if memory runs out. */
static bool make_cells(struct sum_grid *grid, size_t count)
{
    grid->cells = memory_alloc(count * sizeof(*grid->cells));
    if (!grid->cells)
        return false;
    for (size_t i = 0; i < count; i++)
        grid->cells[i] = NAN;
    curve_clear(&grid->spikes);
    return true;
}

void sum_grid_add(struct sum_grid *grid, double from, double to, double value, double peak)
{
    size_t count = grid->per_column * CURVE_COLUMNS;
    struct extent spike = extent_of(value);

    if (!grid->cells && !make_cells(grid, count))
        return;

    /* A cell's instant is its middle. */
    size_t first = (size_t)(from * (double)grid->per_column + 0.5);
    size_t end = MIN((size_t)(to * (double)grid->per_column + 0.5), count);
    for (size_t i = first; i < end; i++) {
        if (isnan(grid->cells[i]))
            grid->cells[i] = 0;
        grid->cells[i] = bounded(value + grid->cells[i]);
    }
    if (peak > value)
        spike.greatest = peak;
    curve_add(&grid->spikes, (from + to) / 2, 0, spike);
}

void sum_grid_take(struct sum_grid *grid, struct curve *curve)
{
    const struct curve *spikes = &grid->spikes;

    curve_clear(curve);
    if (!grid->cells)
        return;
    for (size_t i = 0; i < CURVE_COLUMNS; i++) {
        const float *cells = &grid->cells[i * grid->per_column];

        for (size_t j = 0; j < grid->per_column; j++)
            if (!isnan(cells[j]))
                add_to_column(curve, i, 1 / (float)grid->per_column, extent_of(cells[j]));
        if (curve->weight[i] == 0 && spikes->weight[i] > 0)
            add_to_column(curve, i, spikes->weight[i], column_extent(spikes, i));
        curve_add_spike(curve, (double)i, spikes->greatest[i]);
    }
    free(grid->cells);
    grid->cells = NULL;
}
