/* One GPU in a check: what its probe does, and gathering the evidence from that. */
#include "health/health_check.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

static struct neighbours neighbours_of(const struct exam_request *request)
{
    struct neighbours neighbours = {
        .settings = request->settings,
        .job = request->job,
        .ended_job = request->purpose == EXAM_EPILOG ? request->job : 0,
    };

    neighbours_read(&neighbours);
    return neighbours;
}

static bool is_chosen(const struct patient *patient, const struct gpu_unit *unit)
{
    return !*patient->slices || (*unit->slice && strstr(patient->slices, unit->slice));
}

/* Slurm keeps others off a job's own GPUs, but for those who share them, and they had a prolog. */
static bool may_be_held(const struct patient *patient, struct neighbours *neighbours)
{
    const struct scope *scope = &patient->exam->request.scope;

    return (!scope->of_job || scope->devices) && neighbours_any_unknown(neighbours);
}

static enum cuda_trial consider(const struct patient *patient, struct neighbours *neighbours,
                                const struct gpu_health *health, size_t unit)
{
    if (neighbours_holder(neighbours, patient->board.pci, health->units[unit].slice))
        return CUDA_HELD;
    for (size_t i = 0; i < health->tenant_count; i++)
        if (health->tenants[i].unit == unit &&
            (health->compute_exclusive ||
             tenant_identify(neighbours, patient->board.pci, health, i, false).tenancy !=
                 TENANT_DAEMON))
            return CUDA_IN_USE;
    if (health->units[unit].users_unknown && health->compute_exclusive)
        return CUDA_IN_USE;
    if (judge_is_unfit_for_cuda(health, unit))
        return CUDA_UNFIT;
    return may_be_held(patient, neighbours) ? CUDA_MAY_BE_HELD : CUDA_TRIED;
}

/* The roster is read under the probe's lock, which exam_admit() relies on.  CUDA shows a process
 * only one MIG slice, so the first that is free stands for the others. */
static void decide_trial(const struct patient *patient, struct visit *visit)
{
    const struct exam_request *request = &patient->exam->request;
    AUTO_NEIGHBOURS struct neighbours neighbours = neighbours_of(request);
    enum verdict verdict = VERDICT_FAIL;

    verdict_override(request->settings->verdicts, "cuda.failed", &verdict);
    visit->trial = patient->board.maker != GPU_BY_NVIDIA ? CUDA_NOT_APPLICABLE
                   : verdict == VERDICT_OFF              ? CUDA_SWITCHED_OFF
                                                         : CUDA_UNFIT;
    if (visit->trial != CUDA_UNFIT)
        return;
    for (size_t i = 0; i < visit->health.unit_count && visit->trial != CUDA_TRIED; i++) {
        visit->tried_unit = i;
        if (is_chosen(patient, &visit->health.units[i]))
            visit->trial = consider(patient, &neighbours, &visit->health, i);
    }
}

static void make_visit(void *record, void *arg)
{
    const struct patient *patient = arg;
    const struct settings *settings = patient->exam->request.settings;
    AUTO_CLOSE int root = fs_open_root(settings->sys_root, NULL);
    AUTO_CLOSE int proc = fs_open_root("/proc", NULL);
    struct gpu_options options = {root, proc, settings->driver_dir};
    struct visit *visit = record;

    gpu_health_read(&options, &patient->board, &visit->health);
    visit->head.lenient = visit->health.persistence_off;
    visit->health.trail.step[0] = '\0';
    decide_trial(patient, visit);
    if (visit->trial == CUDA_TRIED)
        gpu_health_exercise(&options, visit->tried_unit, &visit->health);
}

static bool is_still_held(const struct patient *patient)
{
    AUTO_NEIGHBOURS struct neighbours neighbours = neighbours_of(&patient->exam->request);

    return neighbours_holder(&neighbours, patient->board.pci, "") != 0;
}

/* A job is owed the CUDA test, if it can be had now. */
static bool visit_serves(const void *record, void *arg)
{
    const struct visit *visit = record;
    const struct patient *patient = arg;

    if ((visit->trial == CUDA_HELD || visit->trial == CUDA_IN_USE) &&
        visit->head.finished_us < patient->exam->began_us && !is_still_held(patient))
        return false;
    if (visit->trial == CUDA_MAY_BE_HELD)
        return !patient->exam->request.scope.of_job;
    return !visit->health.mig_on || !*patient->slices ||
           (visit->trial == CUDA_TRIED &&
            is_chosen(patient, &visit->health.units[visit->tried_unit]));
}

