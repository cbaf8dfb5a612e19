/* One GPU in a check: what its probe does, and gathering the evidence from that. */
#include "health/health_check.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

static void read_neighbours(struct neighbours *neighbours,
                            const struct health_check_request *request)
{
    uint32_t ended_job = 0;

    if (request->purpose == CHECK_BY_EPILOG)
        ended_job = request->job;
    neighbours_read(neighbours, request->settings, request->job, ended_job);
}

/* Say whose one of the processes in a GPU's facts is. */
static struct found_process identify(const struct gpu_check *gpu, struct neighbours *neighbours,
                                     const struct gpu_health *health, size_t index)
{
    const struct unit_process *process = &health->processes[index];

    return neighbours_identify(neighbours, &process->listed, gpu->board.pci,
                               health->units[process->unit].slice);
}

static bool is_chosen(const struct gpu_check *gpu, const struct gpu_unit *unit)
{
    return !*gpu->slices || (*unit->slice && strstr(gpu->slices, unit->slice));
}

/* Slurm keeps others off a job's own GPUs, but for those who share them, and they had a prolog. */
static bool may_be_held(const struct gpu_check *gpu, struct neighbours *neighbours)
{
    const struct scope *scope = &gpu->check->request.scope;

    return (!scope->of_job || scope->devices) && neighbours_any_unknown(neighbours);
}

static enum cuda_trial consider(const struct gpu_check *gpu, struct neighbours *neighbours,
                                const struct gpu_health *health, size_t unit)
{
    if (neighbours_holder(neighbours, gpu->board.pci, health->units[unit].slice))
        return CUDA_HELD;
    for (size_t i = 0; i < health->process_count; i++)
        if (health->processes[i].unit == unit &&
            (health->compute_exclusive || !identify(gpu, neighbours, health, i).whose.is_tolerated))
            return CUDA_IN_USE;
    if (health->units[unit].processes_unknown && health->compute_exclusive)
        return CUDA_IN_USE;
    if (judge_is_unfit_for_cuda(health, unit))
        return CUDA_UNFIT;
    return may_be_held(gpu, neighbours) ? CUDA_MAY_BE_HELD : CUDA_TRIED;
}

/* The list of active jobs is read under the probe's lock, which health_check_admit() relies on.
 * CUDA shows a process only one MIG slice, so the first that is free stands for the others. */
static void decide_trial(const struct gpu_check *gpu, struct probe_result *result)
{
    const struct health_check_request *request = &gpu->check->request;
    AUTO_NEIGHBOURS struct neighbours neighbours;
    enum severity verdict = SEVERITY_FAIL;

    read_neighbours(&neighbours, request);
    verdict_override(request->settings->verdicts, "cuda.failed", &verdict);
    result->trial = !gpu_can_be_exercised(&gpu->board) ? CUDA_NOT_APPLICABLE
                    : verdict == SEVERITY_OFF          ? CUDA_SWITCHED_OFF
                                                       : CUDA_UNFIT;
    if (result->trial != CUDA_UNFIT)
        return;
    for (size_t i = 0; i < result->health.unit_count && result->trial != CUDA_TRIED; i++) {
        result->tried_unit = i;
        if (is_chosen(gpu, &result->health.units[i]))
            result->trial = consider(gpu, &neighbours, &result->health, i);
    }
}

static void probe_gpu(void *record, void *arg)
{
    const struct gpu_check *gpu = arg;
    const struct settings *settings = gpu->check->request.settings;
    const struct gpu_options options = gpu_options_open(settings->sys_root, settings->driver_dir);
    struct probe_result *result = record;

    gpu_health_read(&options, &gpu->board, &result->health);
    result->head.lenient = result->health.persistence_off;
    result->health.errors.step[0] = '\0';
    decide_trial(gpu, result);
    if (result->trial == CUDA_TRIED)
        gpu_health_exercise(&options, &gpu->board, result->tried_unit, &result->health);
}

static bool is_still_held(const struct gpu_check *gpu)
{
    AUTO_NEIGHBOURS struct neighbours neighbours;

    read_neighbours(&neighbours, &gpu->check->request);
    return neighbours_holder(&neighbours, gpu->board.pci, "") != 0;
}

