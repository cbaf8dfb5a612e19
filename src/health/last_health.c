#include "health/last_health.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "health/health_check.h"

enum stored { STORED_NONE, STORED_DONE, STORED_UNDER_WAY, STORED_BROKEN_OFF };

/* The longest that any check waits for a probe, in multiples of CheckTimeout. */
enum { LENIENT_TIMES = 3 };

static bool always_serves(const void *record, void *arg)
{
    (void)record;
    (void)arg;
    return true;
}

/* With a deadline that has passed, a probe's record is read and no probe is started. */
static enum stored read_stored(struct health_check *check, struct probe *probe, const char *step,
                               const struct subject *subject)
{
    const struct probe_head *record = probe->record;
    int64_t patience_us =
        LENIENT_TIMES * settings_time_us(check->request.settings, SETTING_CHECK_TIMEOUT);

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
    findings_add(&check->findings, alive && *step ? "gpu.hung" : "check.unfinished", subject,
                 "the last check %s%s%s", alive ? "is stuck" : "never finished",
                 *step ? " in " : "", step);
    return STORED_BROKEN_OFF;
}

/* Who was on the GPU then says nothing of now, so processes and memory are not judged. */
static void judge_result(struct health_check *check, struct gpu_check *gpu,
                         const struct subject *subject)
{
    const struct past_board *past = history_board(&check->history, gpu->board.pci);
    struct gpu_evidence evidence = {
        .settings = check->request.settings,
        .subject = *subject,
        .health = &gpu->result.health,
        .probed_us = gpu->result.head.started_us,
        .uptime_us = gpu->result.head.started_us,
        .if_denied = SEVERITY_UNKNOWN,
    };

    if (past)
        evidence.past = *past;
    gpu->result.health.process_count = 0;
    judge_gpu(&evidence, &check->findings);
}

/* `health` is NULL where that GPU has no record. */
static void judge_events(struct health_check *check, const char *pci, const struct subject *subject,
                         const struct gpu_health *health)
{
    for (size_t i = 0; i < check->history.event_count; i++)
        if (strcmp(check->history.events[i].event.pci, pci) == 0)
            judge_event(&check->history.events[i], subject, health, &check->findings);
}

/* False if its check is under way. */
static bool judge_board(struct health_check *check, const struct gpu *board,
                        struct last_health *last_health)
{
    static struct gpu_check gpu;
    struct subject subject = subject_of(board->pci, board->device);

    gpu = (struct gpu_check){.board = *board};
    gpu_check_open(&gpu, check, board);

    enum stored stored =
        board->state != GPU_NO_DRIVER
            ? read_stored(check, &gpu.probe, gpu.result.health.errors.step, &subject)
            : STORED_NONE;
    probe_close(&gpu.probe);
    if (board->state == GPU_NO_DRIVER)
        findings_add(&check->findings, "gpu.missing", &subject, "its driver has not taken it");
    if (stored == STORED_DONE)
        judge_result(check, &gpu, &subject);
    judge_events(check, board->pci, &subject, stored == STORED_DONE ? &gpu.result.health : NULL);
    if (stored != STORED_NONE) {
        struct checked_gpu *checked = &last_health->gpus[last_health->gpu_count++];

        text_copy(checked->pci, sizeof(checked->pci), board->pci);
        checked->checked_us = (uint64_t)gpu.result.head.started_us;
        reading_keep_max(&last_health->checked_us, reading_of(checked->checked_us));
    }
    return stored != STORED_UNDER_WAY;
}

/* Those of an NVSwitch, and those that name no device. */
static void judge_node_events(struct health_check *check)
{
    for (size_t i = 0; i < check->history.event_count; i++) {
        const struct past_event *past = &check->history.events[i];
        struct subject subject = {"", ""};

        text_format(subject.name, sizeof(subject.name), "NVSwitch %s", past->event.pci);
        if (past->event.kind == GPU_EVENT_SXID || !*past->event.pci)
            judge_event(past, *past->event.pci ? &subject : NULL, NULL, &check->findings);
    }
}

static bool judge_node(struct health_check *check, struct last_health *last_health)
{
    const struct gpu_inventory *inventory = &check->node.gpus.inventory;
    struct choices choices;
    bool any_chosen = false;
    enum stored stored =
        read_stored(check, &check->node_probe, check->node.gpus.inventory.errors.step, NULL);

    if (stored != STORED_NONE)
        last_health->checked_us = reading_of((uint64_t)check->node.head.started_us);
    if (stored != STORED_DONE)
        return stored == STORED_BROKEN_OFF;
    history_begin(&check->history, &(struct state){check->state.folder, false}, 0);
    choose_gpus(&check->node.gpus, check->request.settings, check->root, &check->request.scope,
                &choices, &check->findings, NULL);
    for (size_t i = 0; i < inventory->count; i++) {
        if (!gpu_is_selected(&choices.selection, &inventory->gpus[i]))
            continue;
        if (!judge_board(check, &inventory->gpus[i], last_health))
            return false;
        any_chosen = true;
    }
    if (any_chosen)
        judge_node_events(check);
    return true;
}