void patient_open(struct patient *patient, struct exam *exam, const struct gpu_board *board)
{
    patient->exam = exam;
    patient->probe = (struct probe){
        .record = &patient->visit.head,
        .size = sizeof(patient->visit),
        .work = make_visit,
        .serves = visit_serves,
        .arg = patient,
        .started_after_us = exam->survey_probe.started_after_us,
        .finished_after_us = exam->survey_probe.finished_after_us,
    };
    probe_open(&patient->probe, &exam->state, board->pci);
}

/* A recorded tree may say how long its node had been up. */
static int64_t read_uptime_us(int root)
{
    char text[64];
    const char *at = text;

    fs_read(root, "proc/uptime", NULL, text, sizeof(text), NULL);

    struct reading seconds = text_take_number(&at);
    return seconds.known ? (int64_t)MIN(seconds.value, UINT32_MAX) * SECOND_US
                         : clock_read_us(CLOCK_BOOTTIME);
}

/* Where work runs by right, its processes may end between the probe's look and ours.  And a user
 * may be unable to see others' processes at all. */
static void find_units(const struct patient *patient, struct neighbours *neighbours,
                       struct evidence *evidence)
{
    const struct exam_request *request = &patient->exam->request;
    const struct gpu_health *health = evidence->health;
    bool busy =
        (request->purpose == EXAM_CHECK && (geteuid() != 0 || request->scope.from_inside)) ||
        (health->tenant_count > 0 && !evidence->job_waits &&
         request->settings->backfill != BACKFILL_NONE) ||
        may_be_held(patient, neighbours);

    for (size_t i = 0; i < health->unit_count; i++) {
        bool in_use = false;

        for (size_t k = 0; k < health->tenant_count; k++)
            in_use |= health->tenants[k].unit == i;
        if (is_chosen(patient, &health->units[i]))
            evidence->units |= 1U << i;
        if (neighbours_holder(neighbours, patient->board.pci, health->units[i].slice) ||
            (busy && (in_use || may_be_held(patient, neighbours))))
            evidence->units_held |= 1U << i;
    }
}

static void find_tenants(struct patient *patient, struct evidence *evidence)
{
    struct exam *exam = patient->exam;
    AUTO_NEIGHBOURS struct neighbours neighbours = neighbours_of(&exam->request);

    find_units(patient, &neighbours, evidence);
    for (size_t i = 0; i < evidence->health->tenant_count; i++) {
        struct tenant *tenant = &evidence->tenants[i], *kept;

        *tenant = tenant_identify(&neighbours, patient->board.pci, evidence->health, i, false);

        bool unwelcome = judge_is_unwelcome(evidence, tenant);
        if (unwelcome || evidence->health->compute_exclusive)
            *tenant = tenant_identify(&neighbours, patient->board.pci, evidence->health, i, true);
        if (unwelcome && tenant->tenancy != TENANT_UNSEEN &&
            (kept = array_push(&exam->strangers, &exam->stranger_count, sizeof(*kept))))
            *kept = *tenant;
    }
}

static void miss_slices(const struct patient *patient, const struct subject *subject,
                        struct findings *findings)
{
    const struct gpu_health *health = &patient->visit.health;
    const char *list = patient->slices;

    for (char slice[GPU_SLICE_UUID_SIZE]; health->answers && !health->slices_unknown &&
                                          text_take_entry(&list, slice, sizeof(slice));) {
        bool found = !*slice;

        for (size_t i = 0; i < health->unit_count; i++)
            found |= strcmp(health->units[i].slice, slice) == 0;
        if (!found)
            findings_add(findings, "mig.missing", subject, "its MIG instance %s is gone", slice);
    }
}

void patient_judge(struct patient *patient, struct past_board past)
{
    struct exam *exam = patient->exam;
    const struct exam_request *request = &exam->request;
    struct evidence evidence = {
        .settings = request->settings,
        .subject = subject_of(patient->board.pci, patient->board.device),
        .health = &patient->visit.health,
        .past = past,
        .probed_us = patient->visit.head.started_us,
        .uptime_us = read_uptime_us(exam->root),
        .job_waits = request->purpose == EXAM_PROLOG,
        .if_denied = geteuid() == 0 && !request->scope.from_inside ? VERDICT_FAIL : VERDICT_UNKNOWN,
    };

    find_tenants(patient, &evidence);
    judge_gpu(&evidence, &exam->findings);
    miss_slices(patient, &evidence.subject, &exam->findings);
}
