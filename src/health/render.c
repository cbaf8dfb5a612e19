/* A check's result, as text and as JSON. */
#include "health/health_check.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "health/remedy.h"

static const struct {
    const char *name, *text;
} trials[] = {
    [CUDA_NOT_REACHED] = {"not_reached", "not reached"},
    [CUDA_TRIED] = {"works", "works"},
    [CUDA_NOT_APPLICABLE] = {"not_applicable", "-"},
    [CUDA_SWITCHED_OFF] = {"switched_off", "switched off"},
    [CUDA_UNFIT] = {"unfit", "not tried"},
    [CUDA_HELD] = {"held", "a job has it"},
    [CUDA_IN_USE] = {"in_use", "in use"},
    [CUDA_MAY_BE_HELD] = {"may_be_held", "a job may have it"},
};

static const char *describe_trial(const struct gpu_check *gpu, bool for_people)
{
    const struct driver_errors *errors = &gpu->result.health.errors;
    enum cuda_trial trial = gpu->probe.outcome == PROBE_DONE && gpu->board.state != GPU_NO_DRIVER
                                ? gpu->result.trial
                                : CUDA_NOT_REACHED;

    if (trial == CUDA_TRIED && judge_driver_errors_stops_cuda(errors))
        return "fails";
    return for_people ? trials[trial].text : trials[trial].name;
}

/* What is wrong with the node is wrong with each of its GPUs. */
static enum verdict verdict_of(const struct health_check *check, const struct gpu_check *gpu)
{
    return MAX(findings_verdict(&check->findings, gpu->board.pci),
               findings_verdict(&check->findings, ""));
}

/* The first line is all that a monitoring system shows. */
static void put_headline(const struct health_check *check, size_t checked, struct page *page)
{
    enum verdict worst = findings_verdict(&check->findings, NULL);
    char text[256] = "";

    for (size_t i = 0; i < check->findings.count && worst != VERDICT_OK; i++) {
        const struct finding *finding = &check->findings.items[i];
        bool repeated = false;

        for (size_t k = 0; k < i; k++)
            repeated |= strcmp(check->findings.items[k].id, finding->id) == 0 &&
                        check->findings.items[k].verdict == worst;
        if (finding->verdict == worst && !repeated)
            text_append(text, sizeof(text), "%s%s", *text ? ", " : "", finding->id);
    }
    if (worst == VERDICT_OK)
        text_format(text, sizeof(text), "%zu GPU%s checked", checked, units_plural(checked));
    verdict_put(page, worst);
    page_wrap(page, PAGE_BOLD, VERDICT_COLUMNS, text);
}

static void put_gpus(const struct health_check *check, struct page *page)
{
    struct page_table table = {
        .columns = {{.title = "GPU"},
                    {.title = "File", .shrinks = true},
                    {.title = "Model", .shrinks = true},
                    {.title = "CUDA"},
                    {.title = "Verdict"}},
        .column_count = 5,
    };

    for (size_t i = 0; i < check->gpu_count; i++) {
        const struct gpu_check *gpu = check->gpus[i];

        if (!gpu->chosen)
            continue;
        page_table_add(&table, gpu->board.pci);
        page_table_add(&table, *gpu->board.device ? gpu->board.device : "-");
        page_table_add(&table, *gpu->board.model ? gpu->board.model : "-");
        page_table_add(&table, describe_trial(gpu, true));
        page_table_add(&table, verdict_name(verdict_of(check, gpu)));
    }
    page_newline(page);
    page_table(page, &table);
}

static void put_finding(const struct finding *finding, struct page *page)
{
    char text[sizeof(finding->text) + HEALTH_ID_SIZE + 8];

    text_format(text, sizeof(text), "%s [%s]", finding->text, finding->id);
    page_newline(page);
    verdict_put(page, finding->verdict);
    page_wrap(page, PAGE_PLAIN, VERDICT_COLUMNS, text);
    if (strcmp(finding->advice, NOTHING) != 0)
        page_wrap(page, PAGE_DIM, VERDICT_COLUMNS, finding->advice);
}

void health_check_render_text(const struct health_check *check, struct page *page)
{
    size_t checked = 0;

    for (size_t i = 0; i < check->gpu_count; i++)
        checked += check->gpus[i]->chosen;
    put_headline(check, checked, page);
    if (checked > 0)
        put_gpus(check, page);
    for (int verdict = VERDICT_FAIL; verdict >= VERDICT_OK; verdict--)
        for (size_t i = 0; i < check->findings.count; i++)
            if ((int)check->findings.items[i].verdict == verdict)
                put_finding(&check->findings.items[i], page);
}

static json_t *gpu_json(const struct health_check *check, const struct gpu_check *gpu)
{
    const struct gpu *board = &gpu->board;

    return json_object_of((struct json_member[]){
        {"gpu_pci", json_from_text(board->pci)},
        {"gpu_uuid", json_text_or_null(*board->uuid ? board->uuid : gpu->result.health.uuid)},
        {"model", json_text_or_null(board->model)},
        {"device", json_text_or_null(board->device)},
        {"cuda", json_from_text(describe_trial(gpu, false))},
        {"verdict", json_from_text(verdict_name(verdict_of(check, gpu)))},
        {0},
    });
}

static json_t *finding_json(const struct finding *finding)
{
    return json_object_of((struct json_member[]){
        {"id", json_from_text(finding->id)},
        {"verdict", json_from_text(verdict_name(finding->verdict))},
        {"gpu_pci", json_text_or_null(finding->pci)},
        {"text", json_from_text(finding->text)},
        {"advice", json_from_text(finding->advice)},
        {0},
    });
}

json_t *health_check_render_json(const struct health_check *check)
{
    json_t *gpus = json_array(), *findings = json_array();

    for (size_t i = 0; i < check->gpu_count; i++)
        if (check->gpus[i]->chosen)
            json_array_append_new(gpus, gpu_json(check, check->gpus[i]));
    for (size_t i = 0; i < check->findings.count; i++)
        json_array_append_new(findings, finding_json(&check->findings.items[i]));
    return json_object_of((struct json_member[]){
        {"version", json_integer(1)},
        {"verdict", json_from_text(verdict_name(findings_verdict(&check->findings, NULL)))},
        {"gpus", gpus},
        {"findings", findings},
        {0},
    });
}
