#include "convert/logs/stamps.h"

#include "convert/logs/cells.h"

/* In a slower log, an hour's jump could be a missed row. */
#define SLOWEST_FOR_SUMMER_TIME_US (10 * MINUTE_US)

enum { SECONDS_SIZE = sizeof(":00.000") - 1, NVIDIA_SIZE = sizeof("2023/07/14 10:10:26.905") - 1 };

/* Of a text that ends in seconds and milliseconds; otherwise -1. */
static inline int64_t seconds_part_us(struct slice text)
{
    if (text.size <= SECONDS_SIZE + 3)
        return -1;

    const char *at = text.at + text.size - SECONDS_SIZE;
    unsigned digits[] = {(unsigned)(at[1] - '0'), (unsigned)(at[2] - '0'), (unsigned)(at[4] - '0'),
                         (unsigned)(at[5] - '0'), (unsigned)(at[6] - '0')};
    if (at[-3] != ':' || at[0] != ':' || (at[3] != '.' && at[3] != ',') || digits[0] > 6 ||
        digits[1] > 9 || digits[2] > 9 || digits[3] > 9 || digits[4] > 9)
        return -1;

    int64_t ms =
        digits[0] * 10000 + digits[1] * 1000 + digits[2] * 100 + digits[3] * 10 + digits[4];
    return ms < 61000 ? ms * MS_US : -1;
}

/* The first date that differs settles it: the right reading is the one that moved less. */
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

    bool nearer =
        llabs(swapped.clock_us - stamps->date_error_us - last_us) < llabs(now->clock_us - last_us);
    stamps->order = now->shown ?: nearer ? DATE_MONTH_FIRST : DATE_DAY_FIRST;
    stamps->undecided = false;
    if (stamps->order == DATE_MONTH_FIRST)
        *now = swapped;
    else
        stamps->date_error_us = 0;
}

static bool parse(struct stamps *stamps, struct slice *text, struct datetime *now)
{
    if (datetime_parse(text->at, text->size, stamps->order, now))
        return true;

    /* Another program's output, with no line end, may come straight before the row. */
    if (text->size <= NVIDIA_SIZE || text->at[text->size - NVIDIA_SIZE + 4] != '/')
        return false;
    *text = (struct slice){text->at + text->size - NVIDIA_SIZE, NVIDIA_SIZE};
    return datetime_parse(text->at, text->size, stamps->order, now);
}

/* Kept apart, so that the quick path below needs no stack of its own. */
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
    *time_us = now.clock_us - now.zone_us - (stamps->undecided ? 0 : stamps->date_error_us);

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

/* How far the clock was moved, if a step is not to be believed; else 0. */
static int64_t clock_change_us(int64_t step_us, int64_t usual_us, bool has_zone)
{
    int64_t excess_us = step_us - usual_us;
    int64_t hours = (excess_us + (excess_us < 0 ? -HOUR_US : HOUR_US) / 2) / HOUR_US;
    bool whole_hours =
        hours != 0 && llabs(excess_us - hours * HOUR_US) <= MAX(usual_us / 2, SECOND_US);

    if (step_us >= 0)
        return whole_hours && hours == 1 && !has_zone && usual_us > 0 &&
                       usual_us <= SLOWEST_FOR_SUMMER_TIME_US
                   ? HOUR_US
                   : 0;
    if (whole_hours && step_us >= hours * HOUR_US)
        return hours * HOUR_US;
    return -step_us > 2 * usual_us ? excess_us : 0;
}

enum pace_event pace_follow(struct pace *pace, const struct datetime *form, int64_t *time_us,
                            int64_t *jump_us)
{
    int64_t step_us = pace->started ? *time_us + pace->offset_us - pace->last_us : 0;
    int64_t usual_us = MIN(pace->steps_us[0], pace->steps_us[1]) ?: pace->steps_us[0];

    if (form->wraps_us && step_us < -form->wraps_us / 2) {
        pace->offset_us += form->wraps_us;
        step_us += form->wraps_us;
    }
    *jump_us = step_us < 0 || step_us > HOUR_US / 2
                   ? clock_change_us(step_us, usual_us, form->has_zone)
                   : 0;
    pace->offset_us -= *jump_us;
    step_us -= *jump_us;
    if (step_us > 0) {
        pace->steps_us[1] = pace->steps_us[0];
        pace->steps_us[0] = step_us;
    }
    pace->last_us = pace->started ? pace->last_us + MAX(step_us, 0) : *time_us + pace->offset_us;
    pace->started = true;
    *time_us = pace->last_us;
    return *jump_us ? PACE_CLOCK_CHANGED : step_us < 0 ? PACE_LATE_ROW : PACE_STEADY;
}
