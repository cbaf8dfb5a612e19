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

/* From zero to `steps` times `step`. */
struct axis {
    enum plot_unit unit;
    double step, top;
    int steps;
};

/* The tightest that has room for `greatest`. */
struct axis axis_for(enum plot_unit unit, double greatest);
struct label axis_tick_label(const struct axis *axis, int tick);

/* Any value, to three digits. */
struct label axis_value_label(enum plot_unit unit, double value);

/* The time between marks, and the label of one. */
int64_t axis_time_step_us(int64_t length_us);
struct label axis_time_label(int64_t time_us, int64_t step_us);

#endif
