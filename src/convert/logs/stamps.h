/* stamps.h - read the timestamps of a log, one after another.  No I/O happens here. */
#ifndef CONVERT_LOGS_STAMPS_H
#define CONVERT_LOGS_STAMPS_H

#include "base/datetime.h"
#include "convert/logs/lines.h"

/* A reader of one log's timestamps, in order.  Zero-initialised is ready. */
struct stamps {
    struct datetime latest; /* that was parsed in full; those since differ only in their seconds */
    char text[DATETIME_MAX_SIZE]; /* of that one */
    size_t size;
    int64_t minute_us; /* its time without the seconds */

    /* Dates such as 07/08/2023 are read day first until the log shows which way is right.  Times
     * then go on from the first date as it was read, which is off by `date_error_us`. */
    enum date_order order;
    bool undecided;
    int64_t date_error_us;
};

/* Read the log's next timestamp into *time_us, which is Unix time if the text has a zone.  Return
 * false if the text is no time. */
bool stamps_read(struct stamps *stamps, struct slice text, int64_t *time_us);

/* Return the size of the timestamp with seconds that `text` starts with, or 0.  `stamps` must be
 * used for nothing else. */
size_t stamps_measure(struct stamps *stamps, struct slice text);

#endif
