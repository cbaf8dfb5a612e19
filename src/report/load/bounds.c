#include "report/load/bounds.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

int bound_parse(const char *text, struct bound *bound, struct err *err)
{
    const char *duration = text;

    *bound = (struct bound){.kind = BOUND_AFTER_START};
    if (*text == '-')
        bound->kind = BOUND_BEFORE_END;
    if (*text == '-' || *text == '+')
        duration++;
    if (strcmp(text, "0") == 0 || units_parse_duration(duration, &bound->duration_us, err) == 0)
        return 0;
    bound->kind = BOUND_CLOCK;
    if (!datetime_parse(text, strlen(text), DATE_ORDER_UNKNOWN, &bound->time)) {
        /* What does not look like a clock time keeps the message about durations. */
        if (!strpbrk(duration, ":/-"))
            return -1;
        return err_set(err, 0, "'%s' is no time such as 90s, 14:30:05 or 2026-07-14T14:30:05",
                       text);
    }
    if (bound->time.ambiguous)
        return err_set(err, 0, "'%s' could be day first or month first; write it as YYYY-MM-DD",
                       text);
    if (bound->time.wraps_us > DAY_US)
        return err_set(err, 0, "'%s' needs its year; write it as YYYY-MM-DD", text);
    if (bound->time.wraps_us == HOUR_US)
        return err_set(err, 0,
                       "'%s' needs its hour, as in 14:%s, or else is a duration such as 90s", text,
                       text);
    return 0;
}

/* Return when the run began, or -1 if that is unknown or absurd. */
static int64_t start_unix_us(const struct summary *summary)
{
    if (summary->start_unix_s >= 0 && summary->start_unix_s < 1e10)
        return llround(summary->start_unix_s * 1e6);
    return -1;
}

/* Return the time from the start of the file that speaks for the run to the start of the run. */
static int64_t lead_us(const struct summary *summary)
{
    const struct part *first = summary->tally->parts[0];

    return summary->start_us - first->start_us - first->offset_us;
}

int64_t summary_clock_us(const struct summary *summary)
{
    int64_t logged_us = fact_time_us(summary->run, "clock_us");

    if (logged_us >= 0)
        return MAX(logged_us + lead_us(summary), 0);
    if (start_unix_us(summary) < 0)
        return -1;
    return datetime_clock_us(start_unix_us(summary));
}

/* Return how long after the start a log's clock first showed `clock_us`, across its changes. */
static int64_t offset_in_log(const struct summary *whole, int64_t clock_us)
{
    const json_t *change;
    int64_t offset_us = clock_us - summary_clock_us(whole);
    size_t i;

    json_array_foreach (json_object_get(whole->run, "clock_changes"), i, change) {
        int64_t at_us = fact_time_us(change, "time_us") - whole->start_us;
        int64_t jump_us = json_integer_value(json_object_get(change, "jump_us"));
        bool is_sound = jump_us > -RECORD_MAX_TIME_US && jump_us < RECORD_MAX_TIME_US;

        if (offset_us > at_us && is_sound)
            offset_us = MAX(MIN(offset_us - jump_us, RECORD_MAX_TIME_US), at_us);
    }
    return offset_us;
}

/* Return how long after the start it was `clock_us`, a date and time in the zone of `time`.  A log
 * names no zone.  With `in_its_zone` it is taken to be in that of `time`, and otherwise in the
 * local one. */
static int64_t offset_of_date(const struct summary *whole, const struct datetime *time,
                              int64_t clock_us, bool in_its_zone)
{
    bool is_log = fact_time_us(whole->run, "clock_us") >= 0;

    if (is_log) {
        if (time->has_zone && !in_its_zone)
            clock_us = datetime_clock_us(clock_us - time->zone_us);
        return offset_in_log(whole, clock_us);
    }
    if (time->has_zone)
        return clock_us - time->zone_us - start_unix_us(whole);
    return datetime_unix_us(clock_us) - start_unix_us(whole);
}

/* Return how long after the start a clock time is.  A time of day means the first such time in the
 * run from `after_us` on, or else the nearest. */
