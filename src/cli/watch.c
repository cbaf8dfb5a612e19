#include "live/watch.h"

#include "base/clock.h"
#include "base/units.h"
#include "cli/cli.h"

enum { ONCE, INTERVAL };

#define SHORTEST_INTERVAL_US (100 * MS_US)
#define LONGEST_INTERVAL_US (3600 * SECOND_US)

/* Under systemd, stderr would put each line in the journal a second time. */
static void say(const char *text)
{
    if (!getenv("JOURNAL_STREAM"))
        cli_say("%s", text);
}

static int watch_main(struct cli_call *call)
{
    static struct watch watch;
    int64_t interval_us = 2 * SECOND_US, origin_us = clock_now_us();
    struct err err;

    if (call->operand_count > 0)
        return cli_usage_error(call, "unexpected '%s'", call->operands[0]);
    if (call->values[INTERVAL] &&
        units_parse_duration(call->values[INTERVAL], &interval_us, &err) != 0)
        return cli_usage_error(call, "--interval: %s", err.text);
    if (interval_us < SHORTEST_INTERVAL_US || interval_us > LONGEST_INTERVAL_US)
        return cli_usage_error(call, "--interval: '%s' is not between 100ms and 1h",
                               call->values[INTERVAL]);

    int status = watch_open(&watch, &call->settings, !call->values[ONCE], say, &err) == 0
                     ? EXIT_SUCCESS
                     : cli_failure(call, &err);
    if (status == EXIT_SUCCESS && call->values[ONCE] && watch_round(&watch) != 0)
        status = EXIT_FAILURE;
    while (status == EXIT_SUCCESS && !call->values[ONCE]) {
        watch_round(&watch);
        clock_poll_until(NULL, 0, clock_next_tick_us(origin_us, interval_us, clock_now_us()));
    }
    watch_close(&watch);
    return status;
}

const struct cli_command cli_watch = {
    .name = "watch",
    .operands = "",
    .summary = "as root: find jobs that are over their cap on GPU memory",
    .details =
        "Look at who is on each GPU, and log each job that is over its cap or on a GPU that it was "
        "not given. "
        "With OnOveruse=kill in the settings, end its processes there, and tell its user why.",
    .options =
        {
            [ONCE] = {"once", 0, NULL, "look once, and exit"},
            [INTERVAL] = {"interval", 0, "TIME", "look every TIME (default: 2s)"},
        },
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = watch_main,
};
