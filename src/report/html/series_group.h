/* series_group.h - the curves of any number of GPUs or nodes, in memory that hardly grows with it.
 * No I/O happens here. */
#ifndef REPORT_HTML_SERIES_GROUP_H
#define REPORT_HTML_SERIES_GROUP_H

#include "report/html/curve.h"

enum { CROWD_ROWS = 64, CROWD_CELLS = CURVE_COLUMNS / 3, CROWD_OUTLIERS = 6 };

struct crowd {
    size_t size, seen; /* members, and those that had readings */
    float *means;      /* of each over the run; NaN if it had none */
    struct curve all;

    /* Each stands for one member, or for neighbours once there are too many. */
    struct crowd_row {
        float least[CROWD_CELLS], greatest[CROWD_CELLS], sum[CROWD_CELLS], count[CROWD_CELLS];
        float example[CURVE_COLUMNS]; /* the means of one of them, picked by lot */
        size_t seen;
    } * rows;
    size_t row_count;

    /* From crowd_finish(). */
    struct curve middle; /* from the 10th to the 90th percentile of the examples */
    double median;       /* of the means */
    size_t outliers[CROWD_OUTLIERS], outlier_count; /* the furthest come first, and are kept */
};

/* False when memory runs out. */
bool crowd_init(struct crowd *crowd, size_t size);
void crowd_add(struct crowd *crowd, size_t member, const struct curve *curve);
void crowd_finish(struct crowd *crowd);
void crowd_free(struct crowd *crowd);

size_t crowd_first_in_row(const struct crowd *crowd, size_t row);

/* A row's mean, unless one of its members stands out, or has a gap and so makes it NaN: a heat map
 * must not average those away. */
double crowd_heat(const struct crowd *crowd, size_t row, size_t cell, double top);

#endif
