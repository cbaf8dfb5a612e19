/* usage_row.h - the kernel's counters as the channels of a task or a process. */
#ifndef MEASURE_USAGE_ROW_H
#define MEASURE_USAGE_ROW_H

#include "node/proc.h"
#include "record/sink.h"

/* Set those of the channels that this kind of series has.  Without `io_known`, the byte counts are
 * left unknown. */
void row_set_usage(struct row *row, enum series_kind kind, const struct usage *usage,
                   bool io_known);

#endif
