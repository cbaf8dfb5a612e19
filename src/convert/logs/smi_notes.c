/* This file writes what the reader of a report should know of a log's times and GPUs. */
#include "convert/logs/smi_nodes.h"

#include <inttypes.h>

#include "base/text.h"
#include "convert/logs/prefix.h"

static void note_clock(const struct smi_nodes *nodes, struct sink *sink)
{
    const char *again = "";

    if (nodes->clock_sets.count > nodes->count)
        again = ", and it does so again later";
    if (nodes->clock_sets.count > 0)
        sink_note(sink, SEVERITY_WARN, "import.clock",
                  "%s: on line %" PRIu64 " the clock goes back by %s%s. That is taken as a change "
                  "of the clock, with no time lost or gained.",
                  nodes->name, nodes->clock_sets.first_line,
                  units_duration(clock_seconds(nodes->first_set_us)).text, again);
    else if (nodes->clock_changes)
        sink_note(sink, SEVERITY_OK, "import.clock",
                  "%s: summer time begins or ends in it, and no time is lost or gained.",
                  nodes->name);
    if (nodes->repeated_rows.count > 0)
        sink_note(sink, SEVERITY_WARN, "import.overlap",
                  "%s: after a torn line, line %" PRIu64 " goes back in time, as if two loggers "
                  "wrote to one file. Left out %" PRIu64 " row%s of a time that was counted "
                  "already.",
                  nodes->name, nodes->repeated_rows.first_line, nodes->repeated_rows.count,
                  units_plural(nodes->repeated_rows.count));
}

static void note_runs(const struct smi_nodes *nodes, struct sink *sink)
{
    if (nodes->pauses.count > 0)
        sink_note(sink, SEVERITY_OK, "import.runs",
                  "%s: a new run begins on line %" PRIu64 ". The time between runs is not counted.",
                  nodes->name, nodes->pauses.first_line);
    if (nodes->lone_rows.count > 0)
        sink_note(sink, SEVERITY_OK, "import.lone",
                  "%s: left out readings that stand alone between pauses, the first on line "
                  "%" PRIu64 ".",
                  nodes->name, nodes->lone_rows.first_line);
    if (nodes->stale_rows.count > 0)
        sink_note(sink, SEVERITY_WARN, "import.untimed",
                  "%s: left out %" PRIu64 " row%s with no timestamp, the first on line %" PRIu64
                  ".",
                  nodes->name, nodes->stale_rows.count, units_plural(nodes->stale_rows.count),
                  nodes->stale_rows.first_line);
}

static void note_times(const struct smi_nodes *nodes, struct sink *sink)
{
    if (nodes->stamps.undecided)
        sink_note(sink, SEVERITY_WARN, "import.date",
                  "%s: its date could be day first or month first, and is read day first. Only the "
                  "start's date depends on that.",
                  nodes->name);
    else if (!nodes->timed || nodes->first_stamp.wraps_us)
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
    size_t node_count = 0;

    for (size_t i = 0; i < nodes->count; i++) {
        const struct smi_node *node = nodes->all[i];
        bool is_task = node->host.size == 0 && label_is_task(kept_slice(&node->label));

        if (!node->earlier)
            node_count++;
        for (size_t j = 0; j < node->gpu_count; j++) {
            const struct smi_gpu *gpu = node->gpus[j];

            if (gpu->used_fields || gpu->impossible_readings > 0)
                has_power = true;
            if (gpu->used_fields && gpu->family == SENSOR_NONE && smi_gpu_may_be_nvidia(gpu))
                has_unknown_model = true;
            if (j > 0 && is_overridden(gpu) && gpu->index.value == node->gpus[0]->index.value)
                repeats_an_index = true;
            if (is_task && !*smi_gpu_uuid(gpu))
                has_task_without_uuid = true;
        }
    }
    if (!has_power)
        sink_note(sink, SEVERITY_WARN, "import.power", "%s has no power readings, so no energy.%s",
                  nodes->name, text_or(nodes->format->power_advice, ""));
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
    if (has_task_without_uuid && node_count > 1)
        sink_note(sink, SEVERITY_WARN, "import.tasks",
                  "%s: each of its %zu tasks is taken to have GPUs of its own. If two logged the "
                  "same GPU, it is counted twice; logging the uuid prevents that.",
                  nodes->name, node_count);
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

/* Return true if the GPU has rows for clearly less of the time than its node has. */
static bool is_logged_in_part(const struct smi_gpu *gpu, struct log_span span)
{
    int64_t whole_us = span.end_us - span.start_us;
    int64_t lacking_us = whole_us - (gpu->series.last_us - gpu->series.first_us);

    return lacking_us > MAX(whole_us / 100, MAX(3 * gpu->pace.steps_us[0], SECOND_US));
}

static void note_parts(const struct smi_nodes *nodes, struct sink *sink)
{
    size_t count = 0;

    for (size_t i = 0; i < nodes->count; i++) {
        const struct smi_node *node = nodes->all[i];
        const struct log_span span = smi_node_span(node);

        for (size_t j = 0; j < node->gpu_count && !node->is_dropped; j++)
            if (is_logged_in_part(node->gpus[j], span))
                count++;
    }
    if (count > 0)
        sink_note(sink, SEVERITY_WARN, "import.part",
                  "%s has %zu GPU%s for only a part of the time. Nothing is counted for a GPU "
                  "before its first row or after its last.",
                  nodes->name, count, units_plural(count));
}

void smi_notes_give(const struct smi_nodes *nodes, struct sink *sink)
{
    note_clock(nodes, sink);
    note_runs(nodes, sink);
    note_times(nodes, sink);
    note_gpus(nodes, sink);
    note_parts(nodes, sink);
    note_impossible(nodes, sink);
}
