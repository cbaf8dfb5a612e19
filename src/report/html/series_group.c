#include "report/html/series_group.h"

#include <math.h>

#include "base/buf.h"
#include "base/compare.h"
#include "base/memory.h"

/* An outlier's mean is this many median deviations from the median, which is four standard ones. */
#define OUTLYING_DEVIATIONS 6.0
/* It also differs enough to matter, both beside the median and on the plot's scale. */
#define OUTLYING_SHARE 0.15
#define VISIBLE_SHARE 0.03

/* A member gives its row its colour if it is this share of the scale away from the row's mean. */
#define STRIKING_SHARE 0.25

enum { COLUMNS_PER_CELL = CURVE_COLUMNS / SERIES_GROUP_CELLS };

bool series_group_init(struct series_group *group, size_t size)
{
    group->size = size;
    group->row_count = MIN(size, SERIES_GROUP_ROWS);
    group->means = memory_alloc((size + 1) * sizeof(*group->means));
    group->rows = array_new(group->row_count + 1, sizeof(*group->rows));
    if (!group->means || !group->rows)
        return false;
    for (size_t i = 0; i < size; i++)
        group->means[i] = NAN;
    curve_clear(&group->all);
    curve_clear(&group->middle);
    return true;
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

/* Return true for about one member in `candidates`, chosen by a hash.  Every nth member would not
 * do, since that could be GPU 0 of each node. */
static bool becomes_example(size_t member, size_t candidates)
{
    return ((uint64_t)member * UINT64_C(0x9e3779b97f4a7c15) >> 32) % candidates == 0;
}

void series_group_add(struct series_group *group, size_t member, const struct curve *curve)
{
    struct series_group_row *row = &group->rows[member * group->row_count / group->size];

    group->means[member] = (float)curve_extent(curve, 0, CURVE_COLUMNS).mean;
    if (isnan(group->means[member]))
        return;
    group->seen++;
    curve_absorb(&group->all, curve);
    row->seen++;
    if (becomes_example(member, row->seen))
        for (size_t i = 0; i < CURVE_COLUMNS; i++)
            row->example[i] = curve->mean[i];
    for (size_t i = 0; i < SERIES_GROUP_CELLS; i++) {
        float mean =
            (float)curve_extent(curve, i * COLUMNS_PER_CELL, (i + 1) * COLUMNS_PER_CELL).mean;

        if (isnan(mean))
            continue;
        if (row->count[i] == 0 || mean < row->least[i])
            row->least[i] = mean;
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
    double extreme = row->greatest[cell];

    if (mean - row->least[cell] > row->greatest[cell] - mean)
        extreme = row->least[cell];
    if (fabs(extreme - mean) > STRIKING_SHARE * top)
        return extreme;
    return mean;
}

static int by_value(const void *a, const void *b)
{
    float first = *(const float *)a;
    float second = *(const float *)b;

    return compare_reals(first, second);
}

/* Fill in `middle` with the 10th, 50th and 90th percentiles of the rows' examples. */
static void find_middle(struct series_group *group)
{
    float values[SERIES_GROUP_ROWS];

    for (size_t column = 0; column < CURVE_COLUMNS; column++) {
        size_t count = 0;

        for (size_t i = 0; i < group->row_count; i++) {
            const struct series_group_row *row = &group->rows[i];

            if (row->seen > 0 && !isnan(row->example[column]))
                values[count++] = row->example[column];
        }
        if (count == 0)
            continue;
        qsort(values, count, sizeof(*values), by_value);

        const struct extent middle = {.least = values[count / 10],
                                      .mean = values[count / 2],
                                      .greatest = values[count - 1 - count / 10]};
        curve_add(&group->middle, (double)column, (double)column + 1, middle);
    }
}

/* Return the median of the distances of the members' means from `centre`, or NaN if memory runs
 * out. */
static double median_distance(const struct series_group *group, double centre)
{
    AUTO_FREE float *distances = array_new(group->size, sizeof(*distances));
    size_t count = 0;

    if (!distances)
        return NAN;
    for (size_t i = 0; i < group->size; i++)
        if (!isnan(group->means[i]))
            distances[count++] = (float)fabs(group->means[i] - centre);
    if (count == 0)
        return NAN;
    qsort(distances, count, sizeof(*distances), by_value);
    return (distances[(count - 1) / 2] + distances[count / 2]) / 2;
}

/* Return how far a member's mean is from the median, or NaN if it had no readings. */
static double deviation_of(const struct series_group *group, size_t member)
{
    return fabs(group->means[member] - group->median);
}

/* Count a member as an outlier, and put it in its place in the list if it is among the furthest. */
static void add_outlier(struct series_group *group, size_t member)
{
    double deviation = deviation_of(group, member);
    size_t at = MIN(group->outlier_count, SERIES_GROUP_OUTLIERS);

    while (at > 0 && deviation_of(group, group->outliers[at - 1]) < deviation) {
        if (at < SERIES_GROUP_OUTLIERS)
            group->outliers[at] = group->outliers[at - 1];
        at--;
    }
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

    double usual = OUTLYING_DEVIATIONS * median_distance(group, group->median);
    double slight = OUTLYING_SHARE * group->median;
    double invisible = VISIBLE_SHARE * curve_extent(&group->all, 0, CURVE_COLUMNS).greatest;
    double allowed = fmax(usual, fmax(slight, invisible));

    for (size_t i = 0; i < group->size; i++)
        if (deviation_of(group, i) > allowed)
            add_outlier(group, i);
}
