#include "record/role.h"

#include <string.h>

#include "base/clock.h"
#include "record/sink.h"

/* With no --interval, rows are at most this far apart. */
#define USUAL_INTERVAL_US SECOND_US

static const char *const names[ROLE_COUNT] = {"command", "launcher", "recorder", "step"};

const char *role_name(enum role role)
{
    return names[role];
}

enum role role_of(const json_t *run)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (strcmp(json_text_at(run, "role"), names[role]) == 0)
            return role;
    return ROLE_COMMAND;
}

bool role_leads(const json_t *run)
{
    return role_of(run) != ROLE_RECORDER && json_reading_at(run, "task").value == 0;
}

bool run_is_batch_step(const json_t *run)
{
    return role_of(run) == ROLE_STEP && fact_says(run, "step", "batch");
}

enum run_dating run_dating(const json_t *run)
{
    if (fact_time_us(run, "unix_us") >= 0)
        return RUN_DATED;
    if (fact_time_us(run, "clock_us") >= 0)
        return RUN_TIME_OF_DAY;
    return RUN_UNTIMED;
}

int64_t run_interval_after_gap_us(const json_t *run, int64_t since_last_row_us)
{
    /* This holds for nearly every row, so it comes before any look-up. */
    if (since_last_row_us <= 3 * USUAL_INTERVAL_US)
        return 0;

    int64_t interval_us = MAX(fact_time_us(run, "interval_us"), USUAL_INTERVAL_US);
    if (since_last_row_us <= 3 * interval_us || run_is_imported(run))
        return 0;
    return interval_us;
}
