/* This warns about the figures of GPUs and meters, and puts all the warnings in their order. */
#include "report/diagnose/remarks.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

/* Less than this is the usual delay between two samplers, or around the last row. */
#define NOTABLE_GAP_S 0.5

enum { MAX_NAMED_GPUS = 8, MAX_ALIKE = 16 };

struct gpu_group gpus_where(const struct summary *summary,
                            bool (*matches)(const struct gpu_summary *gpu))
{
    const struct gpu_summary *found[MAX_NAMED_GPUS] = {0};
    struct gpu_group group = {0};

    for (size_t i = 0; i < summary->gpu_count; i++) {
        if (!matches(&summary->gpus[i]))
            continue;
        if (group.count < MAX_NAMED_GPUS)
            found[group.count] = &summary->gpus[i];
        group.count++;
    }
    group.first = found[0];
    text_format(group.names, sizeof(group.names), "GPU%s", units_plural(group.count));

    size_t named = group.count;
    if (named > MAX_NAMED_GPUS)
        named = MAX_NAMED_GPUS / 2;
    for (size_t i = 0; i < named; i++) {
        const char *separator = ", ";

        if (i == 0)
            separator = " ";
        else if (i + 1 == group.count)
            separator = " and ";
        text_append(group.names, sizeof(group.names), "%s%s", separator,
                    summary_gpu_label(summary, found[i]).text);
    }
    if (named < group.count)
        text_append(group.names, sizeof(group.names), " and %zu more", group.count - named);
    return group;
}

static bool has_no_energy(const struct gpu_summary *gpu)
{
    return gpu->energy.basis == BASIS_NONE && !gpu->counted_elsewhere && !gpu->energy.impossible &&
           !gpu->energy.too_sparse;
}

static bool is_too_sparse(const struct gpu_summary *gpu)
{
    return gpu->energy.too_sparse && !gpu->energy.impossible;
}

static bool is_impossible(const struct gpu_summary *gpu)
{
    return gpu->energy.impossible;
}

static bool is_too_short(const struct gpu_summary *gpu)
{
    return gpu->energy.too_short;
}

static bool has_gap(const struct gpu_summary *gpu)
{
    return gpu->energy.gap_s > NOTABLE_GAP_S && !gpu->energy.too_sparse;
}

static bool disagrees(const struct gpu_summary *gpu)
{
    return gpu->check.disagreed_s > 0;
}

static bool was_stuck(const struct gpu_summary *gpu)
{
    return gpu->stuck_s > 0;
}

static bool was_reset(const struct gpu_summary *gpu)
{
    return gpu->resets > 0;
}

static bool has_assumed_sensor(const struct gpu_summary *gpu)
{
    return fact_is_true(gpu->about, "sensor_assumed");
}

static const char *why_no_energy(const struct summary *summary)
{
    if (run_is_imported(summary->run))
        return "That takes two power readings.";
    if (summary->active_s < 0.2 && summary->active_s < summary->wall_s)
        return "The job was suspended.";
    if (summary->wall_s < 0.2)
        return "The run was over before the sensor moved.";
    return "'gpuward doctor' says why.";
}

/* Return the words for the most power that a GPU's range of energy allows for in a gap. */
static const char *gap_ceiling(const struct gpu_summary *gpu)
{
    if (isnan(gpu->limit_w))
        return "the highest reading, as the power limit is unknown";
    return "the power limit";
}

