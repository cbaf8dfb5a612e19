#include "report/load/bounds.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

int bound_parse(const char *text, struct bound *bound, struct err *err)
{
    bool from_end = *text == '-';
    const char *duration = text + (from_end || *text == '+');

    *bound = (struct bound){.kind = from_end ? BOUND_BEFORE_END : BOUND_AFTER_START};
    if (strcmp(text, "0") == 0 || units_parse_duration(duration, &bound->duration_us, err) == 0)
        return 0;
    bound->kind = BOUND_CLOCK;
    if (!datetime_parse(text, strlen(text), DATE_ORDER_UNKNOWN, &bound->time))
        return !strpbrk(duration, ":/-")
                   ? -1
                   : err_set(err, 0, "'%s' is no time such as 90s, 14:30:05 or 2026-07-14T14:30:05",
                             text);
    if (bound->time.ambiguous)
        return err_set(err, 0, "'%s' could be day first or month first; write it as YYYY-MM-DD",
                       text);
    if (bound->time.wraps_us == HOUR_US)
        return err_set(err, 0,
                       "'%s' needs its hour, as in 14:%s, or else is a duration such as 90s", text,
                       text);
    return 0;
}

static int64_t start_unix_us(const struct summary *summary)
{
    return summary->start_unix_s >= 0 && summary->start_unix_s < 1e10
               ? llround(summary->start_unix_s * 1e6)
               : -1;
}

/* From the start of the file that speaks for the run to the start of the run. */
static int64_t lead_us(const struct summary *summary)
{
    const struct part *first = summary->tally->parts[0];

    return summary->start_us - first->start_us - first->node->offset_us;
}

int64_t summary_clock_us(const struct summary *summary)
{
    int64_t logged_us = fact_time_us(summary->run, "clock_us");

    if (logged_us >= 0)
        return MAX(logged_us + lead_us(summary), 0);
    return start_unix_us(summary) < 0 ? -1 : datetime_clock_us(start_unix_us(summary));
}

/* How long after the start a log's clock first showed this, across its changes. */
static int64_t offset_in_log(const struct summary *whole, int64_t clock_us)
{
    const json_t *change;
    int64_t offset_us = clock_us - summary_clock_us(whole);
    size_t i;

    json_array_foreach (json_object_get(whole->run, "clock_changes"), i, change) {
        int64_t at_us = fact_time_us(change, "time_us") - whole->start_us;
        int64_t jump_us = json_integer_value(json_object_get(change, "jump_us"));

        if (offset_us > at_us && jump_us > -RECORD_MAX_TIME_US && jump_us < RECORD_MAX_TIME_US)
            offset_us = MAX(MIN(offset_us - jump_us, RECORD_MAX_TIME_US), at_us);
    }
    return offset_us;
}

/* A log names no zone, and is taken to be in the local one unless `in_its_zone`. */
static int64_t offset_of_date(const struct summary *whole, const struct datetime *time,
                              int64_t clock_us, bool in_its_zone)
{
    bool logged = fact_time_us(whole->run, "clock_us") >= 0;

    if (!time->has_zone || (logged && in_its_zone))
        return logged ? offset_in_log(whole, clock_us)
                      : datetime_unix_us(clock_us) - start_unix_us(whole);
    return logged ? offset_in_log(whole, datetime_clock_us(clock_us - time->zone_us))
                  : clock_us - time->zone_us - start_unix_us(whole);
}

/* A time of day means the first such time in the run from `after_us` on, or else the nearest. */
static int64_t offset_of_clock(const struct summary *whole, const struct datetime *time,
                               int64_t after_us, bool in_its_zone)
{
    int64_t start_us = summary_clock_us(whole), length_us = whole->end_us - whole->start_us;
    int64_t before_us = -RECORD_MAX_TIME_US;

    if (!time->wraps_us && start_us >= DAY_US)
        return offset_of_date(whole, time, time->clock_us, in_its_zone);
    for (int64_t day = (start_us + after_us) / DAY_US - 1, tried = 0; tried < 4; day++, tried++) {
        int64_t offset_us =
            offset_of_date(whole, time, day * DAY_US + time->clock_us % DAY_US, in_its_zone);

        if (offset_us >= after_us)
            return offset_us - length_us <= after_us - before_us ? offset_us : before_us;
        before_us = offset_us;
    }
    return before_us;
}

static int64_t offset_of(const struct summary *whole, const struct bound *bound, int64_t after_us,
                         bool in_its_zone)
{
    if (bound->kind == BOUND_CLOCK)
        return offset_of_clock(whole, &bound->time, after_us, in_its_zone);
    return bound->kind == BOUND_BEFORE_END ? whole->end_us - whole->start_us - bound->duration_us
                                           : bound->duration_us;
}

static struct window try_placing(const struct bounds *bounds, const struct summary *whole,
                                 bool in_its_zone)
{
    int64_t length_us = whole->end_us - whole->start_us;
    int64_t from_us = offset_of(whole, &bounds->from, 0, in_its_zone);
    int64_t to_us =
        bounds->to.kind == BOUND_NONE
            ? length_us
            : offset_of(whole, &bounds->to, MIN(MAX(from_us, 0), length_us), in_its_zone);

    return (struct window){
        .from_us = whole->start_us + MAX(from_us, 0),
        .to_us = whole->start_us + MIN(to_us, length_us),
        .start_us = whole->start_us,
        .end_us = whole->end_us,
        .asked_before_us = MAX(-from_us, 0),
        .asked_after_us = MAX(to_us - length_us, 0),
    };
}

static bool fits(const struct window *window)
{
    return window->from_us < window->to_us &&
           window->asked_before_us + window->asked_after_us < 15 * MINUTE_US;
}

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
    if ((bounds->from.kind == BOUND_CLOCK || bounds->to.kind == BOUND_CLOCK) &&
        summary_clock_us(whole) < 0)
        return err_set(
            err, 0, "the run has no clock times; give --from and --to as durations, such as 90s");

    const struct window zoned = try_placing(bounds, whole, true);
    *window = try_placing(bounds, whole, false);
    if (!fits(window) && (fits(&zoned) || window->from_us >= window->to_us))
        *window = zoned;
    return window->from_us < window->to_us ? 0 : refuse(whole, window, err);
}
