/* Closing backfill, and seeing its work off the node. */
#include "hook/backfill/handover.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/poll.h"
#include "base/units.h"
#include "hook/backfill/parts.h"
#include "job/backfill.h"

struct eviction {
    const struct worker *worker;
    struct backfill_rule rule;
    struct process_list work; /* that is still here */
    struct process daemon;
    bool had_work;
    int64_t kill_at_us, deadline_us;
};

const struct backfill_system *handover_system(const struct settings *settings)
{
    return settings->backfill == BACKFILL_HTCONDOR ? &backfill_htcondor : &backfill_commands;
}

static void look(struct eviction *eviction)
{
    AUTO_PROCESS_LIST struct process_list all = {0};

    process_list_read(&all);
    backfill_track(&eviction->rule, &all, &eviction->work);
    eviction->had_work |= eviction->work.count > 0;
    if (eviction->rule.htcondor)
        eviction->daemon = htcondor_find_startd(&all);
}

static bool any_alive(const struct process_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (process_is_alive(&list->processes[i]))
            return true;
    return false;
}

static void kill_work(const struct eviction *eviction, bool first_time)
{
    bool report_only = eviction->worker->settings->report_only;

    for (size_t i = 0; i < eviction->work.count; i++) {
        const struct process *process = &eviction->work.processes[i];
        char cgroups[PROCESS_CGROUPS_SIZE], key[OWNER_KEY_SIZE];

        if (!owner_parse_cgroups(process_cgroups(process->pid, cgroups), key) &&
            process_signal(process, cgroups, report_only ? 0 : SIGKILL) && first_time)
            worker_log(eviction->worker, LOG_WARNING,
                       "%s backfill process %d (%s), which did not go",
                       report_only ? "OnFailure=report, so NOT killing" : "killed", process->pid,
                       process->name);
    }
}

/* It keeps the lock, so that even if we are killed, no reopening overtakes it. */
static void stop_main(int socket, void *arg)
{
    struct backfill_call call = *(const struct backfill_call *)arg;
    AUTO_STATE struct state state;
    struct err err = {0};

    state_open(&state, settings_state_dir(call.settings), "backfill", NULL);
    call.state = &state;
    if (handover_system(call.settings)->stop(&call, &err) == 0)
        err = (struct err){0};
    fs_write_all(socket, &err, sizeof(err));
}

/* Returns whether the stopper has ended, and then has its answer. */
static bool hear_stopper(struct child *stopper, int64_t until_us, struct err *answer)
{
    struct err heard;

    poll_one(stopper->fd, POLLIN, until_us);
    if (stopper->fd < 0)
        return true;

    ssize_t length = read(stopper->fd, &heard, sizeof(heard));
    if (length < 0)
        return false;
    if (length == sizeof(heard))
        *answer = heard;
    fs_close(&stopper->fd);
    return true;
}

/* Returns 0 if backfill said that it has stopped.  The work is killed on time either way. */
static int evict(struct eviction *eviction, const struct backfill_state *state, struct err *err)
{
    struct backfill_call call = {
        .settings = eviction->worker->settings,
        .daemon = eviction->daemon,
        .has_work = eviction->work.count > 0,
        .deadline_us = eviction->rule.htcondor
                           ? MAX(eviction->kill_at_us, (clock_now_us() + eviction->deadline_us) / 2)
                           : eviction->deadline_us - 50 * MS_US,
    };
    struct child stopper;
    bool killed = false;

    err_format(err, ETIMEDOUT, "no answer came");
    child_start_with(&stopper, "gw-backfill", 0, state->lock, stop_main, &call, err);
    for (int64_t began_us = clock_now_us(), now_us = began_us; now_us < eviction->deadline_us;
         now_us = clock_now_us()) {
        int64_t pause_us = MIN(MS_US + (now_us - began_us) / 16, 50 * MS_US);
        bool stopped = hear_stopper(&stopper, MIN(now_us + pause_us, eviction->deadline_us), err);
        bool overdue = clock_now_us() >= eviction->kill_at_us;

        /* Reading all of /proc is dear, so it waits until those that we know of are gone. */
        if (overdue || (stopped && !any_alive(&eviction->work)))
            look(eviction);
        if (stopped && eviction->work.count == 0)
            break;
        if (overdue)
            kill_work(eviction, !killed);
        killed |= overdue && eviction->work.count > 0;
    }
    fs_close(&stopper.fd);
    child_reap(&stopper);
    return *err->text ? -1 : 0;
}

static bool is_closed(const struct backfill_state *state, const struct eviction *eviction)
{
    /* A startd that did not answer has been told to read our file, which will do for a job. */
    return (state->position == BACKFILL_CLOSED ||
            (state->position == BACKFILL_CLOSED_UNASKED && eviction->worker->job != 0)) &&
           eviction->work.count == 0 && state->daemon.pid == eviction->daemon.pid &&
           state->daemon.start_ticks == eviction->daemon.start_ticks;
}

static void close_backfill(struct backfill_state *state, struct eviction *eviction,
                           struct findings *findings)
{
    int64_t began_us = clock_now_us();
    struct err err;

    state->position = BACKFILL_UNKNOWN;
    state->daemon = eviction->daemon;
    backfill_state_save(state);

    bool answered = evict(eviction, state, &err) == 0;
    if (!answered)
        findings_add(findings, "backfill.stop_failed", NULL, "backfill may not have stopped: %s",
                     err.text);
    if (eviction->had_work)
        state->evicted_us = clock_now_us();
    state->position = answered                  ? BACKFILL_CLOSED
                      : eviction->rule.htcondor ? BACKFILL_CLOSED_UNASKED
                                                : BACKFILL_UNKNOWN;
    if (eviction->work.count == 0)
        worker_log(eviction->worker, LOG_INFO, "closed backfill%s in %s",
                   eviction->had_work ? " and evicted its work" : "",
                   units_duration(clock_seconds(clock_now_us() - began_us)).text);
}

int64_t handover_close(const struct worker *worker, int64_t deadline_us, struct findings *findings)
{
    const struct settings *settings = worker->settings;
    struct eviction eviction = {
        .worker = worker,
        .rule = {settings->backfill == BACKFILL_HTCONDOR, settings->backfill_users},
        .deadline_us = deadline_us,
    };
    AUTO_BACKFILL_STATE struct backfill_state state;
    struct err err;

    /* Whoever has the lock came before us, so has an earlier deadline. */
    backfill_state_take(&state, worker, deadline_us);
    eviction.kill_at_us = clock_now_us() + MIN(settings_time_us(settings, SETTING_BACKFILL_GRACE),
                                               (deadline_us - clock_now_us()) * 3 / 4);
    if (eviction.rule.htcondor && state.lock >= 0 &&
        htcondor_set_closed(&state.state, true, &err) != 0)
        worker_log(worker, LOG_ERR, "%s; a startd that restarts will take jobs", err.text);
    look(&eviction);
    if (is_closed(&state, &eviction))
        return state.evicted_us;
    close_backfill(&state, &eviction, findings);
    if (eviction.work.count > 0)
        look(&eviction);
    state.stuck = eviction.work.count > 0 ? eviction.work.processes[0] : (struct process){0};
    if (state.stuck.pid != 0)
        findings_add(findings, "backfill.stuck", NULL, "backfill process %d (%s) would not end",
                     state.stuck.pid, state.stuck.name);
    backfill_state_save(&state);
    process_list_free(&eviction.work);
    return state.evicted_us;
}
