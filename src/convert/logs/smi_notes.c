/* This file writes what the reader of a report should know of a log's times and GPUs. */
#include "convert/logs/smi_nodes.h"

#include <inttypes.h>
#include <math.h>

static void note_clock_changes(const struct smi_nodes *nodes, struct sink *sink)
{
    const char *direction = "forward";
    const char *again = "";

    if (!nodes->clock_changes)
        return;
    if (nodes->first_change_us < 0)
        direction = "back";
    if (json_array_size(nodes->clock_changes) > 1)
        again = ", and it jumps again later";
    sink_note(sink, SEVERITY_WARN, "import.clock",
              "%s: on line %" PRIu64 " the clock goes %s by %s%s. That is taken as a change of "
              "the clock, with no time lost or gained.",
              nodes->name, nodes->first_change_line, direction,
              units_duration(fabs(clock_seconds(nodes->first_change_us))).text, again);
}

static void note_times(const struct smi_nodes *nodes, struct sink *sink)
{
    if (nodes->stamps.undecided)
        sink_note(sink, SEVERITY_WARN, "import.date",
                  "%s: its date could be day first or month first, and is read day first. Only the "
                  "start's date depends on that.",
                  nodes->name);
    else if (!nodes->timed || nodes->stamps.latest.wraps_us)
        sink_note(sink, SEVERITY_OK, "import.date", "%s has no dates, so its start is unknown.",
                  nodes->name);
    if (nodes->rows == nodes->gpu_count)
        sink_note(sink, SEVERITY_WARN, "import.single",
                  "%s holds one reading, so no time passes in it. Log with 'nvidia-smi -lms 100'.",
                  nodes->name);
}

/* Return true if --gpus dealt the GPU rows that have an index of their own. */
static bool is_overridden(const struct smi_gpu *gpu)
{
    return gpu->has_index && !gpu->index.known && !*smi_gpu_uuid(gpu);
}

static void note_gpus(const struct smi_nodes *nodes, struct sink *sink)
{
    bool has_power = false;
    bool has_unknown_model = false;
    bool repeats_an_index = false;
    bool has_task_without_uuid = false;

    for (size_t i = 0; i < nodes->count; i++) {
        const struct smi_node *node = nodes->all[i];
        bool is_task = node->host.size == 0 && is_digit(node->label.text[0]);

        for (size_t j = 0; j < node->gpu_count; j++) {
            const struct smi_gpu *gpu = node->gpus[j];

            if (gpu->used_fields || gpu->impossible_readings > 0)
                has_power = true;
            if (gpu->used_fields && gpu->family == SENSOR_NONE)
                has_unknown_model = true;
            if (j > 0 && is_overridden(gpu) && gpu->index.value == node->gpus[0]->index.value)
                repeats_an_index = true;
            if (is_task && !*smi_gpu_uuid(gpu))
                has_task_without_uuid = true;
        }
    }
    if (!has_power)
        sink_note(sink, SEVERITY_WARN, "import.power",
                  "%s has no power readings, so no energy. Add power.draw to --query-gpu.",
                  nodes->name);
    if (has_unknown_model)
        sink_note(sink, SEVERITY_OK, "import.model",
                  "%s names no GPU model that we know, so the range allows for every sensor that "
                  "behaves like this one. --gpu-model narrows it.",
                  nodes->name);
    if (repeats_an_index)
        sink_note(sink, SEVERITY_WARN, "import.turns",
                  "%s: its index column shows fewer GPUs than --gpus. That is right only if "
                  "several nodes or tasks wrote it; otherwise each GPU is counted more than once.",
                  nodes->name);
    if (has_task_without_uuid && nodes->count > 1)
        sink_note(sink, SEVERITY_WARN, "import.tasks",
                  "%s: each of its %zu tasks is taken to have GPUs of its own. If two logged the "
                  "same GPU, it is counted twice; logging the uuid prevents that.",
                  nodes->name, nodes->count);
}

static void note_impossible(const struct smi_nodes *nodes, struct sink *sink)
{
    uint64_t count = 0;
    uint64_t example_mw = 0;

    for (size_t i = 0; i < nodes->count; i++) {
        for (size_t j = 0; j < nodes->all[i]->gpu_count; j++) {
            const struct smi_gpu *gpu = nodes->all[i]->gpus[j];

            count += gpu->impossible_readings;
            example_mw = MAX(example_mw, gpu->impossible_mw);
        }
    }
    if (count > 0)
        sink_note(sink, SEVERITY_WARN, "energy.impossible",
                  "%s: left out %" PRIu64 " reading%s of a power that the GPU cannot have drawn, "
                  "such as %s.",
                  nodes->name, count, units_plural(count),
                  units_power((double)example_mw / 1000).text);
}

void smi_notes_give(const struct smi_nodes *nodes, struct sink *sink)
{
    note_clock_changes(nodes, sink);
    note_times(nodes, sink);
    note_gpus(nodes, sink);
    note_impossible(nodes, sink);
}