/* A job is owed the CUDA test, if it can be had now. */
static bool result_serves(const void *record, void *arg)
{
    const struct probe_result *result = record;
    const struct gpu_check *gpu = arg;

    if ((result->trial == CUDA_HELD || result->trial == CUDA_IN_USE) &&
        result->head.finished_us < gpu->check->began_us && !is_still_held(gpu))
        return false;
    if (result->trial == CUDA_MAY_BE_HELD)
        return !gpu->check->request.scope.of_job;
    return !result->health.mig_on || !*gpu->slices ||
           (result->trial == CUDA_TRIED &&
            is_chosen(gpu, &result->health.units[result->tried_unit]));
}

void gpu_check_open(struct gpu_check *gpu, struct health_check *check, const struct gpu *board)
{
    gpu->check = check;
    gpu->probe = (struct probe){
        .record = &gpu->result.head,
        .size = sizeof(gpu->result),
        .work = probe_gpu,
        .serves = result_serves,
        .arg = gpu,
        .started_after_us = check->node_probe.started_after_us,
        .finished_after_us = check->node_probe.finished_after_us,
    };
    probe_open(&gpu->probe, &check->state, board->pci);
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
static void find_units(const struct gpu_check *gpu, struct neighbours *neighbours,
                       struct gpu_evidence *evidence)
{
    const struct health_check_request *request = &gpu->check->request;
    const struct gpu_health *health = evidence->health;
    bool busy =
        (request->purpose == CHECK_BY_COMMAND && (geteuid() != 0 || request->scope.from_inside)) ||
        (health->process_count > 0 && !evidence->job_waits &&
         request->settings->backfill != BACKFILL_NONE) ||
        may_be_held(gpu, neighbours);

    for (size_t i = 0; i < health->unit_count; i++) {
        bool in_use = false;

        for (size_t k = 0; k < health->process_count; k++)
            in_use |= health->processes[k].unit == i;
        if (is_chosen(gpu, &health->units[i]))
            evidence->units |= 1U << i;
        if (neighbours_holder(neighbours, gpu->board.pci, health->units[i].slice) ||
            (busy && (in_use || may_be_held(gpu, neighbours))))
            evidence->units_held |= 1U << i;
    }
}

static void find_processes(struct gpu_check *gpu, struct gpu_evidence *evidence)
{
    struct health_check *check = gpu->check;
    AUTO_NEIGHBOURS struct neighbours neighbours;

    read_neighbours(&neighbours, &check->request);
    find_units(gpu, &neighbours, evidence);
    for (size_t i = 0; i < evidence->health->process_count; i++) {
        struct found_process *process = &evidence->processes[i];

        *process = identify(gpu, &neighbours, evidence->health, i);

        bool unwelcome = judge_is_unwelcome(evidence, i);
        if (unwelcome || evidence->health->compute_exclusive)
            found_process_describe(process);
        if (!unwelcome || found_process_is_unseen(process))
            continue;

        struct found_process *kept =
            array_push(&check->strangers, &check->stranger_count, sizeof(*kept));
        if (kept)
            *kept = *process;
    }
}

static void miss_slices(const struct gpu_check *gpu, const struct subject *subject,
                        struct findings *findings)
{
    const struct gpu_health *health = &gpu->result.health;
    const char *list = gpu->slices;

    for (char slice[GPU_PART_UUID_SIZE]; health->answers && !health->slices_unknown &&
                                         text_take_entry(&list, slice, sizeof(slice));) {
        bool found = !*slice;

        for (size_t i = 0; i < health->unit_count; i++)
            found |= strcmp(health->units[i].slice, slice) == 0;
        if (!found)
            findings_add(findings, "mig.missing", subject, "its MIG instance %s is gone", slice);
    }
}

void gpu_check_judge(struct gpu_check *gpu, struct past_board past)
{
    struct health_check *check = gpu->check;
    const struct health_check_request *request = &check->request;
    struct gpu_evidence evidence = {
        .settings = request->settings,
        .subject = subject_of(gpu->board.pci, gpu->board.device),
        .health = &gpu->result.health,
        .past = past,
        .probed_us = gpu->result.head.started_us,
        .uptime_us = read_uptime_us(check->root),
        .job_waits = request->purpose == CHECK_BY_PROLOG,
        .if_denied =
            geteuid() == 0 && !request->scope.from_inside ? SEVERITY_FAIL : SEVERITY_UNKNOWN,
    };

    find_processes(gpu, &evidence);
    judge_gpu(&evidence, &check->findings);
    miss_slices(gpu, &evidence.subject, &check->findings);
}
