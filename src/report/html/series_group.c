#include "report/html/series_group.h"

#include <math.h>

#include "base/buf.h"
#include "base/memory.h"

/* An outlier's mean is this many median deviations from the median, which is four standard ones; */
#define OUTLYING_DEVIATIONS 6.0
/* and differs enough to matter, both beside the median and on the plot's scale. */
#define OUTLYING_SHARE 0.15
#define VISIBLE_SHARE 0.03

/* Of the scale: how far a member must be from its row's mean to take the row's colour. */
#define STRIKING_SHARE 0.25

enum { COLUMNS_PER_CELL = CURVE_COLUMNS / SERIES_GROUP_CELLS };

bool series_group_init(struct series_group *group, size_t size)
{
    group->size = size;
    group->row_count = MIN(size, SERIES_GROUP_ROWS);
    group->means = memory_alloc((size + 1) * sizeof(*group->means));
    group->rows = array_new(group->row_count + 1, sizeof(*group->rows));
    for (size_t i = 0; group->means && i < size; i++)
        group->means[i] = NAN;
    curve_clear(&group->all);
    curve_clear(&group->middle);
    return group->means && group->rows;
}

void series_group_free(struct series_group *group)
{
    free(group->means);
    free(group->rows);
}

size_t series_group_first_in_row(const struct series_group *group, size_t row)
{
    return (row * group->size + group->row_count - 1) / group->row_count;
}

/* Not every nth member, which could be GPU 0 of each node. */
static bool wins_lot(size_t member, size_t entrants)
{
    return ((uint64_t)member * UINT64_C(0x9e3779b97f4a7c15) >> 32) % entrants == 0;
}

void series_group_add(struct series_group *group, size_t member, const struct curve *curve)
{
    struct series_group_row *row = &group->rows[member * group->row_count / group->size];

    group->means[member] = (float)curve_extent(curve, 0, CURVE_COLUMNS).mean;
    if (isnan(group->means[member]))
        return;
    group->seen++;
    curve_absorb(&group->all, curve);
    if (wins_lot(member, ++row->seen))
        for (size_t i = 0; i < CURVE_COLUMNS; i++)
            row->example[i] = curve->mean[i];
    for (size_t i = 0; i < SERIES_GROUP_CELLS; i++) {
        float mean =
            (float)curve_extent(curve, i * COLUMNS_PER_CELL, (i + 1) * COLUMNS_PER_CELL).mean;

        if (isnan(mean))
            continue;
        row->least[i] = row->count[i] > 0 ? MIN(row->least[i], mean) : mean;
        row->greatest[i] = MAX(row->greatest[i], mean);
        row->sum[i] += mean;
        row->count[i]++;
    }
}

double series_group_heat(const struct series_group *group, size_t row_number, size_t cell,
                         double top)
{
    const struct series_group_row *row = &group->rows[row_number];

    if (row->seen == 0 || row->count[cell] < (float)row->seen)
        return NAN;

    double mean = row->sum[cell] / row->count[cell];
    double extreme = mean - row->least[cell] > row->greatest[cell] - mean ? row->least[cell]
                                                                          : row->greatest[cell];
    return fabs(extreme - mean) > STRIKING_SHARE * top ? extreme : mean;
}

static int by_value(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void find_middle(struct series_group *group)
{
    float values[SERIES_GROUP_ROWS];

    for (size_t column = 0; column < CURVE_COLUMNS; column++) {
        size_t count = 0;

        for (const struct series_group_row *row = group->rows; row < group->rows + group->row_count;
             row++)
            if (row->seen > 0 && !isnan(row->example[column]))
                values[count++] = row->example[column];
        if (count == 0)
            continue;
        qsort(values, count, sizeof(*values), by_value);
        curve_add(
            &group->middle, (double)column, (double)column + 1,
            (struct extent){values[count / 10], values[count / 2], values[count - 1 - count / 10]});
    }
}

/* Of the members' distances from `centre`.  NaN when memory runs out. */
static double median_distance(const struct series_group *group, double centre)
{
    AUTO_FREE float *distances = array_new(group->size, sizeof(*distances));
    size_t count = 0;

    for (size_t i = 0; distances && i < group->size; i++)
        if (!isnan(group->means[i]))
            distances[count++] = (float)fabs(group->means[i] - centre);
    if (count == 0)
        return NAN;
    qsort(distances, count, sizeof(*distances), by_value);
    return (distances[(count - 1) / 2] + distances[count / 2]) / 2;
}

static void add_outlier(struct series_group *group, size_t member)
{
    double distance = fabs(group->means[member] - group->median);
    size_t at = MIN(group->outlier_count, SERIES_GROUP_OUTLIERS);

    for (; at > 0 && fabs(group->means[group->outliers[at - 1]] - group->median) < distance; at--)
        if (at < SERIES_GROUP_OUTLIERS)
            group->outliers[at] = group->outliers[at - 1];
    if (at < SERIES_GROUP_OUTLIERS)
        group->outliers[at] = member;
    group->outlier_count++;
}

void series_group_finish(struct series_group *group)
{
    if (group->seen == 0)
        return;
    find_middle(group);
    group->median = median_distance(group, 0);

    double allowed =
        fmax(OUTLYING_DEVIATIONS * median_distance(group, group->median),
             fmax(OUTLYING_SHARE * group->median,
                  VISIBLE_SHARE * curve_extent(&group->all, 0, CURVE_COLUMNS).greatest));
    for (size_t i = 0; i < group->size; i++)
        if (fabs(group->means[i] - group->median) > allowed)
            add_outlier(group, i);
}