static void about_energy(const struct summary *summary, json_t *list)
{
    struct gpu_group gpus;

    gpus = gpus_where(summary, has_no_energy);
    if (gpus.first)
        notes_add(list, SEVERITY_WARN, "energy.missing",
                  "%s: no energy was measured, so the total lacks it. %s", gpus.names,
                  why_no_energy(summary));

    gpus = gpus_where(summary, is_impossible);
    if (gpus.first)
        notes_add(list, SEVERITY_WARN, "energy.impossible",
                  "%s: the readings come to more than the power limit allows, so the total lacks "
                  "them. The sensor is at fault; tell an administrator.",
                  gpus.names);

    gpus = gpus_where(summary, is_too_sparse);
    if (gpus.first)
        notes_add(
            list, SEVERITY_WARN, "energy.gap",
            "%s: no readings for %s, which is most of the run, so the total lacks its energy. "
            "A part with readings can be reported with --from and --to.",
            gpus.names, units_duration(gpus.first->energy.gap_s).text);

    gpus = gpus_where(summary, is_too_short);
    if (gpus.first)
        notes_add(
            list, SEVERITY_WARN, "energy.too_short",
            "The run is too short for the power sensor, so the range is wide. Repeat the work for "
            "at least %s.",
            units_duration(estimate_shortest_s(gpus.first->period_s, gpus.first->window_s)).text);

    gpus = gpus_where(summary, has_gap);
    if (gpus.first)
        notes_add(
            list, SEVERITY_WARN, "energy.gap",
            "%s: no readings for %s of the run. That time is counted at the mean power, and the "
            "range allows for anything from none to %s.",
            gpus.names, units_duration(gpus.first->energy.gap_s).text, gap_ceiling(gpus.first));
}

static void about_sensors(const struct summary *summary, json_t *list)
{
    struct gpu_group gpus;

    gpus = gpus_where(summary, disagrees);
    if (gpus.first)
        notes_add(
            list, SEVERITY_WARN, "energy.disagree",
            "%s: the energy counter and integrated power disagree for %s (on GPU %s, %s against %s "
            "in all). The counter is reported, and the range covers both.",
            gpus.names, units_duration(gpus.first->check.disagreed_s).text,
            summary_gpu_label(summary, gpus.first).text,
            units_energy(gpus.first->check.counter_j).text,
            units_energy(gpus.first->check.power_j).text);

    gpus = gpus_where(summary, was_stuck);
    if (gpus.first)
        notes_add(
            list, SEVERITY_WARN, "energy.counter_stuck",
            "%s: the energy counter stood still or failed for %s, so integrated power stands in "
            "for it.",
            gpus.names, units_duration(gpus.first->stuck_s).text);

    gpus = gpus_where(summary, was_reset);
    if (gpus.first)
        notes_add(
            list, SEVERITY_WARN, "energy.counter_reset",
            "%s: the energy counter started again, as after a driver reload. Integrated power "
            "stands in across that moment.",
            gpus.names);

    gpus = gpus_where(summary, has_assumed_sensor);
    if (gpus.first)
        notes_add(list, SEVERITY_OK, "energy.sensor_assumed",
                  "%s: this sensor's timing is not known, so the range assumes a period of %s "
                  "and a window of %s.",
                  gpus.names, units_duration(gpus.first->period_s).text,
                  units_duration(gpus.first->window_s).text);
}

static bool has_strangers(const struct gpu_summary *gpu)
{
    return gpu->has_strangers;
}

static bool is_split(const struct gpu_summary *gpu)
{
    return gpu->shared && !gpu->has_strangers;
}

static bool is_counted_elsewhere(const struct gpu_summary *gpu)
{
    return gpu->counted_elsewhere;
}

static void about_sharing(const struct summary *summary, json_t *list)
{
    struct gpu_group gpus;

    gpus = gpus_where(summary, has_strangers);
    if (gpus.first)
        notes_add(list, SEVERITY_WARN, "gpu.shared",
                  "%s: shared with other processes. Energy and use are the whole board's, theirs "
                  "included.",
                  gpus.names);

    gpus = gpus_where(summary, is_split);
    if (gpus.first)
        notes_add(
            list, SEVERITY_WARN, "gpu.split",
            "%s: the board is divided (MIG slices, partitions or dies), and has one power sensor. "
            "Energy is the whole board's, counted once.",
            gpus.names);

    gpus = gpus_where(summary, is_counted_elsewhere);
    if (gpus.first)
        notes_add(list, SEVERITY_OK, "gpu.twin",
                  "%s: the energy is in the figure of the board's other die.", gpus.names);
}

