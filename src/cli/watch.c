#include "live/watch/watch.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/poll.h"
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

int cli_parse_look_interval(const struct cli_call *call, const char *text, int64_t *us)
{
    struct err err;

    *us = 2 * SECOND_US;
    if (text && units_parse_duration(text, us, &err) != 0)
        return cli_usage_error(call, "--interval: %s", err.text);
    if (*us < SHORTEST_INTERVAL_US || *us > LONGEST_INTERVAL_US)
        return cli_usage_error(call, "--interval: '%s' is not between 100ms and 1h", text);
    return 0;
}

/* Until a signal asks it to stop.  That is then left pending, and blocked as `stops` says. */
static void keep_watching(struct watch *watch, sigset_t *stops)
{
    int64_t origin_us = clock_now_us();
    struct sigaction action;

    for (const int *number = (const int[]){SIGTERM, SIGINT, SIGHUP, 0}; *number; number++)
        if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(stops, *number);
    sigprocmask(SIG_BLOCK, stops, NULL);

    AUTO_CLOSE int fd = signalfd(-1, stops, SFD_CLOEXEC);
    if (fd < 0)
        sigprocmask(SIG_UNBLOCK, stops, NULL);
    do
        watch_round(watch);
    while (poll_one(fd, POLLIN,
                    clock_next_tick_us(origin_us, watch->interval_us, clock_now_us())) <= 0);
    watch_retract(watch);
}

static int watch_main(struct cli_call *call)
{
    static struct watch watch;
    int status = EXIT_SUCCESS;
    int64_t interval_us;
    struct err err;
    sigset_t stops;

    if (call->operand_count > 0)
        return cli_usage_error(call, "unexpected '%s'", call->operands[0]);
    if (cli_parse_look_interval(call, call->values[INTERVAL], &interval_us) != 0)
        return EXIT_USAGE;
    sigemptyset(&stops);
    if (watch_open(&watch, &call->settings, interval_us, !call->values[ONCE], say, &err) != 0)
        status = cli_failure(call, &err);
    else if (!call->values[ONCE])
        keep_watching(&watch, &stops);
    else if (watch_round(&watch) != 0)
        status = EXIT_FAILURE;
    watch_close(&watch);
    sigprocmask(SIG_UNBLOCK, &stops, NULL);
    return status;
}

const struct cli_command cli_watch = {
    .name = "watch",
    .operands = "",
    .summary = "as root: find jobs over their cap on GPU memory; write metrics",
    .details =
        "Look at who is on each GPU, and log each job that is over its cap or on a GPU that it was "
        "not given. "
        "With OnOveruse=kill in the settings, end its processes there, and tell its user why. "
        "With MetricsDir, DcgmJobMapDir or JobstatsDir, keep what it sees in files for "
        "node_exporter, dcgm-exporter or jobstats.",
    .options =
        {
            [ONCE] = {"once", 0, NULL, "look once, and exit"},
            [INTERVAL] = {"interval", 0, "TIME", "look every TIME (default: 2s)"},
        },
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = watch_main,
};
