#include "hook/controller.h"

#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/poll.h"
#include "base/text.h"

#define CALL_US (10 * SECOND_US)
#define MARGIN_US (20 * MS_US)
#define OUR_WORDS "gpuward: job "

bool controller_ask(const struct worker *worker, const char *const *argv, struct buf *out)
{
    struct slurm_site site = settings_slurm(worker->settings);
    int64_t deadline_us = MIN(clock_now_us() + CALL_US, worker->deadline_us - MARGIN_US);
    AUTO_BUF struct buf unwanted = {0};
    struct err err = {.text = "no time is left"};

    if (clock_now_us() < deadline_us &&
        slurm_ask(&site, argv, deadline_us, out ?: &unwanted, &err) == 0)
        return true;
    worker_log(worker, LOG_ERR, "'%s %s' did not work: %s", argv[0], argv[1], err.text);
    return false;
}

static void notify(const struct worker *worker, const char *text)
{
    char job[16];

    text_format(job, sizeof(job), "%u", worker->job);
    controller_ask(worker, (const char *[]){"scontrol", "notify", job, text, NULL}, NULL);
}

/* A batch job that never started has no output file, so its Comment is the one place that its
 * user sees.  The user's own words there are kept, and ours from an earlier try are not. */
static void add_comment(const struct worker *worker, const char *news)
{
    AUTO_BUF struct buf answer = {0}, comment = {0};
    char job[32];

    text_format(job, sizeof(job), "%u", worker->job);
    if (!controller_ask(worker,
                        (const char *[]){"squeue", "-h", "-t", "all", "-j", job, "-O",
                                         "JobID:.0,BatchFlag:.2,Requeue:.2,Comment:.0", NULL},
                        &answer))
        return;

    const char *flags = buf_text(&answer) + strspn(buf_text(&answer), "0123456789");
    if (!text_after(flags, " 1 0") && !text_after(flags, " 1 1"))
        return;

    const char *own = flags + strlen(" 1 1");
    size_t length = (size_t)((strstr(own, OUR_WORDS) ?: own + strlen(own)) - own);
    while (length > 0 && strchr(" \n", own[length - 1]))
        length--;
    if (text_after(own, "(null)\n"))
        length = 0;
    buf_printf(&comment, "Comment=%.*s%s%s ", (int)length, own, length > 0 ? " " : "", news);
    if (flags[3] == '1')
        buf_printf(&comment,
                   "It goes back in the queue; if it is held there, run: scontrol release %s", job);
    else
        buf_puts(&comment, "Submit it again, and it will get another node.");
    text_format(job, sizeof(job), "JobId=%u", worker->job);
    controller_ask(worker, (const char *[]){"scontrol", "update", job, buf_text(&comment), NULL},
                   NULL);
}

void controller_apologise(const struct worker *worker, const struct finding *cause)
{
    AUTO_BUF struct buf news = {0}, notice = {0};

    buf_printf(&news, OUR_WORDS "%u could not start on %s. This is not your fault: ", worker->job,
               settings_node_name());
    escape_terminal(&news, cause->text, SIZE_MAX);
    buf_puts(&news, ". The node is now out of service, and its administrators can see why.");
    buf_printf(&notice, "%s Run the job again, and it will get another node.", buf_text(&news));
    notify(worker, buf_text(&notice));
    add_comment(worker, buf_text(&news));
}

struct announcement {
    struct worker worker;
    const char *text;
};

static void announce(int socket, void *arg)
{
    struct announcement *announcement = arg;

    announcement->worker.parent = -1;
    if (poll_one(socket, POLLIN, clock_now_us() + SECOND_US) == 0)
        notify(&announcement->worker, announcement->text);
}

struct child controller_announce_wait(const struct worker *worker, const char *text)
{
    struct child child;

    child_start(&child, "gw-announce", CHILD_DIES_WITH_US, announce,
                &(struct announcement){*worker, text}, NULL);
    return child;
}
