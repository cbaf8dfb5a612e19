/* series_group.h - the curves of any number of GPUs or nodes, in memory that hardly grows with it.
 * No I/O happens here. */
#ifndef REPORT_HTML_SERIES_GROUP_H
#define REPORT_HTML_SERIES_GROUP_H

#include "report/html/curve.h"

enum { SERIES_GROUP_ROWS = 64, SERIES_GROUP_CELLS = CURVE_COLUMNS / 3, SERIES_GROUP_OUTLIERS = 6 };

/* A row of the heat map stands for one member, or for neighbours once there are too many. */
struct series_group_row {
    float least[SERIES_GROUP_CELLS];
    float greatest[SERIES_GROUP_CELLS];
    float sum[SERIES_GROUP_CELLS];
    float count[SERIES_GROUP_CELLS];
    float example[CURVE_COLUMNS]; /* the means of one of its members, picked as if at random */
    size_t seen;
};

struct series_group {
    size_t size, seen; /* members, and those that had readings */
    float *means;      /* of each over the run; NaN if it had none */
    struct curve all;
    struct series_group_row *rows;
    size_t row_count;

    /* series_group_finish() sets these. */
    struct curve middle; /* from the 10th to the 90th percentile of the examples */
    double median;       /* of the means */
    size_t outliers[SERIES_GROUP_OUTLIERS]; /* the members furthest from the median, in order */
    size_t outlier_count;                   /* with those that there was no room for */
};

/* Prepare a zeroed group for `size` members.  Return false if memory runs out; the group must be
 * freed either way. */
bool series_group_init(struct series_group *group, size_t size);

/* Add one member's curve, which the group does not keep. */
void series_group_add(struct series_group *group, size_t member, const struct curve *curve);

/* Find the middle, the median and the outliers, once every member has been added. */
void series_group_finish(struct series_group *group);

/* Release what the group holds. */
void series_group_free(struct series_group *group);

/* Return the first member that a row stands for, or the group's size for the row after the last. */
size_t series_group_first_in_row(const struct series_group *group, size_t row);

/* Return the value to show in a cell of a heat map whose scale ends at `top`.  It is the row's
 * mean, but the value of a member that stands out, and NaN if a member has a gap: a heat map must
 * not average those away. */
double series_group_heat(const struct series_group *group, size_t row, size_t cell, double top);

#endif
