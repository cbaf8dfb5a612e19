/* The prolog and the epilog. */
#include "hook/worker.h"

#include <signal.h>

#include "base/clock.h"
#include "base/units.h"
#include "health/health_check.h"
#include "hook/backfill/handover.h"
#include "hook/controller.h"
#include "hook/drain.h"

#define WAIT_NOTICE                                                                                \
    "gpuward: waiting for backfill work to leave the node. Your job starts when it has gone."

/* slurmd sets these itself, and passes on none of the user's. */
static struct health_check_request request_of(const struct worker *worker,
                                              enum health_check_purpose purpose)
{
    int64_t timeout_us = settings_time_us(worker->settings, SETTING_CHECK_TIMEOUT);
    const char *indexes = getenv("SLURM_JOB_GPUS");

    return (struct health_check_request){
        .settings = worker->settings,
        .purpose = purpose,
        .scope = {.of_job = true,
                  .indexes = indexes && *indexes ? indexes : NULL,
                  .visible = getenv("CUDA_VISIBLE_DEVICES") ?: getenv("ROCR_VISIBLE_DEVICES")},
        .job = worker->job,
        .timeout_us = timeout_us - MIN(timeout_us / 4, SECOND_US), /* the rest is to drain in */
    };
}

/* Backfill has had its grace time.  Returns whether any was killed. */
static bool kill_strangers(const struct worker *worker, const struct health_check *check)
{
    const struct settings *settings = worker->settings;
    bool any = false;

    for (size_t i = 0; i < check->stranger_count; i++) {
        const struct tenant *stranger = &check->strangers[i];
        char cgroups[PROCESS_CGROUPS_SIZE];

        if (!settings->kill_strangers &&
            !(stranger->tenancy == TENANT_BACKFILL && settings->backfill != BACKFILL_NONE))
            continue;
        if (settings->report_only) {
            worker_log(worker, LOG_WARNING, "OnFailure=report, so %s is NOT killed",
                       stranger->name);
        } else if (process_signal(&stranger->process,
                                  process_cgroups(stranger->process.pid, cgroups), SIGKILL)) {
            worker_log(worker, LOG_WARNING, "%s was on the job's GPU, and is killed",
                       stranger->name);
            any = true;
        }
    }
    return any;
}

/* NULL if the job has no GPUs, or they cannot be checked. */
static struct health_check *examine(const struct worker *worker,
                                    const struct health_check_request *request)
{
    struct err err;
    struct health_check *check = request->scope.indexes ? health_check_new(request, &err) : NULL;

    if (!check) {
        if (request->scope.indexes)
            worker_log(worker, LOG_CRIT, "no GPU is checked: %s", err.text);
        return NULL;
    }
    health_check_run(check, NULL);
    if (findings_verdict(&check->findings, NULL) == VERDICT_FAIL && kill_strangers(worker, check)) {
        check->patience_us += request->timeout_us * 3 / 8;
        health_check_run(check, NULL);
    }
    return check;
}

/* Returns whether the hook fails. */
static bool act_on(const struct worker *worker, const struct findings *findings)
{
    const struct finding *cause = findings_cause(findings);
    bool fails = cause && cause->verdict == VERDICT_FAIL;

    worker_log_findings(worker, findings);
    return cause && drain_for(worker, cause, fails) && fails;
}

static bool refuses_job(const struct worker *worker, const struct findings *findings)
{
    if (!act_on(worker, findings))
        return false;
    controller_explain_refusal(worker, findings_cause(findings));
    return true;
}

/* Evicted work may still be letting go of a GPU, even if another prolog evicted it. */
static bool hand_over(const struct worker *worker, struct health_check_request *request)
{
    int64_t timeout_us = settings_time_us(worker->settings, SETTING_BACKFILL_TIMEOUT);
    int64_t deadline_us = clock_now_us() + timeout_us;
    struct findings findings = {.overrides = worker->settings->verdicts};

    request->changed_us = handover_close(worker, deadline_us, &findings);
    if (request->changed_us != 0 && clock_now_us() < request->changed_us + timeout_us)
        request->release_until_us = MIN(request->changed_us + timeout_us, deadline_us);

    bool refused = refuses_job(worker, &findings);
    findings_clear(&findings);
    return !refused;
}

void worker_prolog(const struct worker *worker)
{
    struct health_check_request request = request_of(worker, CHECK_BY_PROLOG);
    struct child announcer = CHILD_NONE;
    AUTO_STATE struct state active_jobs;
    struct err err;

    if (active_jobs_open(&active_jobs, settings_state_dir(worker->settings), &err) != 0 ||
        active_jobs_enter(&active_jobs, worker->job, request.scope.indexes ? NULL : "", &err) != 0)
        worker_log(worker, LOG_CRIT, "%s; correct StateDir=", err.text);
    if (worker->settings->backfill != BACKFILL_NONE) {
        announcer = controller_announce_wait(worker, WAIT_NOTICE);
        if (!hand_over(worker, &request))
            return;
        if (request.release_until_us == 0)
            child_kill(&announcer);
    }

    AUTO_HEALTH_CHECK struct health_check *check = examine(worker, &request);
    child_kill(&announcer);
    if (!check || refuses_job(worker, &check->findings))
        return;
    health_check_admit(check, &active_jobs, NULL);
    worker_log(worker, LOG_INFO, "the job may start; the verdict on its %zu GPU%s is %s",
               check->gpu_count, units_plural(check->gpu_count),
               verdict_name(findings_verdict(&check->findings, NULL)));
}

void worker_epilog(const struct worker *worker)
{
    struct health_check_request request = request_of(worker, CHECK_BY_EPILOG);
    AUTO_STATE struct state active_jobs;

    /* The job leaves the list of active jobs last, so that backfill does not come in while we look.
     */
    AUTO_HEALTH_CHECK struct health_check *check = examine(worker, &request);
    handover_note_end(worker);
    active_jobs_open(&active_jobs, settings_state_dir(worker->settings), NULL);
    active_jobs_leave(&active_jobs, worker->job);
    handover_reopen_later(worker);
    if (check)
        act_on(worker, &check->findings);
}
