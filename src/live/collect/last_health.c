#include "live/collect/last_health.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "health/health_check.h"

enum stored { STORED_NONE, STORED_DONE, STORED_UNDER_WAY, STORED_BROKEN_OFF };

/* The longest that any check waits for a probe, in multiples of CheckTimeout. */
enum { PATIENT_TIMES = 3 };

static bool always_serves(const void *record, void *arg)
{
    (void)record;
    (void)arg;
    return true;
}

/* With a deadline that has passed, a probe's record is read and no probe is started. */
static enum stored read_stored(struct exam *exam, struct probe *probe, const char *step,
                               const struct subject *subject)
{
    const struct probe_head *record = probe->record;
    int64_t patience_us =
        PATIENT_TIMES * settings_time_us(exam->request.settings, SETTING_CHECK_TIMEOUT);

    probe->started_after_us = probe->finished_after_us = 0;
    probe->serves = always_serves;
    probe_run(&probe, 1, &(struct probe_times){0});
    if (record->layout == 0)
        return STORED_NONE;
    if (record->finished_us != 0)
        return STORED_DONE;

    bool alive = record->process.pid == 0 || process_is_alive(&record->process);
    if (alive && clock_now_us() < record->started_us + patience_us)
        return STORED_UNDER_WAY;
    findings_add(&exam->findings, alive && *step ? "gpu.hung" : "check.unfinished", subject,
                 "the last check %s%s%s", alive ? "is stuck" : "never finished",
                 *step ? " in " : "", step);
    return STORED_BROKEN_OFF;
}

/* Who was on the GPU then says nothing of now, so processes and memory are not judged. */
static void judge_visit(struct exam *exam, struct patient *patient, const struct subject *subject)
{
    const struct past_board *past = history_board(&exam->history, patient->board.pci);
    struct evidence evidence = {
        .settings = exam->request.settings,
        .subject = *subject,
        .health = &patient->visit.health,
        .probed_us = patient->visit.head.started_us,
        .uptime_us = patient->visit.head.started_us,
        .if_denied = VERDICT_UNKNOWN,
    };

    if (past)
        evidence.past = *past;
    patient->visit.health.tenant_count = 0;
    judge_gpu(&evidence, &exam->findings);
}

/* `health` is NULL where that GPU has no record. */
static void judge_events(struct exam *exam, const char *pci, const struct subject *subject,
                         const struct gpu_health *health)
{
    for (size_t i = 0; i < exam->history.event_count; i++)
        if (strcmp(exam->history.events[i].event.pci, pci) == 0)
            judge_event(&exam->history.events[i], subject, health, &exam->findings);
}

/* False if its check is under way. */
static bool judge_board(struct exam *exam, const struct gpu_board *board, struct checkup *checkup)
{
    static struct patient patient;
    struct subject subject = subject_of(board->pci, board->device);

    patient = (struct patient){.board = *board};
    patient_open(&patient, exam, board);

    enum stored stored =
        board->driven ? read_stored(exam, &patient.probe, patient.visit.health.trail.step, &subject)
                      : STORED_NONE;
    probe_close(&patient.probe);
    if (!board->driven)
        findings_add(&exam->findings, "gpu.missing", &subject, "its driver has not taken it");
    if (stored == STORED_DONE)
        judge_visit(exam, &patient, &subject);
    judge_events(exam, board->pci, &subject, stored == STORED_DONE ? &patient.visit.health : NULL);
    if (stored != STORED_NONE) {
        struct checked_gpu *checked = &checkup->gpus[checkup->gpu_count++];

        text_copy(checked->pci, sizeof(checked->pci), board->pci);
        checked->checked_us = (uint64_t)patient.visit.head.started_us;
        reading_keep_max(&checkup->checked_us, reading_of(checked->checked_us));
    }
    return stored != STORED_UNDER_WAY;
}

/* Those of an NVSwitch, and those that name no device. */
static void judge_node_events(struct exam *exam)
{
    for (size_t i = 0; i < exam->history.event_count; i++) {
        const struct past_event *past = &exam->history.events[i];
        struct subject subject = {"", ""};

        text_format(subject.name, sizeof(subject.name), "NVSwitch %s", past->event.pci);
        if (past->event.kind == GPU_EVENT_SXID || !*past->event.pci)
            judge_event(past, *past->event.pci ? &subject : NULL, NULL, &exam->findings);
    }
}

static bool judge_node(struct exam *exam, struct checkup *checkup)
{
    static struct choices choices;
    enum stored stored =
        read_stored(exam, &exam->survey_probe, exam->survey.census.trail.step, NULL);

    if (stored != STORED_NONE)
        checkup->checked_us = reading_of((uint64_t)exam->survey.head.started_us);
    if (stored != STORED_DONE)
        return stored == STORED_BROKEN_OFF;
    history_begin(&exam->history, &(struct state){exam->state.folder, false}, 0);
    survey_choose(&exam->survey, exam->request.settings, exam->root, &exam->request.scope, &choices,
                  &exam->findings, NULL);
    for (size_t i = 0; i < choices.count; i++)
        if (!judge_board(exam, choices.of[i].board, checkup))
            return false;
    if (choices.count > 0)
        judge_node_events(exam);
    return true;
}

