#include "report/diagnose/remarks.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "report/summary/caps.h"

/* Less than this is the usual delay between two samplers, or around the last row. */
#define NOTABLE_GAP_S 0.5

enum { MAX_NAMED_GPUS = 8, MAX_ALIKE = 16 };

struct gpu_group gpus_where(const struct summary *summary,
                            bool (*matches)(const struct gpu_summary *gpu))
{
    const struct gpu_summary *found[MAX_NAMED_GPUS] = {0};
    struct gpu_group group = {0};

    for (size_t i = 0; i < summary->gpu_count; i++)
        if (matches(&summary->gpus[i]) && group.count++ < MAX_NAMED_GPUS)
            found[group.count - 1] = &summary->gpus[i];
    group.first = found[0];
    text_format(group.names, sizeof(group.names), "GPU%s", units_plural(group.count));

    size_t named = group.count > MAX_NAMED_GPUS ? MAX_NAMED_GPUS / 2 : group.count;
    for (size_t i = 0; i < named; i++)
        text_append(group.names, sizeof(group.names), "%s%s",
                    i == 0                ? " "
                    : i + 1 < group.count ? ", "
                                          : " and ",
                    summary_gpu_label(summary, found[i]).text);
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
    return json_is_true(json_object_get(gpu->about, "sensor_assumed"));
}

static const char *why_no_energy(const struct summary *summary)
{
    if (run_is_imported(summary->run))
        return "That takes two power readings.";
    if (summary->wall_s < 0.2)
        return "The run was over before the sensor moved.";
    return "'gpuward doctor' says why.";
}

static void about_energy(const struct summary *summary, json_t *list)
{
    struct gpu_group gpus;

    if ((gpus = gpus_where(summary, has_no_energy)).first)
        notes_add(list, NOTE_WARNING, "energy.missing",
                  "%s: no energy was measured, so the total lacks it. %s", gpus.names,
                  why_no_energy(summary));
    if ((gpus = gpus_where(summary, is_impossible)).first)
        notes_add(list, NOTE_WARNING, "energy.impossible",
                  "%s: the readings come to more than the power limit allows, so the total lacks "
                  "them. The sensor is at fault; tell an administrator.",
                  gpus.names);
    if ((gpus = gpus_where(summary, is_too_sparse)).first)
        notes_add(
            list, NOTE_WARNING, "energy.gap",
            "%s: no readings for %s, which is most of the run, so the total lacks its energy. "
            "A part with readings can be reported with --from and --to.",
            gpus.names, units_duration(gpus.first->energy.gap_s).text);
    if ((gpus = gpus_where(summary, is_too_short)).first)
        notes_add(
            list, NOTE_WARNING, "energy.too_short",
            "The run is too short for the power sensor, so the range is wide. Repeat the work for "
            "at least %s.",
            units_duration(estimate_shortest_s(gpus.first->period_s, gpus.first->window_s)).text);
    if ((gpus = gpus_where(summary, has_gap)).first)
        notes_add(
            list, NOTE_WARNING, "energy.gap",
            "%s: no readings for %s of the run. That time is counted at the mean power, and the "
            "range allows for anything from none to %s.",
            gpus.names, units_duration(gpus.first->energy.gap_s).text,
            isnan(gpus.first->limit_w) ? "the highest reading, as the power limit is unknown"
                                       : "the power limit");
}

