#include "report/html/curve.h"

#include <math.h>

#include "base/memory.h"

/* Far beyond any real figure, and far within a float's reach. */
#define GREATEST_VALUE 1e24

void curve_clear(struct curve *curve)
{
    for (size_t i = 0; i < CURVE_COLUMNS; i++) {
        curve->least[i] = curve->mean[i] = curve->greatest[i] = NAN;
        curve->weight[i] = 0;
    }
}

static float bounded(double value)
{
    return (float)(value < GREATEST_VALUE ? value : GREATEST_VALUE);
}

static void add_to_column(struct curve *curve, size_t i, float weight, struct extent extent)
{
    float mean = bounded(extent.mean), least = bounded(extent.least),
          greatest = bounded(extent.greatest);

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

static size_t column_at(double at)
{
    return at > 0 ? (size_t)MIN(at, CURVE_COLUMNS - 1) : 0;
}

void curve_add(struct curve *curve, double from, double to, struct extent extent)
{
    const double instant = 1e-6;

    from = MIN(from, CURVE_COLUMNS - instant);
    to = MAX(to, from + instant);
    for (size_t i = column_at(from); i < CURVE_COLUMNS && (double)i < to; i++)
        add_to_column(curve, i, (float)MAX(MIN(to, (double)i + 1) - MAX(from, (double)i), instant),
                      extent);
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
            add_to_column(curve, i, 1,
                          (struct extent){other->least[i], other->mean[i], other->greatest[i]});
}

struct extent curve_extent(const struct curve *curve, size_t first, size_t end)
{
    struct extent extent = {INFINITY, 0, 0};
    double weight = 0;

    for (size_t i = first; i < end; i++) {
        if (curve->weight[i] == 0)
            continue;
        extent.least = MIN(extent.least, curve->least[i]);
        extent.greatest = MAX(extent.greatest, curve->greatest[i]);
        extent.mean += (double)curve->mean[i] * curve->weight[i];
        weight += curve->weight[i];
    }
    extent.mean /= weight;
    return weight > 0 ? extent : (struct extent){NAN, NAN, NAN};
}

void sum_grid_add(struct sum_grid *grid, double from, double to, double value, double peak)
{
    size_t count = grid->per_column * CURVE_COLUMNS;

    if (!grid->cells) {
        if (!(grid->cells = memory_alloc(count * sizeof(*grid->cells))))
            return;
        for (size_t i = 0; i < count; i++)
            grid->cells[i] = NAN;
        curve_clear(&grid->spikes);
    }

    /* A cell's instant is its middle. */
    size_t end = MIN((size_t)(to * (double)grid->per_column + 0.5), count);
    for (size_t i = (size_t)(from * (double)grid->per_column + 0.5); i < end; i++)
        grid->cells[i] = bounded(value + (isnan(grid->cells[i]) ? 0 : grid->cells[i]));
    curve_add(&grid->spikes, (from + to) / 2, 0,
              (struct extent){value, value, peak > value ? peak : value});
}

void sum_grid_take(struct sum_grid *grid, struct curve *curve)
{
    const float *cell = grid->cells;

    curve_clear(curve);
    for (size_t i = 0; cell && i < CURVE_COLUMNS; i++) {
        const struct curve *spikes = &grid->spikes;

        for (size_t j = 0; j < grid->per_column; j++, cell++)
            if (!isnan(*cell))
                add_to_column(curve, i, 1 / (float)grid->per_column,
                              (struct extent){*cell, *cell, *cell});
        if (curve->weight[i] == 0 && spikes->weight[i] > 0)
            add_to_column(curve, i, spikes->weight[i],
                          (struct extent){spikes->least[i], spikes->mean[i], spikes->greatest[i]});
        curve_add_spike(curve, (double)i, spikes->greatest[i]);
    }
    free(grid->cells);
    grid->cells = NULL;
}
