/* This is `gpuward top`, which prints a view of the node or hands over to the live screen. */
#include "live/top/top.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/self.h"
#include "base/text.h"
#include "base/user.h"
#include "cli/cli.h"
#include "live/collect/collector.h"
#include "live/collect/feed.h"

#define SCREEN "gpuward-top"

enum { ONCE, JSON, INTERVAL, USER, IDLE, PROCESSES };

struct view_printer {
    struct page page;
    size_t line;
};

/* Put a piece of the view's text on its line of the page. */
static void print_text(void *arg, size_t line, enum page_style style, const char *text)
{
    struct view_printer *printer = arg;

    while (printer->line < line) {
        page_newline(&printer->page);
        printer->line++;
    }
    page_put(&printer->page, style, text, 0);
}

/* Print the view as text that fits the terminal, and return the exit status. */
static int print_view(const struct view *view, const struct top_choice *choice)
{
    struct view_printer printer = {.page.colour = page_colour_allowed(STDOUT_FILENO)};
    struct top_canvas canvas = {.columns = PAGE_COLUMNS, .put = print_text, .arg = &printer};
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        canvas.columns = size.ws_col;
    top_draw(view, choice, &canvas);
    page_newline(&printer.page);
    return cli_print_page(&printer.page);
}

/* Look once, print what was seen, and return the exit status. */
static int print_one_look(const struct cli_call *call, struct collector *collector,
                          const struct top_choice *choice)
{
    AUTO_VIEW struct view view = {0};
    int status;

    cli_progress("Looking at the GPUs");

    int result = collector_look(collector, &view);
    cli_progress(NULL);
    if (memory_ran_out())
        return cli_failure(call, &view.problem);
    if (call->values[JSON])
        status = cli_print_json(top_json(&view, choice));
    else
        status = print_view(&view, choice);
    if (result != 0)
        return cli_failure(call, &view.problem);
    return status;
}

/* Print a line of JSON at every interval, until one cannot be written.  Return the exit status.  A
 * look that runs out of memory gives a line which says only that. */
static int stream_looks(struct collector *collector, const struct feed_head *plan)
{
    AUTO_VIEW struct view view = {0};
    int64_t origin_us = clock_now_us();

    for (;;) {
        memory_start_afresh();
        collector_look(collector, &view);
        memory_start_afresh(); /* a view is whole, even one that was abandoned */

        int status = cli_print_json_line(top_json(&view, &plan->choice));
        if (status != EXIT_SUCCESS)
            return status;
        clock_sleep_until(clock_next_tick_us(origin_us, plan->interval_us, clock_now_us()));
    }
}

/* Print what the options ask for without the live screen, and return the exit status. */
static int print_looks(const struct cli_call *call, const struct feed_head *plan)
{
    static struct collector collector;
    const char *const *values = call->values;
    struct err err;
    int status;

    if (collector_open(&collector, &call->settings, plan->interval_us, COLLECT_ON_DEMAND, &err) !=
        0)
        status = cli_failure(call, &err);
    else if (values[JSON] && values[INTERVAL] && !values[ONCE])
        status = stream_looks(&collector, plan);
    else
        status = print_one_look(call, &collector, &plan->choice);
    collector_close(&collector);
    return status;
}

/* Start the feed, and exec the live screen's program.  This returns only on failure, with -1. */
static int become_screen(const struct cli_call *call, const struct feed_head *plan, struct err *err)
{
    AUTO_CAP_STORE struct cap_store store = {.state = STATE_NONE};
    char path[PATH_MAX], fd[16];
    struct child feed;

    if (self_find_tool(SCREEN, path, err) != 0) {
        if (err->code != ENOENT)
            return -1;
        return err_set(err, 0,
                       "this gpuward was built without ncurses, so it has no live screen; "
                       "use 'watch -n 2 gpuward top --once', or install libncurses-dev or "
                       "ncurses-devel and build it again");
    }

    /* What root may refuse is refused before the screen would hide the message. */
    if (cap_store_open(&store, settings_state_dir(&call->settings), err) != 0 ||
        feed_start(&feed, &call->settings, plan, err) != 0)
        return -1;
    fcntl(feed.fd, F_SETFD, 0);
    text_format(fd, sizeof(fd), "%d", feed.fd);
    execv(path, (char *[]){SCREEN, fd, NULL});
    return err_set(err, errno, "cannot start %s", path);
}

/* Return true if we run on a terminal that can show the live screen. */
static bool has_screen(void)
{
    const char *terminal = text_or(getenv("TERM"), "");

    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return false;
    return *terminal && strcmp(terminal, "dumb") != 0;
}

static int top_main(struct cli_call *call)
{
    const char *const *values = call->values;
    struct feed_head plan = {
        .choice = {.only_idle = values[IDLE] != NULL, .processes = values[PROCESSES] != NULL}};
    struct err err;

    if (call->operand_count > 0)
        return cli_usage_error(call, "unexpected '%s'; top shows the node that it runs on",
                               call->operands[0]);
    if (cli_parse_look_interval(call, values[INTERVAL], &plan.interval_us) != 0)
        return EXIT_USAGE;
    if (values[USER]) {
        uint32_t uid;
        enum user_answer answer = user_find(values[USER], &uid);

        if (answer == USER_NO_ANSWER)
            return cli_usage_error(
                call, "--user: the directory of users does not answer; give the uid of '%s'",
                values[USER]);
        if (answer == USER_UNKNOWN)
            return cli_usage_error(call, "--user: there is no user called '%s'", values[USER]);
        plan.choice.uid = reading_of(uid);
    }
    if (values[ONCE] || values[JSON] || !has_screen())
        return print_looks(call, &plan);
    become_screen(call, &plan, &err);
    return cli_failure(call, &err);
}

const struct cli_command cli_top = {
    .name = "top",
    .operands = "",
    .summary = "show each GPU, the jobs on it, and who leaves it idle",
    .details = "Show this node's GPUs as they change: use, power, health and recent history, and "
               "each job's user and its memory against its cap. It shows what this user may see. "
               "Without a terminal it looks once. On the screen, q quits, p shows processes, i "
               "shows only idle jobs, and the arrows scroll.",
    .options =
        {
            [ONCE] = {"once", 0, NULL, "look once, print that, and exit"},
            [JSON] = {"json", 0, NULL, "the same as JSON; with --interval, a line for each look"},
            [INTERVAL] = {"interval", 0, "TIME", "look every TIME (default: 2s)"},
            [USER] = {"user", 'u', "USER", "only what belongs to this user"},
            [IDLE] = {"idle", 'i', NULL, "only jobs that hold a GPU without using it"},
            [PROCESSES] = {"processes", 'p', NULL, "add a line for each process"},
        },
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = top_main,
};