static void add_finding(struct checkup *checkup, const char *id, enum verdict verdict,
                        const char *pci, const char *text)
{
    struct view_finding *kept =
        verdict > VERDICT_OK && verdict <= VERDICT_FAIL
            ? array_push(&checkup->findings, &checkup->finding_count, sizeof(*kept))
            : NULL;

    if (!kept)
        return;
    kept->verdict = verdict;
    text_copy(kept->id, sizeof(kept->id), id);
    text_copy(kept->pci, sizeof(kept->pci), pci);
    text_copy(kept->text, sizeof(kept->text), text);
}

void checkup_read(struct checkup *checkup, const struct settings *settings)
{
    const struct exam_request request = {
        .settings = settings, .purpose = EXAM_PERIODIC, .scope.only_if_offered = true};
    AUTO_EXAM struct exam *exam = exam_new(&request, NULL);
    struct checkup fresh = {0};

    if (!exam || !judge_node(exam, &fresh))
        return;
    for (size_t i = 0; i < exam->findings.count; i++) {
        const struct finding *finding = &exam->findings.items[i];

        add_finding(&fresh, finding->id, finding->verdict, finding->pci, finding->text);
    }
    checkup_free(checkup);
    *checkup = fresh;
}

void checkup_free(struct checkup *checkup)
{
    free(checkup->findings);
    *checkup = (struct checkup){0};
}

/* What is wrong with the node is wrong with each of its GPUs.  With NULL, it is the node's. */
static struct reading verdict_of(const struct checkup *checkup, const char *pci, bool checked)
{
    struct reading verdict = {checked, VERDICT_OK};

    for (size_t i = 0; i < checkup->finding_count; i++)
        if (!pci || !*checkup->findings[i].pci || strcmp(checkup->findings[i].pci, pci) == 0)
            reading_keep_max(&verdict, reading_of(checkup->findings[i].verdict));
    return verdict;
}

void checkup_show(const struct checkup *checkup, struct view *view)
{
    view->checked_us = checkup->checked_us;
    view->verdict = verdict_of(checkup, NULL, checkup->checked_us.known);
    for (size_t i = 0; i < view->gpu_count; i++) {
        struct view_gpu *gpu = &view->gpus[i];

        if (gpu->device.is_slice)
            continue;
        for (size_t k = 0; k < checkup->gpu_count; k++)
            if (strcmp(checkup->gpus[k].pci, gpu->device.pci) == 0)
                gpu->checked_us = reading_of(checkup->gpus[k].checked_us);
        gpu->verdict = verdict_of(checkup, gpu->device.pci, gpu->checked_us.known);
    }
    for (size_t i = 0; i < checkup->finding_count; i++) {
        struct view_finding *shown =
            array_push(&view->findings, &view->finding_count, sizeof(*shown));

        if (shown)
            *shown = checkup->findings[i];
    }
}

json_t *checkup_to_json(const struct checkup *checkup)
{
    json_t *gpus = json_object(), *findings = json_array();

    for (size_t i = 0; i < checkup->gpu_count; i++)
        json_object_set_new(gpus, checkup->gpus[i].pci,
                            json_from_reading(reading_of(checkup->gpus[i].checked_us)));
    for (size_t i = 0; i < checkup->finding_count; i++) {
        const struct view_finding *finding = &checkup->findings[i];

        json_array_append_new(findings, json_object_of((struct json_member[]){
                                            {"id", json_from_text(finding->id)},
                                            {"verdict", json_integer(finding->verdict)},
                                            {"pci", json_from_text(finding->pci)},
                                            {"text", json_from_text(finding->text)},
                                            {0},
                                        }));
    }
    return json_object_of((struct json_member[]){
        {"checked_us", json_from_reading(checkup->checked_us)},
        {"gpus", gpus},
        {"findings", findings},
        {0},
    });
}

void checkup_from_json(struct checkup *checkup, const json_t *saved)
{
    json_t *gpus = json_object_get(saved, "gpus"), *value;
    const char *pci;
    size_t i;

    checkup_free(checkup);
    checkup->checked_us = json_reading_at(saved, "checked_us");
    json_object_foreach (gpus, pci, value) {
        struct checked_gpu *checked = &checkup->gpus[checkup->gpu_count];

        text_copy(checked->pci, sizeof(checked->pci), pci);
        checked->checked_us = (uint64_t)json_integer_value(value);
        if (++checkup->gpu_count == GPU_MAX)
            break;
    }
    json_array_foreach (json_object_get(saved, "findings"), i, value)
        add_finding(checkup, json_text_at(value, "id"),
                    (enum verdict)json_reading_at(value, "verdict").value,
                    json_text_at(value, "pci"), json_text_at(value, "text"));
}
