/* axis.h - round numbers to mark a plot's scales with. */
#ifndef REPORT_HTML_AXIS_H
#define REPORT_HTML_AXIS_H

#include "base/units.h"

enum plot_unit {
    UNIT_WATTS,
    UNIT_FRACTION,
    UNIT_BYTES,
    UNIT_BYTES_PER_S,
    UNIT_CORES,
    UNIT_CELSIUS
};

/* An axis runs from zero to `top`, which is `steps` times `step`. */
struct axis {
    enum plot_unit unit;
    double step, top;
    int steps;
};

/* Return the tightest axis that has room for `greatest`. */
struct axis axis_for(enum plot_unit unit, double greatest);

/* Return the label of one of the axis's marks, which count from 0 to `steps`. */
struct label axis_tick_label(const struct axis *axis, int tick);

/* Return any value to three digits, with its unit. */
struct label axis_value_label(enum plot_unit unit, double value);

/* Return a round time to leave between the marks of a run of this length. */
int64_t axis_time_step_us(int64_t length_us);

/* Return the label of the mark at `time_us`, in a unit that suits the step. */
struct label axis_time_label(int64_t time_us, int64_t step_us);

#endif
