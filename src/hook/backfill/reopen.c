/* This file reopens backfill once the node has been idle for the settling time. */
#include "hook/backfill/handover.h"

#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fs.h"
#include "hook/backfill/parts.h"
#include "job/active_jobs.h"
#include "job/owner.h"

/* A job's slurmstepd can outlive its epilog for a moment. */
#define LINGER_US (10 * SECOND_US)

void handover_note_end(const struct worker *worker)
{
    AUTO_STATE struct state state;

    if (worker->settings->backfill == BACKFILL_NONE)
        return;
    state_open(&state, settings_state_dir(worker->settings), "backfill", NULL);

    AUTO_CLOSE int lock = state_lock(&state, "ended.lock", clock_now_us() + 200 * MS_US);
    if (lock < 0)
        return;

    json_t *object =
        json_object_of((struct json_member[]){{"at_us", json_integer(clock_now_us())}, {0}});
    state_write(&state, "ended", object, NULL);
}

/* Return when the settling time after the last job ends, or 0 if no job has ended. */
static int64_t settled_us(const struct worker *worker, const struct state *state)
{
    AUTO_JSON json_t *saved = state_read(state, "ended");
    struct reading ended_us = json_reading_at(saved, "at_us");

    if (!ended_us.known)
        return 0;
    return (int64_t)ended_us.value + settings_time_us(worker->settings, SETTING_BACKFILL_SETTLE);
}

static bool no_job_is_active(const struct worker *worker)
{
    AUTO_ACTIVE_JOBS struct active_jobs active_jobs = {0};
    AUTO_STATE struct state state;

    active_jobs_open(&state, settings_state_dir(worker->settings), NULL);
    active_jobs_read(&state, &active_jobs);
    return active_jobs.count == 0;
}

/* Return true if a step of any job runs here.  A job that started before the hooks were installed
 * is not in the list of active jobs. */
static bool any_step_runs(void)
{
    AUTO_OWNERS struct owners owners = {0};

    return owners_know(&owners)->count > 0;
}

/* Start backfill, note that in `state`, and log how it went.  A prolog may be waiting for the lock,
 * so this takes at most half of a prolog's time. */
static void open_backfill(const struct worker *worker, struct backfill_state *state)
{
    const struct settings *settings = worker->settings;
    AUTO_PROCESS_LIST struct process_list all = {0};
    struct backfill_call call = {
        .settings = settings,
        .state = &state->state,
        .deadline_us = clock_now_us() + settings_time_us(settings, SETTING_BACKFILL_TIMEOUT) / 2,
    };
    struct err err;

    state->position = BACKFILL_UNKNOWN;
    backfill_state_save(state);
    htcondor_set_closed(&state->state, false, NULL);
    if (settings->backfill == BACKFILL_HTCONDOR) {
        process_list_read(&all);
        call.daemon = htcondor_find_startd(&all);
    }
    if (backfill_system_of(settings)->start(&call, &err) != 0) {
        worker_log(worker, LOG_ERR, "cannot reopen backfill, and 'periodic' will try again: %s",
                   err.text);
        return;
    }
    state->position = BACKFILL_OPEN;
    backfill_state_save(state);
    worker_log(worker, LOG_INFO, "reopened backfill");
}

/* Reopen backfill if the node has settled.  Return when to try again, or 0 if there is no need: a
 * job that is in the way will have an epilog of its own. */
static int64_t try_to_reopen(const struct worker *worker, const struct state *state)
{
    int64_t now_us = clock_now_us();

    if (now_us >= settled_us(worker, state))
        sweep_active_jobs(worker);
    if (now_us < settled_us(worker, state))
        return settled_us(worker, state);

    AUTO_BACKFILL_STATE struct backfill_state backfill;
    backfill_state_take(&backfill, worker,
                        now_us + 2 * settings_time_us(worker->settings, SETTING_BACKFILL_TIMEOUT));
    if (backfill.lock < 0 || backfill.position == BACKFILL_OPEN || !no_job_is_active(worker))
        return 0;

    int64_t due_us = settled_us(worker, state);
    if (clock_now_us() < due_us)
        return due_us;
    if (!any_step_runs())
        open_backfill(worker, &backfill);
    else if (now_us < due_us + LINGER_US)
        return now_us + 200 * MS_US;
    return 0;
}

/* Try to reopen backfill until that is done or needless.  This runs in a child that outlives the
 * hook.  Only the timer that gets the lock sleeps, and the others leave.  It tries again after it
 * has let go of the lock, so that no epilog is missed. */
static void timer_main(int socket, void *arg)
{
    const struct worker *hook = arg;
    const struct worker worker = {
        .name = "backfill",
        .settings = hook->settings,
        .job_left = hook->job_left,
        .deadline_us = NEVER_US,
        .parent = -1,
    };
    AUTO_STATE struct state state;
    int64_t due_us;

    close(socket);
    setpgid(0, 0);
    state_open(&state, settings_state_dir(worker.settings), "backfill", NULL);
    if (!state.writable)
        return;
    while ((due_us = try_to_reopen(&worker, &state)) != 0) {
        AUTO_CLOSE int lock = state_lock(&state, "timer.lock", 0);

        if (lock < 0)
            return;
        clock_sleep_until(due_us);
    }
}

void handover_reopen_later(const struct worker *worker)
{
    struct child timer;
    struct err err;

    if (worker->settings->backfill == BACKFILL_NONE)
        return;
    if (child_start(&timer, "gw-timer", 0, timer_main, (void *)worker, &err) != 0)
        worker_log(worker, LOG_ERR, "%s; 'periodic' will reopen backfill", err.text);
    fs_close(&timer.fd);
}

/* Add a finding if a process that would not end at the last closing is still here. */
static void report_stuck(const struct worker *worker, int64_t deadline_us,
                         struct findings *findings)
{
    AUTO_BACKFILL_STATE struct backfill_state state;

    backfill_state_take(&state, worker, deadline_us);
    if (process_is_alive(&state.stuck) && process_read(state.stuck.pid, &state.stuck))
        findings_add(findings, "backfill.stuck", NULL, "backfill process %d (%s) would not end",
                     state.stuck.pid, state.stuck.name);
}

void handover_mend(const struct worker *worker, int64_t deadline_us, struct findings *findings)
{
    if (worker->settings->backfill == BACKFILL_NONE)
        return;
    if (!no_job_is_active(worker) || any_step_runs())
        handover_close(worker, deadline_us, findings);
    else
        report_stuck(worker, deadline_us, findings);
    handover_reopen_later(worker);
}
