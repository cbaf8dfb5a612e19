#include "measure/gpu_choice.h"

bool gpu_choice_has_claims(const struct sampler_plan *plan)
{
    return !plan->devices && (plan->gpus == GPUS_REACHABLE || plan->gpus == GPUS_CLAIMED);
}

json_t *gpu_choice_describe(const struct gpu_device *device, const struct sampler_plan *plan)
{
    const struct gpu *gpu = &device->gpu;
    json_t *slices = json_array();
    const char *counted_with = NULL;

    if (device->twin_reports)
        counted_with = gpu->twin_pci;
    for (size_t i = 0; i < gpu->part_count; i++)
        if (device->parts & 1U << i && gpu->parts[i].uuid[0])
            json_array_append_new(slices, json_from_text(gpu->parts[i].uuid));
    return json_object_of((struct json_member[]){
        {"vendor", json_from_text(gpu_vendor_name(gpu))},
        {"model", json_from_text(gpu->model)},
        {"driver", json_from_text(gpu->driver)},
        {"uuid", json_from_text(gpu->uuid)},
        {"pci", json_from_text(gpu->pci)},
        {"index", json_integer(gpu->index)},
        {"slices", slices},
        {"split", json_boolean(gpu_device_is_split(device))},
        {"counted_with", json_from_text(counted_with)},
        {"period_us", json_integer(device->sensor.period_us)},
        {"window_us", json_integer(device->sensor.window_us)},
        {"sensor_assumed", json_boolean(device->sensor.assumed)},
        {"power_limit_mw", json_from_reading(reading_scale(device->power_limit_uw, 1, 1000))},
        {"highest_limit_mw", json_from_reading(reading_scale(device->highest_limit_uw, 1, 1000))},
        {"memory_total_bytes", json_from_reading(device->memory_total_bytes)},
        {"needs_claim", json_boolean(gpu_choice_has_claims(plan))},
        {"reachable", json_boolean(plan->gpus == GPUS_REACHABLE)},
        {0},
    });
}

/* Select the GPUs that a step holds.  Where its variables do not say which, all that its cgroup
 * allows are its own. */
static void select_allowed(struct gpu_selection *selection, const struct gpu_inventory *inventory,
                           const struct gpu_options *options, const struct sampler_plan *plan)
{
    uint64_t held = 0;

    if (plan->gpus == GPUS_OF_STEP) {
        bool numbered = job_step_is_numbered(plan->scope.own_step);

        held = job_gpus_in(job_gpus_of(plan->environment, numbered), inventory, options);
    }
    for (size_t i = 0; i < inventory->count; i++) {
        const struct gpu *gpu = &inventory->gpus[i];

        if (!gpu_is_measurable(gpu) || gpu_is_incidental(inventory, gpu))
            continue;
        if (held == 0 || held >> i & 1)
            gpu_select(selection, (struct gpu_ref){.gpu = i});
    }
}

/* Take the inventory and select from it.  Fail, with the reason, if the user's names or variables
 * match no GPU. */
static int select_gpus(struct gpu_inventory *inventory, struct gpu_selection *selection,
                       const struct gpu_options *options, const struct sampler_plan *plan,
                       bool skips_hung, struct err *err)
{
    const struct inventory_request request = {.depth = INVENTORY_FROM_DRIVER,
                                              .skips_hung = skips_hung};

    gpu_inventory_take(inventory, options, &request);
    *selection = (struct gpu_selection){0};
    if (plan->devices)
        return gpu_select_named(selection, inventory, plan->devices, err);
    if (plan->gpus < GPUS_CLAIMED)
        return gpu_select_visible(selection, inventory, options, plan->environment, err);
    select_allowed(selection, inventory, options, plan);
    return 0;
}

/* Note that no GPU is measured.  Where the user is may be the whole reason. */
static void note_none(struct sink *sink, enum severity level, const char *why)
{
    struct job_place place;
    char where[512];

    job_place_read(&place);
    if (job_place_explain(&place, where, sizeof(where)) && place.off_allocation)
        sink_note(sink, SEVERITY_WARN, "gpu.none", "No GPU was measured. %s.", where);
    else
        sink_note(sink, level, "gpu.none", "%s.", why);
}

void gpu_choice_make(struct gpu_inventory *inventory, struct gpu_selection *selection,
                     const struct gpu_options *options, const struct sampler_plan *plan,
                     struct outlet *outlet)
{
    struct err err;
    int result = select_gpus(inventory, selection, options, plan, true, &err);

    /* The name that matched nothing may be that of a GPU that is only slow to start. */
    if (result != 0 && gpu_inventory_has_hung(inventory))
        result = select_gpus(inventory, selection, options, plan, false, &err);

    if (result != 0 && plan->devices) {
        err_prefix(&err, "--devices");
        outlet->refusal = err;
        sink_note(outlet->sink, SEVERITY_WARN, "gpu.none", "%s.", err.text);
    } else if (result != 0 && inventory->problem_count == 0) {
        err_prefix(&err, "No GPU was measured");
        note_none(outlet->sink, SEVERITY_WARN, err.text);
    } else if (inventory->count == 0 && inventory->problem_count == 0 &&
               plan->gpus < GPUS_CLAIMED) {
        note_none(outlet->sink, SEVERITY_OK, "This node has no GPU with a loaded driver");
    }
    for (size_t i = 0; i < inventory->problem_count; i++)
        sink_note(outlet->sink, SEVERITY_WARN, "gpu.driver", "GPU driver: %s.",
                  inventory->problems[i].text);
}
