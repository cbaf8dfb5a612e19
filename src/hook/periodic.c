/* Slurm's HealthCheckProgram. */
#include "hook/worker.h"

#include "base/clock.h"
#include "health/health_check.h"
#include "hook/backfill/handover.h"
#include "hook/drain.h"
#include "hook/sweep.h"

/* No job waits, and the node may be busy, so the driver gets longer than in a prolog.  The limits
 * leave time for the controller within slurmd's minute. */
enum { PATIENT_TIMES = 3 };
#define LONGEST_CHECK_US (25 * SECOND_US)
#define LONGEST_HANDOVER_US (10 * SECOND_US)

static bool is_in_doubt(const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].verdict == VERDICT_UNKNOWN ||
            findings->items[i].traits & FINDING_IN_DOUBT)
            return true;
    return false;
}

void worker_periodic(const struct worker *worker)
{
    const struct settings *settings = worker->settings;
    struct exam_request request = {
        .settings = settings,
        .purpose = EXAM_PERIODIC,
        .scope.only_if_offered = true,
        .timeout_us = MIN(PATIENT_TIMES * settings_time_us(settings, SETTING_CHECK_TIMEOUT),
                          LONGEST_CHECK_US),
    };
    struct err err;

    sweep_roster(worker);

    AUTO_EXAM struct exam *exam = exam_new(&request, &err);
    if (!exam) {
        worker_log(worker, LOG_CRIT, "no GPU is checked: %s", err.text);
        return;
    }
    exam_run(exam, NULL);
    handover_mend(worker,
                  clock_now_us() + MIN(settings_time_us(settings, SETTING_BACKFILL_TIMEOUT),
                                       LONGEST_HANDOVER_US),
                  &exam->findings);
    worker_log_findings(worker, &exam->findings);
    if (findings_cause(&exam->findings))
        drain_for(worker, findings_cause(&exam->findings), false);
    else if (is_in_doubt(&exam->findings))
        drain_doubt(worker);
    else
        drain_lift(worker, exam_tried_cuda(exam));
}
