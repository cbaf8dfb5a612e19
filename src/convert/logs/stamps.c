#include "convert/logs/stamps.h"

#include "convert/logs/cells.h"

/* If `text`, which has the size of the latest timestamp, differs from it only in the seconds,
 * return those.  Otherwise return -1.  This saves most rows the cost of strptime(). */
static inline int64_t seconds_us_of(const struct stamps *stamps, const char *text)
{
    static const int32_t place_us[] = {100000, 10000, 1000, 100, 10, 1};
    size_t at = stamps->latest.seconds_at;
    size_t decimals = stamps->latest.decimals;

    if (at == 0 || !bytes_match(text, stamps->text, at))
        return -1;
    if (!is_digit(text[at]) || !is_digit(text[at + 1]) || text[at] > '5')
        return -1;

    int64_t seconds_us = ((text[at] - '0') * 10 + (text[at + 1] - '0')) * SECOND_US;
    at += 2;
    if (decimals > 0) {
        if (text[at] != stamps->text[at])
            return -1;
        at++;
    }
    for (size_t i = 0; i < decimals; i++) {
        if (!is_digit(text[at + i]))
            return -1;
        if (i < COUNT_OF(place_us))
            seconds_us += (text[at + i] - '0') * place_us[i];
    }
    at += decimals;
    if (!bytes_match(text + at, stamps->text + at, stamps->size - at))
        return -1;
    return seconds_us;
}

static void keep(struct stamps *stamps, struct slice text, const struct datetime *time)
{
    stamps->latest = *time;
    stamps->size = text.size;
    memcpy(stamps->text, text.at, text.size);
}

/* Decide whether the log's dates are day first or month first, and correct *now.  The first date
 * that differs from the one before settles it: the right reading is the one that moved less. */
static void settle_order(struct stamps *stamps, struct slice text, struct datetime *now)
{
    struct datetime swapped = *now;
    int64_t last_us = stamps->latest.clock_us;

    if (now->ambiguous)
        datetime_parse(text.at, text.size, DATE_MONTH_FIRST, &swapped);
    if (!stamps->undecided) {
        stamps->undecided = now->ambiguous;
        stamps->date_error_us = swapped.clock_us - now->clock_us;
        stamps->order = now->shown;
        return;
    }
    if (now->clock_us / DAY_US == last_us / DAY_US)
        return;

    int64_t month_first_step_us = llabs(swapped.clock_us - stamps->date_error_us - last_us);
    int64_t day_first_step_us = llabs(now->clock_us - last_us);
    if (now->shown != DATE_ORDER_UNKNOWN)
        stamps->order = now->shown;
    else if (month_first_step_us < day_first_step_us)
        stamps->order = DATE_MONTH_FIRST;
    else
        stamps->order = DATE_DAY_FIRST;
    stamps->undecided = false;
    if (stamps->order == DATE_MONTH_FIRST)
        *now = swapped;
    else
        stamps->date_error_us = 0;
}

/* Parse a timestamp in full, and remember it.  This is never inlined, so that the quick path in
 * stamps_read() needs no stack of its own. */
__attribute__((noinline)) static bool read_anew(struct stamps *stamps, struct slice text,
                                                int64_t *time_us)
{
    struct datetime now;

    if (!datetime_parse(text.at, text.size, stamps->order, &now))
        return false;
    if (stamps->order == DATE_ORDER_UNKNOWN && (now.ambiguous || now.shown || stamps->undecided))
        settle_order(stamps, text, &now);
    *time_us = now.clock_us - now.zone_us;
    if (!stamps->undecided)
        *time_us -= stamps->date_error_us;
    keep(stamps, text, &now);

    int64_t seconds_us = seconds_us_of(stamps, text.at);
    stamps->minute_us = *time_us - seconds_us;
    if (seconds_us < 0)
        stamps->latest.seconds_at = 0;
    return true;
}

bool stamps_read(struct stamps *stamps, struct slice text, int64_t *time_us)
{
    int64_t seconds_us = -1;

    if (text.size == stamps->size)
        seconds_us = seconds_us_of(stamps, text.at);
    if (seconds_us < 0)
        return read_anew(stamps, text, time_us);
    *time_us = stamps->minute_us + seconds_us;
    return true;
}

/* Return true if the text starts with a timestamp like the latest, and no longer. */
static bool starts_alike(const struct stamps *stamps, struct slice text)
{
    if (text.size < stamps->size || seconds_us_of(stamps, text.at) < 0)
        return false;
    if (text.size == stamps->size)
        return true;
    return text.at[stamps->size] != '.' && !is_digit(text.at[stamps->size]);
}

/* Return false for most text that starts with no timestamp.  Each form has two digits early on. */
static bool may_be_stamp(struct slice text)
{
    if (text.size < sizeof("0:00:00") - 1 || text.at[0] == ' ')
        return false;
    for (size_t i = 1; i < MIN(text.size, 16); i++)
        if (is_digit(text.at[i - 1]) && is_digit(text.at[i]))
            return true;
    return false;
}

size_t stamps_measure(struct stamps *stamps, struct slice text)
{
    struct datetime time;

    if (starts_alike(stamps, text))
        return stamps->size;
    if (!may_be_stamp(text))
        return 0;
    text.size = datetime_scan(text.at, text.size, DATE_ORDER_UNKNOWN, &time);
    if (text.size == 0 || !time.has_seconds || time.wraps_us == HOUR_US)
        return 0;
    keep(stamps, text, &time);
    return text.size;
}
