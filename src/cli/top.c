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

struct printer {
    struct page page;
    size_t line;
};

static void print_text(void *arg, size_t line, enum page_style style, const char *text)
{
    struct printer *printer = arg;

    for (; printer->line < line; printer->line++)
        page_newline(&printer->page);
    page_put(&printer->page, style, text, 0);
}

static int print_view(const struct view *view, const struct top_choice *choice)
{
    struct printer printer = {.page.colour = page_colour_allowed(STDOUT_FILENO)};
    struct winsize size = {0};

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    top_draw(view, choice, &(struct top_canvas){size.ws_col ?: PAGE_COLUMNS, print_text, &printer});
    page_newline(&printer.page);
    return cli_print_page(&printer.page);
}

/* One look; or with `streams`, a line of JSON at every interval for as long as it can be written.
 */
static int print_looks(const struct cli_call *call, const struct feed_head *plan, bool streams)
{
    static struct collector collector;
    AUTO_VIEW struct view view = {0};
    int64_t origin_us = clock_now_us();
    int status = EXIT_SUCCESS;
    struct err err;

    if (collector_open(&collector, &call->settings, plan->interval_us, COLLECT_ON_DEMAND, &err) !=
        0)
        status = cli_failure(call, &err);
    while (status == EXIT_SUCCESS && streams) {
        collector_look(&collector, &view);
        status = cli_print_json_line(top_json(&view, &plan->choice));
        clock_sleep_until(clock_next_tick_us(origin_us, plan->interval_us, clock_now_us()));
    }
    if (status == EXIT_SUCCESS) {
        cli_progress("Looking at the GPUs");

        int result = collector_look(&collector, &view);
        cli_progress(NULL);
        status = call->values[JSON] ? cli_print_json(top_json(&view, &plan->choice))
                                    : print_view(&view, &plan->choice);
        status = result != 0 ? cli_failure(call, &view.problem) : status;
    }
    collector_close(&collector);
    return status;
}

/* Returns only on failure. */
static int become_screen(const struct cli_call *call, const struct feed_head *plan, struct err *err)
{
    AUTO_CAP_STORE struct cap_store store = {STATE_NONE, NULL};
    char path[PATH_MAX], fd[16];
    struct child feed;

    if (self_find_tool(SCREEN, path, err) != 0)
        return err->code != ENOENT
                   ? -1
                   : err_set(err, 0,
                             "this gpuward was built without ncurses, so it has no live screen; "
                             "use 'watch -n 2 gpuward top --once', or install libncurses-dev or "
                             "ncurses-devel and build it again");

    /* What root may refuse is refused before the screen would hide the message. */
    if (cap_store_open(&store, settings_state_dir(&call->settings), err) != 0 ||
        feed_start(&feed, &call->settings, plan, err) != 0)
        return -1;
    fcntl(feed.fd, F_SETFD, 0);
    execv(path, (char *[]){SCREEN, text_format(fd, sizeof(fd), "%d", feed.fd), NULL});
    return err_set(err, errno, "cannot start %s", path);
}

static bool has_screen(void)
{
    const char *terminal = getenv("TERM");

    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && terminal && *terminal &&
           strcmp(terminal, "dumb") != 0;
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
        return print_looks(call, &plan, values[JSON] && values[INTERVAL] && !values[ONCE]);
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
