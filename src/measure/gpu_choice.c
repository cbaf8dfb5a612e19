#include "measure/gpu_choice.h"

json_t *gpu_choice_describe(const struct gpu *gpu, const struct sampler_plan *plan)
{
    json_t *slices = json_array();

    for (size_t i = 0; i < gpu->part_count; i++)
        if (gpu->parts[i].selected && gpu->parts[i].uuid[0])
            json_array_append_new(slices, json_from_text(gpu->parts[i].uuid));
    return json_object_of((struct json_member[]){
        {"vendor", json_from_text(gpu_vendor(gpu))},
        {"model", json_from_text(gpu->model)},
        {"driver", json_from_text(gpu->driver)},
        {"uuid", json_from_text(gpu->uuid)},
        {"pci", json_from_text(gpu->pci)},
        {"index", json_integer(gpu->index)},
        {"slices", slices},
        {"split", json_boolean(gpu_is_split(gpu))},
        {"counted_with", json_from_text(gpu->twin_reports ? gpu->twin->pci : NULL)},
        {"period_us", json_integer(gpu->sensor.period_us)},
        {"window_us", json_integer(gpu->sensor.window_us)},
        {"sensor_assumed", json_boolean(gpu->sensor.assumed)},
        {"power_limit_mw", json_from_reading(reading_scale(gpu->power_limit_uw, 1, 1000))},
        {"highest_limit_mw", json_from_reading(reading_scale(gpu->highest_limit_uw, 1, 1000))},
        {"memory_total_bytes", json_from_reading(gpu->memory_total_bytes)},
        {"needs_claim", json_boolean(gpu_choice_has_claims(plan))},
        {"reachable", json_boolean(plan->gpus == GPUS_REACHABLE)},
        {0},
    });
}

/* Where the variables do not say which, all that the step's cgroup allows are its own. */
static void select_allowed(struct gpu_list *list, const struct sampler_plan *plan)
{
    bool numbered = job_step_is_numbered(plan->scope.own_step);
    uint64_t held = plan->gpus == GPUS_OF_STEP
                        ? job_gpus_in(job_gpus_of(plan->environment, numbered), list)
                        : 0;

    for (size_t i = 0; i < list->count; i++) {
        struct gpu *gpu = list->gpus[i];

        gpu->selected = gpu->allowed && (held == 0 || held >> i & 1);
        for (size_t k = 0; k < gpu->part_count; k++)
            gpu->parts[k].selected = gpu->selected && gpu->parts[k].allowed;
    }
}

/* Where the user is may be the whole reason. */
static void note_none(struct sink *sink, enum note_level level, const char *why)
{
    struct job_place place;
    char where[512];

    job_place_read(&place);
    if (job_place_explain(&place, where, sizeof(where)) && place.off_allocation)
        sink_note(sink, NOTE_WARNING, "gpu.none", "No GPU was measured. %s.", where);
    else
        sink_note(sink, level, "gpu.none", "%s.", why);
}

void gpu_choice_make(struct gpu_list *list, const struct sampler_plan *plan, struct outlet *outlet)
{
    struct err err;

    if (plan->devices) {
        if (gpu_select_named(list, plan->devices, &outlet->refusal) != 0) {
            err_prefix(&outlet->refusal, "--devices");
            sink_note(outlet->sink, NOTE_WARNING, "gpu.none", "%s.", outlet->refusal.text);
        }
    } else if (plan->gpus >= GPUS_CLAIMED) {
        select_allowed(list, plan);
    } else if (gpu_select_visible(list, plan->environment, &err) != 0 && list->problem_count == 0) {
        err_prefix(&err, "No GPU was measured");
        note_none(outlet->sink, NOTE_WARNING, err.text);
    } else if (list->count == 0 && list->problem_count == 0) {
        note_none(outlet->sink, NOTE_INFO, "This node has no GPU with a loaded driver");
    }
    for (size_t i = 0; i < list->problem_count; i++)
        sink_note(outlet->sink, NOTE_WARNING, "gpu.driver", "GPU driver: %s.",
                  list->problems[i].text);
}
