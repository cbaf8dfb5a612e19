#include "report/summary.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "report/remarks.h"

enum { NOISE_PERCENT = 2 }; /* of use, which an idle GPU can show */

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

/* The sampler sees processes that outlive the command.  The supervisor's totals survive a sampler
 * that was killed.  Neither can count too much. */
static double task_total(const struct tally *tally, enum task_channel channel, double scale)
{
    const char *name = schemas[SERIES_TASK].channels[channel].name;

    return fmax(tally_greatest(tally->task, channel, scale),
                json_real_at(tally->exit, name) * scale);
}

static void judge_task(struct summary *summary, const struct tally *tally)
{
    summary->cpus = json_real_at(tally->run, "cpus");
    summary->cpu_s = task_total(tally, TASK_CPU_US, 1e-6);
    summary->system_s = task_total(tally, TASK_SYSTEM_MS, 1e-3);
    summary->system_s = summary->system_s > summary->cpu_s ? summary->cpu_s : summary->system_s;
    summary->cpu_hz = ratio(tally->clock_sum_mhz * 1e6, tally->clock_cpu_s);
    summary->minor_faults = task_total(tally, TASK_MINOR_FAULTS, 1);
    summary->major_faults = task_total(tally, TASK_MAJOR_FAULTS, 1);
    summary->read_bytes = task_total(tally, TASK_READ_BYTES, 1);
    summary->written_bytes = task_total(tally, TASK_WRITE_BYTES, 1);
    summary->storage_read_bytes = task_total(tally, TASK_STORAGE_READ_KIB, KIB);
    summary->storage_written_bytes = task_total(tally, TASK_STORAGE_WRITE_KIB, KIB);
}

static void judge_memory(struct summary *summary, const struct tally *tally)
{
    const struct series_tally *task = tally->task;

    /* Only if the sampler was there at the end, and the cgroup was still the command's alone. */
    summary->memory_from_cgroup = task && task->channels[TASK_CGROUP_PEAK_KIB].latest.known &&
                                  (!tally->exit || task->last_us >= tally->exit_us);
    summary->peak_memory_bytes = summary->memory_from_cgroup
                                     ? tally_greatest(task, TASK_CGROUP_PEAK_KIB, KIB)
                                     : fmax(task_total(tally, TASK_LARGEST_RSS_KIB, KIB),
                                            tally_greatest(task, TASK_PSS_KIB, KIB));
    summary->requested_memory_bytes = json_real_at(tally->run, "memory_requested_bytes");
    summary->memory_limit_bytes = json_real_at(task ? task->about : NULL, "memory_limit_bytes");
}

static struct estimate estimate_span(const struct gpu_summary *gpu, const struct gpu_span *span,
                                     double seconds, size_t occurrences)
{
    /* When the two sources disagreed is not kept, so a phase bears its share by time. */
    double share = fmin(ratio(seconds, gpu->check.disagreed_s), 1);

    return estimate_energy(&(struct evidence){
        .span = *span,
        .seconds = seconds,
        .occurrences = occurrences,
        .period_s = gpu->period_s,
        .window_s = gpu->window_s,
        .least_w = gpu->least_w,
        .greatest_w = gpu->peak_w,
        .limit_w = gpu->limit_w,
        .counter_over_j = share * gpu->check.counter_over_j,
        .power_over_j = share * gpu->check.power_over_j,
    });
}

static void judge_owners(struct gpu_summary *gpu, const struct series_tally *series, double wall_s)
{
    /* "Never" means something only if we watched for nearly all the run. */
    bool owners_watched = series->channels[GPU_JOB_PROCESSES].known_s >= 0.9 * wall_s;
    bool use_watched = series->channels[GPU_BUSY_PERCENT].known_s >= 0.9 * wall_s;
    bool was_busy = tally_greatest(series, GPU_BUSY_PERCENT, 1) > NOISE_PERCENT;
    double job_bytes = tally_greatest(series, GPU_JOB_MEMORY_KIB, KIB);

    gpu->has_strangers = tally_greatest(series, GPU_OTHER_PROCESSES, 1) > 0;
    gpu->shared = gpu->has_strangers || json_is_true(json_object_get(series->about, "split"));
    gpu->never_busy = use_watched && !was_busy;

    /* Work with no process to show for it was done by one that lived between two readings. */
    gpu->never_used = owners_watched && tally_greatest(series, GPU_JOB_PROCESSES, 1) == 0 &&
                      (gpu->has_strangers || !was_busy);
    gpu->job_peak_memory_bytes = job_bytes > 0 || gpu->never_used ? job_bytes : NAN;
}

