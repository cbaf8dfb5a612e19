/* datetime.h - dates and times of day, as programs, spreadsheets and people write them. */
#ifndef BASE_DATETIME_H
#define BASE_DATETIME_H

#include "base/clock.h"
#include "base/units.h"

#define MINUTE_US (60 * SECOND_US)
#define HOUR_US (60 * MINUTE_US)
#define DAY_US (24 * HOUR_US)

enum { DATETIME_MAX_SIZE = 63 };

/* Which comes first in a date that ends with its year. */
enum date_order { DATE_ORDER_UNKNOWN, DATE_DAY_FIRST, DATE_MONTH_FIRST };

struct datetime {
    int64_t clock_us; /* what the clock showed, counted from 1970 as if it showed UTC */
    int64_t wraps_us; /* a year, a day or an hour, if the year, the date or the hour is left out */
    bool has_seconds, has_zone;
    int64_t zone_us;       /* ahead of UTC */
    enum date_order shown; /* where the date allows only one order */
    bool ambiguous;        /* it allows both, and they differ */
    size_t seconds_at;     /* where the text has two digits for the seconds; or 0 */
    size_t decimals;       /* how many digits follow those, after a point or a comma */
};

/* Parse all `size` bytes as a date and a time, a date, a time, or seconds since 1970.  An ambiguous
 * date is read day first unless `order` says otherwise.  Return false if the text is none of
 * these. */
bool datetime_parse(const char *text, size_t size, enum date_order order, struct datetime *out);

/* Parse as much of the start of the text as is such a time, and return its size, or 0. */
size_t datetime_scan(const char *text, size_t size, enum date_order order, struct datetime *out);

/* These convert what a clock in the local time zone shows to Unix time, and back. */
int64_t datetime_unix_us(int64_t clock_us);
int64_t datetime_clock_us(int64_t unix_us);

/* Convert as datetime_unix_us() does.  Of the two times at which a clock that is set back shows the
 * same, return the first, unless that is before `least_us`. */
int64_t datetime_unix_us_after(int64_t clock_us, int64_t least_us);

/* Format a clock's time as "2026-07-14 08:12:53".  The date is left out on the first day of
 * 1970. */
struct label datetime_label(int64_t clock_us);

#endif
