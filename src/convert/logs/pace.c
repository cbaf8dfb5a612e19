#include "convert/logs/pace.h"

/* Loggers that were started together begin within this of each other. */
#define TOGETHER_US MINUTE_US

/* A zone's change of the clock is looked for this far around a step back, since a time in the
 * repeated hour does not say on which side of the change it is. */
#define ZONE_MARGIN_US (2 * HOUR_US)

/* Return the time between rows, or 0 if that is not known yet. */
static int64_t usual_step_us(const struct pace *pace)
{
    if (pace->steps_us[1] == 0)
        return pace->steps_us[0];
    return MIN(pace->steps_us[0], pace->steps_us[1]);
}

static int64_t zone_offset_us(int64_t clock_us)
{
    return clock_us - datetime_unix_us(clock_us);
}

/* Return how far the local zone's rules moved the clock during a step, if the step bears that out.
 * It does not if the log was written in another zone. */
static int64_t zone_change_us(int64_t from_us, int64_t step_us)
{
    int64_t to_us = from_us + step_us;

    if (step_us < 0) {
        to_us = from_us + ZONE_MARGIN_US;
        from_us += step_us - ZONE_MARGIN_US;
    }

    int64_t change_us = zone_offset_us(to_us) - zone_offset_us(from_us);
    if (change_us > step_us || (step_us < 0 && step_us > change_us / 4))
        return 0;
    return change_us;
}

static bool is_pause(int64_t step_us, int64_t usual_us, struct pace_signs signs)
{
    if (step_us > PACE_SLOWEST_US)
        return true;
    if (usual_us == 0 || step_us <= 3 * usual_us)
        return false;

    /* After a header a new logger is at work, so any gap is the time between two of them. */
    if (signs.header)
        return step_us > SECOND_US;
    return step_us > PACE_PAUSE_US;
}

/* Return true if a logger begins with this step, after looks at the GPU that were far apart. */
static bool begins_fast_run(const struct pace *pace, int64_t step_us)
{
    return pace->steps_us[1] > 0 && step_us > 0 && pace_is_of_looks(usual_step_us(pace), step_us);
}

/* Return what a step back means. */
static enum pace_event judge_step_back(const struct pace *pace, int64_t step_us,
                                       struct pace_signs signs)
{
    int64_t usual_us = usual_step_us(pace);
    int64_t since_start_us = pace->last_us + step_us - pace->first_us;

    if (pace->repeats || (signs.tear && since_start_us >= 0))
        return PACE_REPEATED;
    if (-step_us <= 2 * usual_us)
        return PACE_LATE_ROW;
    if (usual_us == 0)
        return PACE_CLOCK_SET;

    bool is_at_start = llabs(since_start_us) < MIN(TOGETHER_US, -step_us / 2);
    if (signs.header || is_at_start || -step_us > PACE_SLOWEST_US)
        return PACE_NEW_RUN;
    return PACE_CLOCK_SET;
}

enum pace_event pace_follow(struct pace *pace, const struct datetime *form, int64_t logged_us,
                            struct pace_signs signs, int64_t *jump_us)
{
    enum pace_event event = PACE_STEADY;

    *jump_us = 0;
    if (!pace->started) {
        pace->first_us = logged_us + pace->wrapped_us + pace->offset_us;
        pace->last_us = pace->first_us;
        pace->started = true;
    }

    int64_t step_us = logged_us + pace->wrapped_us - pace_logged_us(pace);
    if (form->wraps_us && step_us < -form->wraps_us / 2) {
        pace->wrapped_us += form->wraps_us;
        step_us += form->wraps_us;
    }
    if (!form->has_zone && !form->wraps_us && (step_us < 0 || step_us > PACE_PAUSE_US))
        *jump_us = zone_change_us(pace_logged_us(pace), step_us);
    if (*jump_us != 0)
        event = PACE_ZONE_CHANGED;
    else if (step_us < 0 || (step_us == 0 && pace->repeats))
        event = judge_step_back(pace, step_us, signs);
    if (event == PACE_CLOCK_SET)
        *jump_us = step_us - usual_step_us(pace);
    step_us -= *jump_us;

    pace->repeats = event == PACE_REPEATED;
    if (event == PACE_STEADY && begins_fast_run(pace, step_us))
        return PACE_NEW_RUN;
    if (event == PACE_NEW_RUN || is_pause(step_us, usual_step_us(pace), signs))
        return PACE_NEW_RUN;
    pace->offset_us -= *jump_us;
    pace_advance(pace, step_us);
    return event;
}

bool pace_shows_earlier_pause(const struct pace *pace)
{
    return pace->steps_us[1] > MAX(3 * pace->steps_us[0], TOGETHER_US);
}

bool pace_may_overlap(const struct pace *pace, int64_t jump_us)
{
    int64_t off_hour_us = llabs((HOUR_US / 2 - jump_us) % HOUR_US - HOUR_US / 2);

    if (-jump_us > HOUR_US / 2 && off_hour_us <= MAX(pace->steps_us[0], SECOND_US))
        return false;
    return -jump_us <= pace->last_us - pace->first_us;
}