static struct gpu_summary judge_gpu(const struct gpu_tally *tally, double wall_s)
{
    const struct series_tally *series = tally->series;
    struct gpu_summary gpu = {
        .about = series->about,
        .index = (unsigned)json_reading_at(series->about, "index").value,
        .counted_elsewhere = *json_text_at(series->about, "counted_with"),
        .check = tally->check,
        .period_s = fmax(json_real_at(series->about, "period_us") / 1e6, 0),
        .window_s = fmax(json_real_at(series->about, "window_us") / 1e6, 0),
        .stuck_s = tally_greatest(series, GPU_STUCK_MS, 1e-3),
        .resets = tally_greatest(series, GPU_RESETS, 1),
        .least_w = tally_least(series, GPU_POWER_MIN_MW, 1e-3),
        .peak_w = tally_greatest(series, GPU_POWER_MAX_MW, 1e-3),
        .limit_w = json_real_at(series->about, "power_limit_mw") / 1000,
        .busy = ratio(tally->span.busy_s, tally->span.busy_known_s),
        .memory_total_bytes = json_real_at(series->about, "memory_total_bytes"),
        .peak_memory_bytes = tally_greatest(series, GPU_MEMORY_KIB, KIB),
        .peak_temperature_c = tally_greatest(series, GPU_TEMPERATURE_C, 1),
        .clock_hz = tally_mean(series, GPU_CLOCK_MHZ, 1e6),
        .memory_clock_hz = tally_mean(series, GPU_MEMORY_CLOCK_MHZ, 1e6),
    };

    for (int bit = 0; bit < THROTTLE_BIT_COUNT; bit++)
        gpu.throttled[bit] = ratio(tally->throttled_s[bit], series->channels[GPU_THROTTLE].known_s);
    judge_owners(&gpu, series, wall_s);
    gpu.energy = estimate_span(&gpu, &tally->span, wall_s, 1);
    gpu.mean_w = ratio(gpu.energy.joules, wall_s);
    return gpu;
}

static void judge_gpus(struct summary *summary, const struct tally *tally)
{
    struct gpu_span all = {0};

    summary->gpu_energy = estimate_none();
    summary->gpu_count = tally->gpu_count;
    for (size_t i = 0; i < tally->gpu_count; i++) {
        summary->gpus[i] = judge_gpu(&tally->gpus[i], summary->wall_s);
        if (!summary->gpus[i].counted_elsewhere)
            estimate_add(&summary->gpu_energy, &summary->gpus[i].energy);
        gpu_span_add(&all, &tally->gpus[i].span, 1);
    }
    summary->gpu_busy = ratio(all.busy_s, all.busy_known_s);
}

static struct phase_summary judge_phase(const struct summary *summary, const struct phase *phase,
                                        int64_t end_us)
{
    struct phase_summary judged = {
        .phase = phase,
        .start_s = clock_seconds(MAX(phase->first_us - summary->tally->start_us, 0)),
        .seconds = phase_seconds(&summary->tally->phases, phase, end_us),
        .energy = estimate_none(),
    };
    struct gpu_span all = {0};

    for (size_t i = 0; i < summary->gpu_count; i++) {
        const struct estimate part =
            estimate_span(&summary->gpus[i], &phase->gpus[i], judged.seconds, phase->count);

        if (!summary->gpus[i].counted_elsewhere)
            estimate_add(&judged.energy, &part);
        gpu_span_add(&all, &phase->gpus[i], 1);
    }
    judged.busy = ratio(all.busy_s, all.busy_known_s);
    return judged;
}

