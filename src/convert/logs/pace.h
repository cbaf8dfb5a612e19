/* pace.h - follow one GPU's timestamps across midnight, changes of the clock, and pauses.  No I/O
 * happens here. */
#ifndef CONVERT_LOGS_PACE_H
#define CONVERT_LOGS_PACE_H

#include "base/datetime.h"

/* A step is a pause if it is over three times the pace and over the first of these, or if it is
 * over the second. */
#define PACE_PAUSE_US (10 * MINUTE_US)
#define PACE_SLOWEST_US (2 * HOUR_US)

/* Zero-initialised is ready.  Times here are corrected: a logged time plus both offsets. */
struct pace {
    bool started;
    int64_t wrapped_us; /* the midnights that a log without dates has passed */
    int64_t offset_us;  /* what undoes the changes of the clock */
    int64_t first_us, last_us;
    int64_t steps_us[2]; /* the latest two that took any time, the later first */
    bool repeats;        /* the log is going over time that it has had already */
};

/* What came between a GPU's row and the one before, besides other rows. */
struct pace_signs {
    bool header; /* one that the logger does not print in every round */
    bool tear;   /* a line that is the end of a row, or a hole */
};

enum pace_event {
    PACE_STEADY,
    PACE_LATE_ROW,     /* it is a little older than the one before, and takes that one's time */
    PACE_ZONE_CHANGED, /* summer time began or ended, by the local zone's rules */
    PACE_CLOCK_SET,    /* the clock was set back */
    PACE_REPEATED,     /* a second logger wrote over the first, and this time is counted already */
    PACE_NEW_RUN,      /* the row comes after a pause, or from another log that was joined on */
};

/* Take the GPU's next logged time, and return what it means.  pace->last_us is then the row's time,
 * unless the row is repeated or of a new run.  *jump_us is how far the clock was moved, or 0.
 * `form` shows how the log writes its times. */
enum pace_event pace_follow(struct pace *pace, const struct datetime *form, int64_t logged_us,
                            struct pace_signs signs, int64_t *jump_us);

/* Return true if the first of a GPU's two steps was a pause, which nothing showed at the time.  The
 * first row was then a look at the GPU before the logger began. */
bool pace_shows_earlier_pause(const struct pace *pace);

/* Return true if the clock that has just been set back shows a time that the run has had already.
 * Whole hours do not count, since those are another zone's summer time. */
bool pace_may_overlap(const struct pace *pace, int64_t jump_us);

/* Return the logged time of the latest row, counting midnights. */
static inline int64_t pace_logged_us(const struct pace *pace)
{
    return pace->last_us - pace->offset_us;
}

/* Return true if rows that are `slow_us` apart are only looks at the GPU, beside a logger with this
 * pace. */
static inline bool pace_is_of_looks(int64_t slow_us, int64_t logger_us)
{
    return slow_us > MINUTE_US && slow_us > 20 * logger_us;
}

/* Take a step forward from the latest row. */
static inline void pace_advance(struct pace *pace, int64_t step_us)
{
    if (step_us > 0) {
        pace->steps_us[1] = pace->steps_us[0];
        pace->steps_us[0] = step_us;
        pace->last_us += step_us;
    }
}

/* Do as pace_follow() does and return true, if the row is as nearly all are.  Otherwise do nothing.
 */
static inline bool pace_follow_quickly(struct pace *pace, int64_t logged_us)
{
    int64_t step_us = logged_us + pace->wrapped_us - pace_logged_us(pace);

    if (pace->steps_us[1] == 0 || pace->repeats || step_us < 0 || step_us > PACE_PAUSE_US)
        return false;
    if (pace_is_of_looks(pace->steps_us[0], step_us))
        return false;
    pace_advance(pace, step_us);
    return true;
}

#endif
