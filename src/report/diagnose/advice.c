/* This advises what to change in the next run, from one table of rules. */
#include "report/diagnose/rules.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "gpu/gpu.h"

enum { MAX_ADVICE = 3 };

/* A shorter run is start-up, and says nothing about the work. */
#define SHORTEST_RUN_S 1.0

/* Return the share of the run for which heat or a hardware slowdown throttled a GPU. */
static double slowed(const struct gpu_summary *gpu)
{
    return fmax(gpu->throttled[THROTTLE_THERMAL], gpu->throttled[THROTTLE_HARDWARE]);
}

static bool is_slowed(const struct gpu_summary *gpu)
{
    return slowed(gpu) >= 0.05;
}

/* Return true if the power limit throttled a GPU for half of the run.  Touching the limit is normal
 * for a busy GPU, so it has to last. */
static bool is_power_bound(const struct gpu_summary *gpu)
{
    return gpu->throttled[THROTTLE_POWER] >= 0.5;
}

/* Give as the line to paste a command that shows a GPU's state. */
static void paste_inspection(const struct gpu_summary *gpu, bool of_power, struct advice *advice)
{
    const char *vendor = json_text_at(gpu->about, "vendor");
    const char *pci = json_text_at(gpu->about, "pci");

    /* A recording may be someone else's, and its text must not reach the reader's shell. */
    if (strspn(pci, "0123456789abcdefABCDEF:.") != strlen(pci))
        pci = "ADDRESS";
    gpu_format_inspection(vendor, pci, of_power, advice->paste, sizeof(advice->paste));
}

static bool throttled_gpu(const struct summary *summary, struct advice *advice)
{
    const struct gpu_group gpus = gpus_where(summary, is_slowed);
    const char *cause = "A hardware slowdown";

    if (!gpus.first)
        return false;
    if (gpus.first->throttled[THROTTLE_THERMAL] >= slowed(gpus.first))
        cause = "Heat";
    text_format(
        advice->text, sizeof(advice->text),
        "%s throttled %s for %s of the run. Tell an administrator, with what this shows on %s:",
        cause, gpus.names, units_percent(slowed(gpus.first)).text, gpus.first->node->name);
    paste_inspection(gpus.first, false, advice);
    return true;
}

static bool power_bound_gpu(const struct summary *summary, struct advice *advice)
{
    const struct gpu_group gpus = gpus_where(summary, is_power_bound);

    if (!gpus.first)
        return false;
    text_format(
        advice->text, sizeof(advice->text),
        "The power limit throttled %s for %s of the run. See whether it is below the default:",
        gpus.names, units_percent(gpus.first->throttled[THROTTLE_POWER]).text);
    paste_inspection(gpus.first, true, advice);
    return true;
}

static const struct {
    const char *id; /* stable */
    bool (*applies)(const struct summary *summary, struct advice *advice);
} rules[] = {
    {"gpu.idle", advise_idle_gpu},           {"gpu.throttled", throttled_gpu},
    {"memory.unused", advise_unused_memory}, {"gpu.starved", advise_starved_gpu},
    {"gpu.power_bound", power_bound_gpu},
};

const struct finding_words advice_words = {0};

static json_t *advice_json(const char *id, const struct advice *advice)
{
    const struct finding finding = {.id = id, .severity = SEVERITY_OK, .text = advice->text};
    json_t *object = finding_to_json(&finding, &advice_words);

    json_object_set_new(object, "paste", json_text_or_null(advice->paste));
    return object;
}

json_t *advice_about(const struct summary *summary)
{
    json_t *list = json_array();

    /* Another program's file has no command to change, and may show GPUs that are not the job's. */
    if (run_is_imported(summary->run) || summary->active_s < SHORTEST_RUN_S)
        return list;
    for (size_t i = 0; i < COUNT_OF(rules) && json_array_size(list) < MAX_ADVICE; i++) {
        struct advice advice = {0};

        if (rules[i].applies(summary, &advice))
            json_array_append_new(list, advice_json(rules[i].id, &advice));
    }
    return list;
}
