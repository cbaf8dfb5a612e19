#include "hook/sweep.h"

#include "base/clock.h"
#include "base/text.h"
#include "hook/backfill/handover.h"
#include "hook/controller.h"
#include "job/active_jobs.h"
#include "job/owner.h"

static bool is_quiet(const struct active_job *job, struct owners *owners)
{
    return !process_is_alive(&job->prolog) && !owners_is_running(owners, job->id);
}

static bool is_listed(const char *lines, uint32_t job)
{
    for (const char *line = lines; line; line = text_next_line(line))
        if (text_take_number(&line).value == job)
            return true;
    return false;
}

void sweep_active_jobs(const struct worker *worker)
{
    const char *const argv[] = {"squeue", "-h", "-a", "-w", settings_node_name(), "-o", "%A", NULL};
    AUTO_ACTIVE_JOBS struct active_jobs active_jobs = {0};
    AUTO_OWNERS struct owners owners = {0};
    AUTO_BUF struct buf listed = {0};
    AUTO_STATE struct state state;
    int64_t asked_us = clock_now_us();
    bool any_quiet = false;
    char id[16];

    active_jobs_open(&state, settings_state_dir(worker->settings), NULL);
    active_jobs_read(&state, &active_jobs);
    for (size_t i = 0; i < active_jobs.count; i++)
        any_quiet |= is_quiet(&active_jobs.jobs[i], &owners);
    if (!any_quiet || !controller_ask(worker, argv, &listed))
        return;

    /* A job that was requeued meanwhile has a new entry. */
    active_jobs_read(&state, &active_jobs);
    for (size_t i = 0; i < active_jobs.count; i++) {
        const struct active_job *job = &active_jobs.jobs[i];

        if (job->since_us < asked_us && is_quiet(job, &owners) &&
            !is_listed(buf_text(&listed), job->id)) {
            handover_note_end(worker);
            worker->job_left(worker->settings, text_format(id, sizeof(id), "%u", job->id));
            active_jobs_leave(&state, job->id);
            worker_log(worker, LOG_NOTICE, "job %u is over, but its epilog never ran", job->id);
        }
    }
}
