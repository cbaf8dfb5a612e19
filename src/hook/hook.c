#include "hook/worker.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/fs.h"
#include "base/poll.h"
#include "base/text.h"

/* slurmd gives HealthCheckProgram a minute. */
#define PERIODIC_US (55 * SECOND_US)

/* The first byte of each line from the worker. */
enum { SAYS = 'S', MUST_DRAIN = 'F', NEED_NOT_DRAIN = 'P', DONE = 'D' };

const char *const hook_names[HOOK_KIND_COUNT] = {"prolog", "epilog", "periodic"};

static void tell_parent(const struct worker *worker, char kind, const char *text)
{
    AUTO_BUF struct buf line = {0};

    buf_append(&line, &kind, 1);
    escape_terminal(&line, text, SIZE_MAX);
    buf_puts(&line, "\n");
    if (worker->parent >= 0)
        fs_write_all(worker->parent, line.data, line.size);
}

void worker_log(const struct worker *worker, int level, const char *fmt, ...)
{
    char text[1536];
    va_list args;

    text_format(text, sizeof(text), worker->job ? "%s of job %u: " : "%s: ", worker->name,
                worker->job);
    va_start(args, fmt);
    vsnprintf(text + strlen(text), sizeof(text) - strlen(text), fmt, args);
    va_end(args);
    syslog_send(level, "%s", text);
    if (level < LOG_INFO)
        tell_parent(worker, SAYS, text);
}

void worker_log_findings(const struct worker *worker, const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        int level = finding->verdict == VERDICT_FAIL ? LOG_ERR
                    : finding->verdict == VERDICT_OK ? LOG_INFO
                                                     : LOG_WARNING;

        worker_log(worker, level, "%s %s: %s. %s", verdict_name(finding->verdict), finding->id,
                   finding->text, finding->advice);
    }
}

void worker_answer(const struct worker *worker, bool must_drain)
{
    tell_parent(worker, must_drain ? MUST_DRAIN : NEED_NOT_DRAIN, "");
}

struct task {
    struct worker worker;
    void (*work)(const struct worker *worker);
};

static void worker_main(int socket, void *arg)
{
    struct task *task = arg;
    const struct buf *warnings = &task->worker.settings->warnings;

    task->worker.parent = socket;
    for (const char *line = warnings->data; line; line = text_next_line(line))
        worker_log(&task->worker, LOG_WARNING, "%.*s", (int)strcspn(line, "\n"), line);
    task->work(&task->worker);
    tell_parent(&task->worker, DONE, "");
}

/* Returns whether the worker said that it was done. */
static bool listen_to(int socket, int64_t deadline_us, void (*say)(const char *text),
                      bool *must_drain)
{
    AUTO_BUF struct buf heard = {0};

    for (;;) {
        char block[4096];
        int ready = poll_one(socket, POLLIN, deadline_us);
        ssize_t length = read(socket, block, sizeof(block));

        if (length == 0 || (length < 0 && ready <= 0 && clock_now_us() >= deadline_us))
            return false;
        buf_append(&heard, block, (size_t)MAX(length, 0));
        for (char *end; heard.size > 0 && (end = strchr(heard.data, '\n'));) {
            *end = '\0';
            if (*heard.data == DONE)
                return true;
            if (*heard.data == SAYS)
                say(heard.data + 1);
            else
                *must_drain = *heard.data == MUST_DRAIN;
            buf_consume(&heard, (size_t)(end - heard.data) + 1);
        }
    }
}

static int64_t time_allowed_us(enum hook_kind kind, const struct settings *settings)
{
    bool hands_over = kind == HOOK_PROLOG && settings->backfill != BACKFILL_NONE;

    if (kind == HOOK_PERIODIC)
        return PERIODIC_US;
    return settings_time_us(settings, SETTING_CHECK_TIMEOUT) +
           (hands_over ? settings_time_us(settings, SETTING_BACKFILL_TIMEOUT) : 0);
}

/* Returns 0, or -1 with what kept the hook from its work. */
static int supervise(struct task *task, void (*say)(const char *text), bool *must_drain,
                     struct err *err)
{
    const struct settings *settings = task->worker.settings;
    struct child child;

    if (settings->broken)
        return err_set(err, 0,
                       "%s; until that is corrected, no GPU is checked and no backfill is stopped",
                       settings->broken_by.text);
    if (task->work != worker_periodic && task->worker.job == 0)
        return err_set(err, 0, "$SLURM_JOB_ID names no job; this is for slurmd to run");
    if (child_start(&child, "gw-hook", CHILD_SAME_GROUP | CHILD_DIES_WITH_US, worker_main, task,
                    err) != 0)
        return -1;

    bool done = listen_to(child.fd, task->worker.deadline_us, say, must_drain);
    child_kill(&child);
    if (!done)
        return err_set(err, 0, "the worker %s",
                       clock_now_us() < task->worker.deadline_us ? "crashed" : "ran out of time");
    return 0;
}

bool hook_run(enum hook_kind kind, const struct settings *settings, hook_job_left *job_left,
              void (*say)(const char *text))
{
    static void (*const works[])(const struct worker *) = {worker_prolog, worker_epilog,
                                                           worker_periodic};
    const char *job = kind == HOOK_PERIODIC ? NULL : getenv("SLURM_JOB_ID");

    if (kind == HOOK_EPILOG)
        job_left(settings, job);

    struct task task = {
        .worker = {.name = hook_names[kind],
                   .settings = settings,
                   .job_left = job_left,
                   .job = (uint32_t)text_number(job ?: "").value,
                   .deadline_us = clock_now_us() + time_allowed_us(kind, settings),
                   .parent = -1},
        .work = works[kind],
    };
    bool must_drain = false;
    struct err err;

    if (supervise(&task, say, &must_drain, &err) != 0) {
        worker_log(&task.worker, LOG_CRIT, "%s", err.text);
        say(err.text);
    }
    return must_drain;
}