static void about_sensors(const struct summary *summary, json_t *list)
{
    struct gpu_group gpus;

    if ((gpus = gpus_where(summary, disagrees)).first)
        notes_add(
            list, NOTE_WARNING, "energy.disagree",
            "%s: the energy counter and integrated power disagree for %s (on GPU %s, %s against %s "
            "in all). The counter is reported, and the range covers both.",
            gpus.names, units_duration(gpus.first->check.disagreed_s).text,
            summary_gpu_label(summary, gpus.first).text,
            units_energy(gpus.first->check.counter_j).text,
            units_energy(gpus.first->check.power_j).text);
    if ((gpus = gpus_where(summary, was_stuck)).first)
        notes_add(
            list, NOTE_WARNING, "energy.counter_stuck",
            "%s: the energy counter stood still or failed for %s, so integrated power stands in "
            "for it.",
            gpus.names, units_duration(gpus.first->stuck_s).text);
    if ((gpus = gpus_where(summary, was_reset)).first)
        notes_add(
            list, NOTE_WARNING, "energy.counter_reset",
            "%s: the energy counter started again, as after a driver reload. Integrated power "
            "stands in across that moment.",
            gpus.names);
    if ((gpus = gpus_where(summary, has_assumed_sensor)).first)
        notes_add(list, NOTE_INFO, "energy.sensor_assumed",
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

    if ((gpus = gpus_where(summary, has_strangers)).first)
        notes_add(list, NOTE_WARNING, "gpu.shared",
                  "%s: shared with other processes. Energy and use are the whole board's, theirs "
                  "included.",
                  gpus.names);
    if ((gpus = gpus_where(summary, is_split)).first)
        notes_add(
            list, NOTE_WARNING, "gpu.split",
            "%s: the board is divided (MIG slices, partitions or dies), and has one power sensor. "
            "Energy is the whole board's, counted once.",
            gpus.names);
    if ((gpus = gpus_where(summary, is_counted_elsewhere)).first)
        notes_add(list, NOTE_INFO, "gpu.twin",
                  "%s: the energy is in the figure of the board's other die.", gpus.names);
}

static void about_missing_figures(const struct summary *summary, const struct gpu_summary *gpu,
                                  json_t *list)
{
    const struct {
        double value;
        const char *name;
    } figures[] = {
        {gpu->busy, "utilisation"},
        {gpu->peak_w, "power"},
        {gpu->limit_w, "power limit"},
        {gpu->memory_total_bytes, "memory size"},
        {gpu->peak_memory_bytes, "memory in use"},
        {gpu->job_peak_memory_bytes, "the command's memory"},
        {gpu->peak_temperature_c, "temperature"},
        {gpu->clock_hz, "clock"},
        {gpu->memory_clock_hz, "memory clock"},
        {gpu->throttled[0], "throttling"},
        {gpu->check.counter_j > 0 ? 0 : NAN, "both a counter and power to compare"},
    };
    char missing[256] = "";

    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (isnan(figures[i].value))
            text_append(missing, sizeof(missing), "%s%s", *missing ? ", " : "", figures[i].name);
    if (*missing)
        notes_add(list, NOTE_INFO, "gpu.unreported", "GPU %s: %s did not give %s.%s",
                  summary_gpu_label(summary, gpu).text,
                  run_is_imported(summary->run) ? "the imported file" : "its driver", missing,
                  json_array_size(json_object_get(gpu->about, "slices")) > 0
                      ? " With MIG on, no GPU reports utilisation."
                      : "");
}

static const char *gap_remedy(const struct meter_summary *meter)
{
    if (meter->is_traffic)
        return "That time is missing from its total.";
    if (isnan(meter->joules))
        return "That is too long to give a total.";
    return "That time is counted at its mean power.";
}

static void about_meters(const struct summary *summary, json_t *list)
{
    size_t limit = json_array_size(list) + MAX_ALIKE;

    for (size_t i = 0; i < summary->meter_count && json_array_size(list) < limit; i++) {
        const struct meter_summary *meter = &summary->meters[i];
        bool several = summary->node_count > 1;

        if (meter->unknown_s > 0 && summary->state != RUN_RUNNING && !meter->node->cut_short)
            notes_add(
                list,
                meter->unknown_s > NOTABLE_GAP_S || !meter->is_traffic ? NOTE_WARNING : NOTE_INFO,
                "node.gap", "%s%s%s: for %s it could not be read, or moved as no counter can. %s",
                meter->name, several ? " on " : "", several ? meter->node->name : "",
                units_duration(meter->unknown_s).text, gap_remedy(meter));
    }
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
    about_meters(summary, list);

    size_t limit = json_array_size(list) + MAX_ALIKE;
    for (size_t i = 0; i < summary->gpu_count && json_array_size(list) < limit; i++)
        about_missing_figures(summary, &summary->gpus[i], list);
    if (some_task_is_unsampled(summary))
        notes_add(list, NOTE_INFO, "process.unsampled",
                  "CPU frequency and peak use need a sample taken while the command computes.");
    return list;
}
