#include "report/remarks.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

/* Less than this is the usual delay between two samplers, or around the last row. */
#define NOTABLE_GAP_S 0.5

struct gpu_group gpus_where(const struct summary *summary,
                            bool (*matches)(const struct gpu_summary *gpu))
{
    size_t found[REPORT_MAX_GPUS] = {0};
    struct gpu_group group = {0};

    for (size_t i = 0; i < summary->gpu_count; i++)
        if (matches(&summary->gpus[i]))
            found[group.count++] = i;
    group.first = group.count > 0 ? &summary->gpus[found[0]] : NULL;
    text_format(group.names, sizeof(group.names), "GPU%s", units_plural(group.count));
    for (size_t i = 0; i < group.count; i++)
        text_append(group.names, sizeof(group.names), "%s%u",
                    i == 0                ? " "
                    : i + 1 < group.count ? ", "
                                          : " and ",
                    summary->gpus[found[i]].index);
    return group;
}

PRINTF(4, 5)
static void add(json_t *list, enum note_level level, const char *id, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    json_array_append_new(list, note_make(level, id, fmt, args));
    va_end(args);
}

static void about_recording(const struct summary *summary, json_t *list)
{
    const struct tally *tally = summary->tally;

    if (summary->state == RUN_RUNNING)
        add(list, NOTE_INFO, "recording.running",
            "The run goes on; these figures are up to 10 s old.");
    if (summary->state == RUN_CUT_SHORT)
        add(list, NOTE_WARNING, "recording.partial",
            "The recording is partial: it stops after %s, because gpuward was killed, or the node "
            "or the disk failed. The figures cover only that time.",
            units_duration(summary->wall_s).text);
    if (tally->damage.lost_frames > 0 || tally->damage.skipped_bytes > 0)
        add(list, NOTE_WARNING, "recording.damaged",
            "The recording is damaged: %" PRIu64 " frames are lost and %" PRIu64 " bytes were "
            "skipped. Totals survive that, but peaks and phases may not.",
            tally->damage.lost_frames, tally->damage.skipped_bytes);
    if (tally->phases.overflowed)
        add(list, NOTE_WARNING, "phases.many",
            "Only %d phase names are reported apart. Leave counters out of them: 'epoch', not "
            "'epoch 17'.",
            PHASES_MAX - 2);
}

static bool has_no_energy(const struct gpu_summary *gpu)
{
    return gpu->energy.basis == BASIS_NONE && !gpu->counted_elsewhere;
}

static bool is_too_short(const struct gpu_summary *gpu)
{
    return gpu->energy.too_short;
}

static bool has_gap(const struct gpu_summary *gpu)
{
    return gpu->energy.gap_s > NOTABLE_GAP_S;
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

static void about_energy(const struct summary *summary, json_t *list)
{
    struct gpu_group gpus;

    if ((gpus = gpus_where(summary, has_no_energy)).first)
        add(list, NOTE_WARNING, "energy.missing",
            "%s: no energy was measured, so the total lacks it. %s", gpus.names,
            summary->wall_s < 0.2 ? "The run was over before the sensor moved."
                                  : "'gpuward doctor' says why.");
    if ((gpus = gpus_where(summary, is_too_short)).first)
        add(list, NOTE_WARNING, "energy.too_short",
            "The run is too short for the power sensor, so the range is wide. Repeat the work for "
            "at least %s.",
            units_duration(estimate_shortest_s(gpus.first->period_s, gpus.first->window_s)).text);
    if ((gpus = gpus_where(summary, has_gap)).first)
        add(list, NOTE_WARNING, "energy.gap",
            "%s: no readings for %s of the run. That time is counted at the mean power, and the "
            "range allows for anything from none to the power limit.",
            gpus.names, units_duration(gpus.first->energy.gap_s).text);
    if ((gpus = gpus_where(summary, disagrees)).first)
        add(list, NOTE_WARNING, "energy.disagree",
            "%s: the energy counter and integrated power disagree for %s (on GPU %u, %s against %s "
            "in all). The counter is reported, and the range covers both.",
            gpus.names, units_duration(gpus.first->check.disagreed_s).text, gpus.first->index,
            units_energy(gpus.first->check.counter_j).text,
            units_energy(gpus.first->check.power_j).text);
    if ((gpus = gpus_where(summary, was_stuck)).first)
        add(list, NOTE_WARNING, "energy.counter_stuck",
            "%s: the energy counter stood still or failed for %s, so integrated power stands in "
            "for it.",
            gpus.names, units_duration(gpus.first->stuck_s).text);
    if ((gpus = gpus_where(summary, was_reset)).first)
        add(list, NOTE_WARNING, "energy.counter_reset",
            "%s: the energy counter started again, as after a driver reload. Integrated power "
            "stands in across that moment.",
            gpus.names);
    if ((gpus = gpus_where(summary, has_assumed_sensor)).first)
        add(list, NOTE_INFO, "energy.sensor_assumed",
            "%s: no study gives this sensor's timing, so the range assumes a period of %s and a "
            "window of %s.",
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
        add(list, NOTE_WARNING, "gpu.shared",
            "%s: shared with other processes. Energy and use are the whole board's, theirs "
            "included.",
            gpus.names);
    if ((gpus = gpus_where(summary, is_split)).first)
        add(list, NOTE_WARNING, "gpu.split",
            "%s: the board is divided (MIG slices, partitions or dies), and has one power sensor. "
            "Energy is the whole board's, counted once.",
            gpus.names);
    if ((gpus = gpus_where(summary, is_counted_elsewhere)).first)
        add(list, NOTE_INFO, "gpu.twin",
            "%s: the energy is in the figure of the board's other die.", gpus.names);
}

static void about_missing_figures(const struct gpu_summary *gpu, json_t *list)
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
        add(list, NOTE_INFO, "gpu.unreported", "GPU %u: its driver did not give %s.%s", gpu->index,
            missing,
            json_array_size(json_object_get(gpu->about, "slices")) > 0
                ? " With MIG on, no GPU reports utilisation."
                : "");
}

static void about_meters(const struct summary *summary, json_t *list)
{
    for (size_t i = 0; i < summary->meter_count && summary->tally->exit; i++) {
        const struct meter_summary *meter = &summary->meters[i];

        if (meter->unknown_s > 0)
            add(list,
                meter->unknown_s > NOTABLE_GAP_S || !meter->is_traffic ? NOTE_WARNING : NOTE_INFO,
                "node.gap",
                "%s: %s is missing from its total, because it could not be read, or went back "
                "with no known range to wrap at.",
                meter->name, units_duration(meter->unknown_s).text);
    }
}

json_t *warnings_about(const struct summary *summary)
{
    json_t *list = json_array();

    about_recording(summary, list);
    for (size_t i = 0; i < json_array_size(summary->tally->notes); i++) {
        const json_t *note = json_array_get(summary->tally->notes, i);
        bool info = strcmp(json_text_at(note, "level"), "info") == 0;

        add(list, info ? NOTE_INFO : NOTE_WARNING, json_text_at(note, "id"), "%s",
            json_text_at(note, "text"));
    }
    about_energy(summary, list);
    about_sharing(summary, list);
    about_meters(summary, list);
    for (size_t i = 0; i < summary->gpu_count; i++)
        about_missing_figures(&summary->gpus[i], list);
    if (isnan(summary->cpu_hz) || isnan(summary->tally->peak_cpu_cores))
        add(list, NOTE_INFO, "process.unsampled",
            "CPU frequency and peak use need a sample taken while the command computes.");
    return list;
}
