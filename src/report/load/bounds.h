/* bounds.h - what --from and --to mean for a run.  No I/O happens here. */
#ifndef REPORT_LOAD_BOUNDS_H
#define REPORT_LOAD_BOUNDS_H

#include "base/datetime.h"
#include "report/summary/summary.h"

/* Zero-initialised is the run's own start or end. */
struct bound {
    enum { BOUND_NONE, BOUND_AFTER_START, BOUND_BEFORE_END, BOUND_CLOCK } kind;
    int64_t duration_us;
    struct datetime time;
};

struct bounds {
    struct bound from, to;
};

/* Parse a bound such as "90s", "-5min", "14:30:05" or "2026-07-14T14:30:05+02:00", or fail and say
 * how to write one. */
int bound_parse(const char *text, struct bound *bound, struct err *err);

/* A part of a run. */
struct window {
    int64_t from_us, to_us;                  /* on the timeline */
    int64_t start_us, end_us;                /* of the whole run */
    int64_t asked_before_us, asked_after_us; /* how far the bounds reached beyond it */
};

/* Find the window of the run that lies between the bounds.  It fails if no time of the run does, or
 * if a bound is a clock time and the run has none. */
int bounds_place(const struct bounds *bounds, const struct summary *whole, struct window *window,
                 struct err *err);

/* Return what the clock showed at the run's start: a log's own clock, or else the local one.  It is
 * -1 if that is unknown, and less than a day if only the time of day is known. */
int64_t summary_clock_us(const struct summary *summary);

#endif
