/* spark.h - a GPU's power over a run of any length, in a few characters. */
#ifndef REPORT_SUMMARY_SPARK_H
#define REPORT_SUMMARY_SPARK_H

#include "base/buf.h"
#include "record/sink.h"
#include "report/summary/phases.h"

enum { SPARK_CELLS = 96 };

/* Zero-initialised is empty.  When the cells run out, each pair becomes one. */
struct spark {
    int64_t origin_us, cell_us;
    size_t latest; /* the cell that was last added to */
    bool of_power; /* else of utilisation, for want of any power */
    float sum[SPARK_CELLS], seconds[SPARK_CELLS];
};

/* Add a GPU's row to the cells between two times.  `span` is what the row adds for that time. */
void spark_add(struct spark *spark, const struct row *row, int64_t from_us, int64_t to_us,
               const struct gpu_span *span);

/* Return the mean power or utilisation between two times, or NaN if there were no readings. */
double spark_mean(const struct spark *spark, int64_t from_us, int64_t to_us);

/* Append one character for a fraction of the full height, or a blank for NaN: a block where the
 * locale is UTF-8, and otherwise ASCII. */
void spark_put_level(struct buf *out, double fraction);

#endif
