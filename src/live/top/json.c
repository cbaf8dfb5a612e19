/* This file turns a view into the document that `top --json` prints. */
#include "live/top/top.h"

#include <math.h>

#include "base/text.h"

enum { VERSION = 1 };

/* Return the reading in base units, or null if it is unknown. */
static json_t *number(struct reading reading, double times)
{
    return json_from_real(view_number(reading, times));
}

static json_t *flag(bool known, bool value)
{
    if (!known)
        return json_null();
    return json_boolean(value);
}

/* Return a verdict and the age of the check at `at_us` that gave it. */
static json_t *health_json(const struct view *view, struct reading verdict, struct reading at_us)
{
    const struct reading age_us = {.known = at_us.known,
                                   .value = rise(at_us.value, (uint64_t)view->taken_us)};
    const char *name = NULL;

    if (verdict.known)
        name = verdict_name((enum severity)verdict.value);
    return json_object_of((struct json_member[]){
        {"verdict", json_from_text(name)},
        {"age_seconds", number(age_us, 1e-6)},
        {0},
    });
}

/* Return the usage's processes, or null if some may be hidden from us. */
static json_t *processes_json(const struct view *view, const struct job_gpu_usage *usage)
{
    if (!usage->counted)
        return json_null();

    json_t *list = json_array();
    for (size_t i = 0; i < usage->process_count; i++) {
        const struct view_process *process = &view->processes[usage->first_process + i];

        json_array_append_new(list, json_object_of((struct json_member[]){
                                        {"pid", json_integer(process->process.pid)},
                                        {"name", json_text_or_null(process->process.name)},
                                        {"memory_used_bytes", json_from_reading(process->bytes)},
                                        {0},
                                    }));
    }
    return list;
}

/* Return an element of a GPU's "jobs", or for processes of no job one of its "others". */
static json_t *usage_json(const struct view *view, const struct job_gpu_usage *usage)
{
    json_t *use = json_object_of((struct json_member[]){
        {"uid", json_from_reading(usage->uid)},
        {"user", json_text_or_null(usage->user)},
        {"utilization_ratio", number(usage->busy_percent, 0.01)},
        {"memory_used_bytes", json_from_reading(usage->bytes)},
        {"processes", processes_json(view, usage)},
        {0},
    });
    char id[16];

    if (usage->job == 0)
        return use;
    text_format(id, sizeof(id), "%u", usage->job);

    json_t *job = json_object_of((struct json_member[]){
        {"job_id", json_string(id)},
        {"granted", flag(usage->judged, usage->allowance.granted)},
        {"share_ratio", json_from_real(view_share(usage))},
        {"memory_cap_bytes", json_from_reading(usage->allowance.cap_bytes)},
        {"over_cap", flag(usage->judged && usage->bytes.known, view_overuses(usage))},
        {"refusals", json_from_reading(usage->refusals)},
        {"idle", flag(usage->idle_us.known, view_is_idle(usage))},
        {"idle_seconds", number(usage->idle_us, 1e-6)},
        {0},
    });
    json_object_update(job, use);
    json_decref(use);
    return job;
}

/* Return the cells of a GPU's history, the oldest first, each rounded and then scaled by `times`.
 */
static json_t *cells_json(const struct trend *trend, enum trend_kind kind, double times)
{
    json_t *cells = json_array();

    for (size_t i = TREND_CELLS - trend_length(trend); i < TREND_CELLS; i++)
        json_array_append_new(cells, json_from_real(round(trend_mean(trend, kind, i, 1)) * times));
    return cells;
}

static json_t *history_json(const struct trend *trend)
{
    return json_object_of((struct json_member[]){
        {"step_seconds", json_integer(TREND_CELL_US / SECOND_US)},
        {"utilization_ratio", cells_json(trend, TREND_BUSY_PERCENT, 0.01)},
        {"power_watts", cells_json(trend, TREND_POWER_W, 1)},
        {0},
    });
}

static json_t *throttles_json(struct reading reasons)
{
    static const struct {
        enum gpu_throttle bit;
        const char *name;
    } names[] = {{GPU_THROTTLED_BY_POWER, "power"},
                 {GPU_THROTTLED_BY_HEAT, "heat"},
                 {GPU_THROTTLED_BY_HARDWARE, "hardware"}};

    if (!reasons.known)
        return json_null();

    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (reasons.value & names[i].bit)
            json_array_append_new(list, json_string(names[i].name));
    return list;
}

static json_t *gpu_json(const struct view *view, size_t index, const struct top_choice *choice)
{
    const struct view_gpu *gpu = &view->gpus[index];
    json_t *jobs = json_array();
    json_t *others = json_array();

    for (size_t i = 0; i < view->usage_count; i++) {
        const struct job_gpu_usage *usage = &view->usages[i];

        if (usage->gpu != index || !top_shows_usage(choice, usage))
            continue;
        if (usage->job != 0)
            json_array_append_new(jobs, usage_json(view, usage));
        else
            json_array_append_new(others, usage_json(view, usage));
    }

    json_t *object = json_object_of((struct json_member[]){
        {"gpu", json_from_text(gpu->name)},
        {"gpu_uuid", json_text_or_null(gpu->device.uuid)},
        {"gpu_pci", json_text_or_null(gpu->device.pci)},
        {"model", json_text_or_null(gpu->model)},
        {"slice", json_boolean(gpu->device.is_slice)},
        {"state", json_string(gpu_state_name(gpu->state))},
        {0},
    });
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++)
        if (gpu_metrics[metric].top_key)
            json_object_set_new(object, gpu_metrics[metric].top_key,
                                gpu_metric_json(metric, gpu_metric_value(&gpu->status, metric)));
    return json_extend(object,
                       (struct json_member[]){
                           {"memory_usable_bytes", json_from_reading(gpu->device.usable_bytes)},
                           {"power_watts", number(gpu->power_uw, 1e-6)},
                           {"power_limit_watts", number(gpu->power_limit_uw, 1e-6)},
                           {"throttled_by", throttles_json(gpu->status.of[GPU_METRIC_THROTTLE])},
                           {"health", health_json(view, gpu->verdict, gpu->checked_us)},
                           {"history", history_json(&gpu->trend)},
                           {"jobs", jobs},
                           {"others", others},
                           {0},
                       });
}

static json_t *findings_json(const struct view *view)
{
    json_t *list = json_array();

    for (size_t i = 0; i < view->finding_count; i++) {
        const struct finding finding = finding_of_health(&view->findings[i]);

        json_array_append_new(list, finding_to_json(&finding, &health_words));
    }
    return list;
}

/* Append a warning to the JSON array `list`.  It has only an id and a text. */
static void add_warning(const struct finding *warning, void *list)
{
    static const struct finding_words words = {0};

    json_array_append_new(list, finding_to_json(warning, &words));
}

json_t *top_json(const struct view *view, const struct top_choice *choice)
{
    json_t *gpus = json_array();
    json_t *warnings = json_array();

    for (size_t i = 0; i < view->gpu_count; i++)
        if (top_shows_gpu(choice, view, i))
            json_array_append_new(gpus, gpu_json(view, i, choice));
    top_each_warning(view, add_warning, warnings);
    return json_object_of((struct json_member[]){
        {"version", json_integer(VERSION)},
        {"node", json_from_text(view->node)},
        {"unix_seconds", json_from_real(round(clock_seconds(view->unix_us) * 1000) / 1000)},
        {"health", health_json(view, view->verdict, view->checked_us)},
        {"findings", findings_json(view)},
        {"gpus", gpus},
        {"warnings", warnings},
        {0},
    });
}
