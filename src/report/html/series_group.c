#include "report/html/series_group.h"

#include <math.h>

#include "base/buf.h"

/* An outlier's mean is this many median deviations from the median, which is four standard ones; */
#define OUTLYING_DEVIATIONS 6.0
/* and differs enough to matter, both beside the median and on the plot's scale. */
#define OUTLYING_SHARE 0.15
#define VISIBLE_SHARE 0.03

/* Of the scale: how far a member must be from its row's mean to take the row's colour. */
#define STRIKING_SHARE 0.25

enum { COLUMNS_PER_CELL = CURVE_COLUMNS / CROWD_CELLS };

bool crowd_init(struct crowd *crowd, size_t size)
{
    crowd->size = size;
    crowd->row_count = MIN(size, CROWD_ROWS);
    crowd->means = malloc((size + 1) * sizeof(*crowd->means));
    crowd->rows = calloc(crowd->row_count + 1, sizeof(*crowd->rows));
    for (size_t i = 0; crowd->means && i < size; i++)
        crowd->means[i] = NAN;
    curve_clear(&crowd->all);
    curve_clear(&crowd->middle);
    return crowd->means && crowd->rows;
}

void crowd_free(struct crowd *crowd)
{
    free(crowd->means);
    free(crowd->rows);
}

size_t crowd_first_in_row(const struct crowd *crowd, size_t row)
{
    return (row * crowd->size + crowd->row_count - 1) / crowd->row_count;
}

/* Not every nth member, which could be GPU 0 of each node. */
static bool wins_lot(size_t member, size_t entrants)
{
    return ((uint64_t)member * UINT64_C(0x9e3779b97f4a7c15) >> 32) % entrants == 0;
}

void crowd_add(struct crowd *crowd, size_t member, const struct curve *curve)
{
    struct crowd_row *row = &crowd->rows[member * crowd->row_count / crowd->size];

    crowd->means[member] = (float)curve_extent(curve, 0, CURVE_COLUMNS).mean;
    if (isnan(crowd->means[member]))
        return;
    crowd->seen++;
    curve_absorb(&crowd->all, curve);
    if (wins_lot(member, ++row->seen))
        for (size_t i = 0; i < CURVE_COLUMNS; i++)
            row->example[i] = curve->mean[i];
    for (size_t i = 0; i < CROWD_CELLS; i++) {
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

double crowd_heat(const struct crowd *crowd, size_t row_number, size_t cell, double top)
{
    const struct crowd_row *row = &crowd->rows[row_number];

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

static void find_middle(struct crowd *crowd)
{
    float values[CROWD_ROWS];

    for (size_t column = 0; column < CURVE_COLUMNS; column++) {
        size_t count = 0;

        for (const struct crowd_row *row = crowd->rows; row < crowd->rows + crowd->row_count; row++)
            if (row->seen > 0 && !isnan(row->example[column]))
                values[count++] = row->example[column];
        if (count == 0)
            continue;
        qsort(values, count, sizeof(*values), by_value);
        curve_add(
            &crowd->middle, (double)column, (double)column + 1,
            (struct extent){values[count / 10], values[count / 2], values[count - 1 - count / 10]});
    }
}

/* Of the members' distances from `centre`.  NaN when memory runs out. */
static double median_distance(const struct crowd *crowd, double centre)
{
    AUTO_FREE float *distances = array_new(crowd->size, sizeof(*distances));
    size_t count = 0;

    for (size_t i = 0; distances && i < crowd->size; i++)
        if (!isnan(crowd->means[i]))
            distances[count++] = (float)fabs(crowd->means[i] - centre);
    if (count == 0)
        return NAN;
    qsort(distances, count, sizeof(*distances), by_value);
    return (distances[(count - 1) / 2] + distances[count / 2]) / 2;
}

static void add_outlier(struct crowd *crowd, size_t member)
{
    double distance = fabs(crowd->means[member] - crowd->median);
    size_t at = MIN(crowd->outlier_count, CROWD_OUTLIERS);

    for (; at > 0 && fabs(crowd->means[crowd->outliers[at - 1]] - crowd->median) < distance; at--)
        if (at < CROWD_OUTLIERS)
            crowd->outliers[at] = crowd->outliers[at - 1];
    if (at < CROWD_OUTLIERS)
        crowd->outliers[at] = member;
    crowd->outlier_count++;
}

void crowd_finish(struct crowd *crowd)
{
    if (crowd->seen == 0)
        return;
    find_middle(crowd);
    crowd->median = median_distance(crowd, 0);

    double allowed =
        fmax(OUTLYING_DEVIATIONS * median_distance(crowd, crowd->median),
             fmax(OUTLYING_SHARE * crowd->median,
                  VISIBLE_SHARE * curve_extent(&crowd->all, 0, CURVE_COLUMNS).greatest));
    for (size_t i = 0; i < crowd->size; i++)
        if (fabs(crowd->means[i] - crowd->median) > allowed)
            add_outlier(crowd, i);
}
