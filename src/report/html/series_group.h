/* series_group.h - the curves of any number of GPUs or nodes, in memory that hardly grows with it.
 * No I/O happens here. */
#ifndef REPORT_HTML_SERIES_GROUP_H
#define REPORT_HTML_SERIES_GROUP_H

#include "report/html/curve.h"

enum { SERIES_GROUP_ROWS = 64, SERIES_GROUP_CELLS = CURVE_COLUMNS / 3, SERIES_GROUP_OUTLIERS = 6 };

struct series_group {
    size_t size, seen; /* members, and those that had readings */
    float *means;      /* of each over the run; NaN if it had none */
    struct curve all;

    /* Each stands for one member, or for neighbours once there are too many. */
    struct series_group_row {
        float least[SERIES_GROUP_CELLS], greatest[SERIES_GROUP_CELLS], sum[SERIES_GROUP_CELLS],
            count[SERIES_GROUP_CELLS];
        float example[CURVE_COLUMNS]; /* the means of one of them, picked by lot */
        size_t seen;
    } * rows;
    size_t row_count;

    /* From series_group_finish(). */
    struct curve middle; /* from the 10th to the 90th percentile of the examples */
    double median;       /* of the means */
    size_t outliers[SERIES_GROUP_OUTLIERS],
        outlier_count; /* the furthest come first, and are kept */
};

/* False when memory runs out. */
bool series_group_init(struct series_group *group, size_t size);
void series_group_add(struct series_group *group, size_t member, const struct curve *curve);
void series_group_finish(struct series_group *group);
void series_group_free(struct series_group *group);

size_t series_group_first_in_row(const struct series_group *group, size_t row);

/* A row's mean, unless one of its members stands out, or has a gap and so makes it NaN: a heat map
 * must not average those away. */
double series_group_heat(const struct series_group *group, size_t row, size_t cell, double top);

#endif