static int64_t offset_of_clock(const struct summary *whole, const struct datetime *time,
                               int64_t after_us, bool in_its_zone)
{
    int64_t start_us = summary_clock_us(whole);
    int64_t length_us = whole->end_us - whole->start_us;
    int64_t before_us = -RECORD_MAX_TIME_US; /* the latest that is earlier than `after_us` */

    if (!time->wraps_us && start_us >= DAY_US)
        return offset_of_date(whole, time, time->clock_us, in_its_zone);

    /* Another zone's day may be the one before ours or the one after, so four are tried. */
    int64_t today = (start_us + after_us) / DAY_US;
    for (int64_t day = today - 1; day <= today + 2; day++) {
        int64_t clock_us = day * DAY_US + time->clock_us % DAY_US;
        int64_t offset_us = offset_of_date(whole, time, clock_us, in_its_zone);

        if (offset_us < after_us) {
            before_us = offset_us;
            continue;
        }
        if (offset_us - length_us <= after_us - before_us)
            return offset_us;
        break;
    }
    return before_us;
}

/* Return how long after the start a bound is, which may be outside the run. */
static int64_t offset_of(const struct summary *whole, const struct bound *bound, int64_t after_us,
                         bool in_its_zone)
{
    if (bound->kind == BOUND_CLOCK)
        return offset_of_clock(whole, &bound->time, after_us, in_its_zone);
    if (bound->kind == BOUND_BEFORE_END)
        return whole->end_us - whole->start_us - bound->duration_us;
    return bound->duration_us;
}

/* Return the window between the bounds, which is empty or reversed if they leave nothing of the
 * run. */
static struct window try_placing(const struct bounds *bounds, const struct summary *whole,
                                 bool in_its_zone)
{
    int64_t length_us = whole->end_us - whole->start_us;
    int64_t from_us = offset_of(whole, &bounds->from, 0, in_its_zone);
    int64_t to_us = length_us;

    if (bounds->to.kind != BOUND_NONE)
        to_us = offset_of(whole, &bounds->to, MIN(MAX(from_us, 0), length_us), in_its_zone);
    return (struct window){
        .from_us = whole->start_us + MAX(from_us, 0),
        .to_us = whole->start_us + MIN(to_us, length_us),
        .start_us = whole->start_us,
        .end_us = whole->end_us,
        .asked_before_us = MAX(-from_us, 0),
        .asked_after_us = MAX(to_us - length_us, 0),
    };
}

/* Return true if a window holds some of the run, and its bounds lie in the run or close to it. */
static bool fits(const struct window *window)
{
    return window->from_us < window->to_us &&
           window->asked_before_us + window->asked_after_us < 15 * MINUTE_US;
}

/* Fail, and say why the window is empty. */
static int refuse(const struct summary *whole, const struct window *window, struct err *err)
{
    int64_t clock_us = summary_clock_us(whole);
    char start[64] = "";

    if (window->from_us < window->end_us && window->to_us > window->start_us)
        return err_set(err, 0, "--from must be earlier than --to");
    if (clock_us >= 0)
        text_format(start, sizeof(start), " from %s", datetime_label(clock_us).text);
    return err_set(err, 0, "--from and --to leave none of the run, which lasts %s%s",
                   units_duration(whole->wall_s).text, start);
}

int bounds_place(const struct bounds *bounds, const struct summary *whole, struct window *window,
                 struct err *err)
{
    bool needs_clock = bounds->from.kind == BOUND_CLOCK || bounds->to.kind == BOUND_CLOCK;

    if (needs_clock && summary_clock_us(whole) < 0)
        return err_set(
            err, 0, "the run has no clock times; give --from and --to as durations, such as 90s");

    /* A log is taken to be in the local zone, unless the bounds fit it better in their own. */
    const struct window zoned = try_placing(bounds, whole, true);
    *window = try_placing(bounds, whole, false);
    if (!fits(window) && (fits(&zoned) || window->from_us >= window->to_us))
        *window = zoned;
    if (window->from_us >= window->to_us)
        return refuse(whole, window, err);
    return 0;
}