static void add_finding(struct last_health *last_health, const char *id, enum severity verdict,
                        const char *pci, const char *text)
{
    struct health_finding *kept =
        verdict > SEVERITY_OK && verdict <= SEVERITY_FAIL
            ? array_push(&last_health->findings, &last_health->finding_count, sizeof(*kept))
            : NULL;

    if (!kept)
        return;
    *kept = (struct health_finding){.verdict = verdict};
    text_copy(kept->id, sizeof(kept->id), id);
    text_copy(kept->pci, sizeof(kept->pci), pci);
    text_copy(kept->text, sizeof(kept->text), text);
}

void last_health_read(struct last_health *last_health, const struct settings *settings)
{
    const struct health_check_request request = {
        .settings = settings, .purpose = CHECK_BY_PERIODIC, .scope.only_for_slurm = true};
    AUTO_HEALTH_CHECK struct health_check *check = health_check_new(&request, NULL);
    struct last_health fresh = {0};

    if (!check || !judge_node(check, &fresh))
        return;
    for (size_t i = 0; i < check->findings.count; i++) {
        const struct health_finding *finding = &check->findings.items[i];

        add_finding(&fresh, finding->id, finding->verdict, finding->pci, finding->text);
    }
    last_health_free(last_health);
    *last_health = fresh;
}

void last_health_free(struct last_health *last_health)
{
    free(last_health->findings);
    *last_health = (struct last_health){0};
}

struct reading last_health_checked_us(const struct last_health *last_health, const char *pci)
{
    for (size_t i = 0; i < last_health->gpu_count; i++)
        if (strcmp(last_health->gpus[i].pci, pci) == 0)
            return reading_of(last_health->gpus[i].checked_us);
    return (struct reading){0};
}

struct reading last_health_verdict(const struct last_health *last_health, const char *pci)
{
    struct reading verdict = {.known = last_health->checked_us.known, .value = SEVERITY_OK};

    if (pci)
        verdict.known = last_health_checked_us(last_health, pci).known;
    for (size_t i = 0; i < last_health->finding_count; i++) {
        const struct health_finding *finding = &last_health->findings[i];

        if (!pci || !finding->pci[0] || strcmp(finding->pci, pci) == 0)
            reading_keep_max(&verdict, reading_of(finding->verdict));
    }
    return verdict;
}

json_t *last_health_to_json(const struct last_health *last_health)
{
    json_t *gpus = json_object(), *findings = json_array();

    for (size_t i = 0; i < last_health->gpu_count; i++)
        json_object_set_new(gpus, last_health->gpus[i].pci,
                            json_from_reading(reading_of(last_health->gpus[i].checked_us)));
    for (size_t i = 0; i < last_health->finding_count; i++) {
        const struct health_finding *finding = &last_health->findings[i];

        json_array_append_new(findings, json_object_of((struct json_member[]){
                                            {"id", json_from_text(finding->id)},
                                            {"verdict", json_integer(finding->verdict)},
                                            {"pci", json_from_text(finding->pci)},
                                            {"text", json_from_text(finding->text)},
                                            {0},
                                        }));
    }
    return json_object_of((struct json_member[]){
        {"checked_us", json_from_reading(last_health->checked_us)},
        {"gpus", gpus},
        {"findings", findings},
        {0},
    });
}

void last_health_from_json(struct last_health *last_health, const json_t *saved)
{
    json_t *gpus = json_object_get(saved, "gpus"), *value;
    const char *pci;
    size_t i;

    last_health_free(last_health);
    last_health->checked_us = json_reading_at(saved, "checked_us");
    json_object_foreach (gpus, pci, value) {
        struct checked_gpu *checked = &last_health->gpus[last_health->gpu_count];

        text_copy(checked->pci, sizeof(checked->pci), pci);
        checked->checked_us = (uint64_t)json_integer_value(value);
        if (++last_health->gpu_count == GPU_MAX)
            break;
    }
    json_array_foreach (json_object_get(saved, "findings"), i, value)
        add_finding(last_health, json_text_at(value, "id"),
                    (enum severity)json_reading_at(value, "verdict").value,
                    json_text_at(value, "pci"), json_text_at(value, "text"));
}
