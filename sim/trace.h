/* trace.h - a real sensor's readings, as `nvidia-smi --query-gpu` logged them. */
#ifndef SIM_TRACE_H
#define SIM_TRACE_H

#include "base/err.h"

enum trace_column {
    TRACE_POWER_W,
    TRACE_INSTANT_W,
    TRACE_COUNTER_MJ,
    TRACE_BUSY_PERCENT,
    TRACE_TEMPERATURE_C,
    TRACE_CLOCK_MHZ,
    TRACE_COLUMN_COUNT
};

/* Zero-initialised has no rows. */
struct trace {
    struct trace_row {
        double seconds;                /* since the first row */
        double of[TRACE_COLUMN_COUNT]; /* NaN if the log lacks it */
    } * rows;
    size_t count;
};

/* The log is of one GPU.  It has a header, and its first column is the timestamp. */
int trace_parse(struct trace *trace, const char *text, struct err *err);

/* The value that was last logged by then.  The first and the last row stand for all time beyond. */
double trace_value(const struct trace *trace, enum trace_column column, double seconds);

#endif
