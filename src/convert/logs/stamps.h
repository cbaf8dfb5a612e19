/* stamps.h - from the timestamps in a log to time that only runs forward.  No I/O happens here. */
#ifndef CONVERT_LOGS_STAMPS_H
#define CONVERT_LOGS_STAMPS_H

#include "base/datetime.h"
#include "convert/logs/lines.h"

/* A reader of one log's timestamps, in order.  Zero-initialised is ready. */
struct stamps {
    struct datetime latest;
    bool lacks_seconds; /* the latest timestamp has none */

    /* Dates such as 07/08/2023 are read day first until the log shows which way is right.  Times
     * then go on from the first date as it was read, which is off by `date_error_us`. */
    enum date_order order;
    bool undecided;
    int64_t date_error_us;

    char minute[32]; /* the latest's text up to its seconds, to save parsing it again */
    size_t minute_size;
    int64_t minute_us;
};

/* Read the log's next timestamp into *time_us, which is Unix time if the text has a zone.  Return
 * false if the text is no time. */
bool stamps_read(struct stamps *stamps, struct slice text, int64_t *time_us);

/* What is needed to follow one GPU's timestamps across midnight and changes of the clock. */
struct pace {
    bool started;
    int64_t offset_us, last_us;
    int64_t steps_us[2]; /* the latest two that took any time */
};

enum pace_event { PACE_STEADY, PACE_LATE_ROW, PACE_CLOCK_CHANGED };

/* Correct *time_us, the GPU's next timestamp, and return what was wrong with it.  *jump_us is how
 * far the clock was moved, or 0.  `form` shows how the log writes its times. */
enum pace_event pace_follow(struct pace *pace, const struct datetime *form, int64_t *time_us,
                            int64_t *jump_us);

#endif