/* Append a note that lists the figures that a GPU did not give, if there are any. */
static void about_missing_figures(const struct summary *summary, const struct gpu_summary *gpu,
                                  json_t *list)
{
    const struct {
        bool is_missing;
        const char *name;
    } figures[] = {
        {isnan(gpu->peak_w), "power"},
        {isnan(gpu->limit_w), "power limit"},
        {isnan(gpu->memory_total_bytes), "memory size"},
        {isnan(gpu->job_peak_memory_bytes), "the command's memory"},
        {isnan(gpu->throttled[0]), "throttling"},
        {!(gpu->check.counter_j > 0), "both a counter and power to compare"},
    };
    const char *mig_remark = "";
    char missing[256] = "";

    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++)
        if (gpu_metrics[metric].words && isnan(gpu->metrics[metric]))
            text_list_append(missing, sizeof(missing), ", ", gpu_metrics[metric].words);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (figures[i].is_missing)
            text_list_append(missing, sizeof(missing), ", ", figures[i].name);
    if (!*missing)
        return;
    if (json_array_size(json_object_get(gpu->about, "slices")) > 0)
        mig_remark = " With MIG on, no GPU reports utilisation.";
    notes_add(list, SEVERITY_OK, "gpu.unreported", "GPU %s: the recording lacks %s.%s",
              summary_gpu_label(summary, gpu).text, missing, mig_remark);
}

static const char *gap_remedy(const struct meter_summary *meter)
{
    if (meter->is_traffic)
        return "That time is missing from its total.";
    if (isnan(meter->joules))
        return "That is too long to give a total.";
    return "That time is counted at its mean power.";
}

/* Append a warning if a meter has a gap that no warning about the recording explains. */
static void about_meter(const struct summary *summary, const struct meter_summary *meter,
                        json_t *list)
{
    enum severity level = SEVERITY_OK;
    const char *on = "";
    const char *node = "";

    if (!(meter->unknown_s > 0) || summary->state == RUN_RUNNING || meter->node->cut_short)
        return;
    if (meter->unknown_s > NOTABLE_GAP_S || !meter->is_traffic)
        level = SEVERITY_WARN;
    if (summary->node_count > 1) {
        on = " on ";
        node = meter->node->name;
    }
    notes_add(list, level, "node.gap",
              "%s%s%s: for %s it could not be read, or moved as no counter can. %s", meter->name,
              on, node, units_duration(meter->unknown_s).text, gap_remedy(meter));
}

static bool some_task_is_unsampled(const struct summary *summary)
{
    for (size_t i = 0; i < summary->task_count; i++)
        if (isnan(summary->tasks[i].cpu_hz) || isnan(summary->tasks[i].tally->peak_cpu_cores))
            return true;
    return false;
}

json_t *warnings_about(const struct summary *summary)
{
    json_t *list = json_array();

    warnings_about_recording(summary, list);
    warnings_about_caps(summary, list);
    about_energy(summary, list);
    about_sensors(summary, list);
    about_sharing(summary, list);

    size_t limit = json_array_size(list) + MAX_ALIKE;
    for (size_t i = 0; i < summary->meter_count && json_array_size(list) < limit; i++)
        about_meter(summary, &summary->meters[i], list);

    limit = json_array_size(list) + MAX_ALIKE;
    for (size_t i = 0; i < summary->gpu_count && json_array_size(list) < limit; i++)
        about_missing_figures(summary, &summary->gpus[i], list);
    if (some_task_is_unsampled(summary))
        notes_add(list, SEVERITY_OK, "process.unsampled",
                  "CPU frequency and peak use need a sample taken while the command computes.");
    return list;
}