static struct meter_summary judge_meter(const struct series_tally *series, int64_t end_us,
                                        double wall_s)
{
    bool traffic = series->kind == SERIES_TRAFFIC;
    double unknown_s =
        tally_greatest(series, traffic ? TRAFFIC_UNKNOWN_MS : METER_UNKNOWN_MS, 1e-3) +
        clock_seconds(MAX(end_us - series->last_us, 0));
    bool measured = unknown_s < wall_s * 0.99;

    return (struct meter_summary){
        .name = json_text_at(series->about, "name"),
        .covers = json_text_at(series->about, "covers"),
        .source = json_text_at(series->about, "source"),
        .is_traffic = traffic,
        .joules = measured && !traffic ? tally_greatest(series, METER_ENERGY_MJ, 1e-3) : NAN,
        .in_bytes = measured && traffic ? tally_greatest(series, TRAFFIC_IN_BYTES, 1) : NAN,
        .out_bytes = measured && traffic ? tally_greatest(series, TRAFFIC_OUT_BYTES, 1) : NAN,
        .unknown_s = fmin(unknown_s, wall_s),
    };
}

/* Two sources measure the same sockets, so only the first that does is added up. */
static double add_sockets(const struct summary *summary, const char *covers)
{
    const char *source = NULL;
    double joules = 0;

    for (const struct meter_summary *meter = summary->meters;
         meter < summary->meters + summary->meter_count; meter++) {
        if (strcmp(meter->covers, covers) != 0 || isnan(meter->joules))
            continue;
        source = source ?: meter->source;
        joules += strcmp(meter->source, source) == 0 ? meter->joules : 0;
    }
    return source ? joules : NAN;
}

static void judge_meters(struct summary *summary, const struct tally *tally, int64_t end_us)
{
    summary->node_joules = NAN;
    summary->meter_count = tally->meter_count;
    for (size_t i = 0; i < tally->meter_count; i++) {
        summary->meters[i] = judge_meter(tally->meters[i], end_us, summary->wall_s);
        if (strcmp(summary->meters[i].covers, "node") == 0 && isnan(summary->node_joules))
            summary->node_joules = summary->meters[i].joules;
    }
    summary->cpu_dram_joules = add_sockets(summary, "cpu") + fmax(add_sockets(summary, "dram"), 0);
}

double summary_traffic(const struct summary *summary, const char *covers, bool in)
{
    double sum = NAN;

    for (size_t i = 0; i < summary->meter_count; i++) {
        double bytes = in ? summary->meters[i].in_bytes : summary->meters[i].out_bytes;

        if (strcmp(summary->meters[i].covers, covers) == 0 && !isnan(bytes))
            sum = fmax(sum, 0) + bytes;
    }
    return sum;
}

struct summary *summary_new(const struct tally *tally, bool alive)
{
    struct summary *summary = calloc(1, sizeof(*summary));
    int64_t end_us = MAX(tally->exit ? tally->exit_us : tally->last_us, tally->start_us);

    if (!summary)
        return NULL;
    summary->tally = tally;
    summary->state = tally->end ? RUN_FINISHED : alive ? RUN_RUNNING : RUN_CUT_SHORT;
    summary->wall_s = clock_seconds(end_us - tally->start_us);
    summary->exit_code = json_real_at(tally->exit, "code");
    summary->exit_signal = json_real_at(tally->exit, "signal");
    summary->own_cpu_s = json_real_at(tally->end, "own_cpu_us") / 1e6;
    judge_task(summary, tally);
    judge_memory(summary, tally);
    judge_gpus(summary, tally);
    judge_meters(summary, tally, end_us);

    bool marked =
        tally->phases.count > 1 || (tally->phases.count == 1 && tally->phases.all[0]->name);
    for (size_t i = 0; marked && i < tally->phases.count; i++)
        summary->phases[summary->phase_count++] =
            judge_phase(summary, tally->phases.all[i], end_us);
    summary->warnings = warnings_about(summary);
    summary->advice = advice_about(summary);
    return summary;
}

void summary_free(struct summary *summary)
{
    if (!summary)
        return;
    json_decref(summary->warnings);
    json_decref(summary->advice);
    free(summary);
}
