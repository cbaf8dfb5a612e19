#include "convert/logs/stamps.h"

#include "convert/logs/cells.h"

/* In a slower log, an hour's jump could be a missed row. */
#define SLOWEST_FOR_SUMMER_TIME_US (10 * MINUTE_US)

enum { SECONDS_SIZE = sizeof(":00.000") - 1, NVIDIA_SIZE = sizeof("2023/07/14 10:10:26.905") - 1 };

/* Return the seconds of a text that ends as in ":10:26.905", or -1 for any other text. */
static inline int64_t seconds_part_us(struct slice text)
{
    if (text.size <= SECONDS_SIZE + 3)
        return -1;

    const char *at = text.at + text.size - SECONDS_SIZE;
    if (at[-3] != ':' || at[0] != ':' || (at[3] != '.' && at[3] != ','))
        return -1;
    if (!is_digit(at[1]) || !is_digit(at[2]) || !is_digit(at[4]) || !is_digit(at[5]) ||
        !is_digit(at[6]))
        return -1;

    int seconds = (at[1] - '0') * 10 + (at[2] - '0');
    int ms = (at[4] - '0') * 100 + (at[5] - '0') * 10 + (at[6] - '0');
    if (seconds > 60)
        return -1;
    return seconds * SECOND_US + ms * MS_US;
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

/* Parse *text, or else just its end, and leave in *text the part that was used.  Return false if
 * neither is a time. */
static bool parse(struct stamps *stamps, struct slice *text, struct datetime *now)
{
    if (datetime_parse(text->at, text->size, stamps->order, now))
        return true;

    /* Another program's output, with no line end, may come straight before the row. */
    if (text->size <= NVIDIA_SIZE || text->at[text->size - NVIDIA_SIZE + 4] != '/')
        return false;
    text->at += text->size - NVIDIA_SIZE;
    text->size = NVIDIA_SIZE;
    return datetime_parse(text->at, text->size, stamps->order, now);
}

/* Parse a timestamp in full, and remember its minute.  This is never inlined, so that the quick
 * path in stamps_read() needs no stack of its own. */
__attribute__((noinline)) static bool read_anew(struct stamps *stamps, struct slice text,
                                                int64_t seconds_us, int64_t *time_us)
{
    struct datetime now;

    if (!parse(stamps, &text, &now))
        return false;
    if (stamps->order == DATE_ORDER_UNKNOWN)
        settle_order(stamps, text, &now);
    stamps->latest = now;
    stamps->lacks_seconds = !now.has_seconds;
    *time_us = now.clock_us - now.zone_us;
    if (!stamps->undecided)
        *time_us -= stamps->date_error_us;

    stamps->minute_size = 0;
    if (seconds_us >= 0 && text.size - SECONDS_SIZE <= sizeof(stamps->minute)) {
        stamps->minute_size = text.size - SECONDS_SIZE;
        stamps->minute_us = *time_us - seconds_us;
        memcpy(stamps->minute, text.at, stamps->minute_size);
    }
    return true;
}

bool stamps_read(struct stamps *stamps, struct slice text, int64_t *time_us)
{
    int64_t seconds_us = seconds_part_us(text);

    if (seconds_us < 0 || text.size - SECONDS_SIZE != stamps->minute_size ||
        !bytes_match(text.at, stamps->minute, stamps->minute_size))
        return read_anew(stamps, text, seconds_us, time_us);
    *time_us = stamps->minute_us + seconds_us;
    return true;
}

/* Return the time as a number of hours, to the nearest. */
static int64_t nearest_hours(int64_t time_us)
{
    if (time_us < 0)
        return (time_us - HOUR_US / 2) / HOUR_US;
    return (time_us + HOUR_US / 2) / HOUR_US;
}

/* Return how far the clock was moved during a step, or 0 if the step is to be believed. */
static int64_t clock_change_us(const struct pace *pace, int64_t step_us, bool has_zone)
{
    int64_t usual_us = MIN(pace->steps_us[0], pace->steps_us[1]);

    if (usual_us == 0)
        usual_us = pace->steps_us[0];

    int64_t excess_us = step_us - usual_us;
    int64_t hours = nearest_hours(excess_us);
    bool whole_hours =
        hours != 0 && llabs(excess_us - hours * HOUR_US) <= MAX(usual_us / 2, SECOND_US);

    /* The only change forward that can be told from a gap is the start of summer time. */
    if (step_us >= 0) {
        bool is_frequent = usual_us > 0 && usual_us <= SLOWEST_FOR_SUMMER_TIME_US;

        if (whole_hours && hours == 1 && !has_zone && is_frequent)
            return HOUR_US;
        return 0;
    }
    if (whole_hours && step_us >= hours * HOUR_US)
        return hours * HOUR_US;
    if (-step_us > 2 * usual_us)
        return excess_us;
    return 0;
}

enum pace_event pace_follow(struct pace *pace, const struct datetime *form, int64_t *time_us,
                            int64_t *jump_us)
{
    if (!pace->started) {
        pace->last_us = *time_us + pace->offset_us;
        pace->started = true;
    }

    int64_t step_us = *time_us + pace->offset_us - pace->last_us;
    if (form->wraps_us && step_us < -form->wraps_us / 2) {
        pace->offset_us += form->wraps_us;
        step_us += form->wraps_us;
    }
    *jump_us = 0;
    if (step_us < 0 || step_us > HOUR_US / 2) {
        *jump_us = clock_change_us(pace, step_us, form->has_zone);
        pace->offset_us -= *jump_us;
        step_us -= *jump_us;
    }
    if (step_us > 0) {
        pace->steps_us[1] = pace->steps_us[0];
        pace->steps_us[0] = step_us;
        pace->last_us += step_us;
    }
    *time_us = pace->last_us;
    if (*jump_us != 0)
        return PACE_CLOCK_CHANGED;
    if (step_us < 0)
        return PACE_LATE_ROW;
    return PACE_STEADY;
}
