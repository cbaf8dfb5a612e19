#include "report/tally.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

/* CPU time comes in steps of a scheduler tick, so a rate over less than this means little. */
#define SHORTEST_RATE_S 0.09

static double value_or_nan(struct reading reading, double scale)
{
    return reading.known ? (double)reading.value * scale : NAN;
}

double tally_greatest(const struct series_tally *series, size_t channel, double scale)
{
    return series ? value_or_nan(series->channels[channel].greatest, scale) : NAN;
}

double tally_least(const struct series_tally *series, size_t channel, double scale)
{
    return series ? value_or_nan(series->channels[channel].least, scale) : NAN;
}

double tally_mean(const struct series_tally *series, size_t channel, double scale)
{
    if (!series || series->channels[channel].known_s <= 0)
        return tally_greatest(series, channel, scale);
    return series->channels[channel].weighted_sum / series->channels[channel].known_s * scale;
}

/* How far this row raises a counter. */
static double added(const struct series_tally *series, const struct row *row, size_t channel,
                    double scale)
{
    return (double)rise(series->channels[channel].greatest.value, row_get(row, channel).value) *
           scale;
}

struct gpu_part_of_row {
    size_t slot;
    struct gpu_span span;
};

static void add_gpu_to_phase(struct phase *phase, double share, const void *arg)
{
    const struct gpu_part_of_row *part = arg;

    gpu_span_add(&phase->gpus[part->slot], &part->span, share);
}

/* Credit what happened between two times.  A slow driver's first and last readings can fall well
 * outside the run, and that part is not the command's. */
static void credit_gpu(struct tally *tally, size_t slot, const struct gpu_span *span,
                       int64_t from_us, int64_t to_us)
{
    int64_t inside_from_us = MAX(from_us, tally->start_us),
            inside_to_us = MIN(to_us, tally->exit_us);
    struct gpu_part_of_row part = {.slot = slot};

    if (inside_to_us <= inside_from_us)
        return;
    gpu_span_add(&part.span, span,
                 (double)(inside_to_us - inside_from_us) / (double)(to_us - from_us));
    gpu_span_add(&tally->gpus[slot].span, &part.span, 1);
    phases_spread(&tally->phases, inside_from_us, inside_to_us, add_gpu_to_phase, &part);
}

static void take_gpu_row(struct tally *tally, const struct series_tally *series,
                         const struct row *row, int64_t from_us)
{
    struct gpu_tally *gpu = &tally->gpus[series->slot];
    struct reading busy = row_get(row, GPU_BUSY_PERCENT);
    double seconds = clock_seconds(row->time_us - from_us);
    const struct gpu_span energy = {
        .joules = added(series, row, GPU_ENERGY_MJ, 1e-3),
        .counter_s = added(series, row, GPU_COUNTER_MS, 1e-3),
        .integrated_s = added(series, row, GPU_INTEGRATED_MS, 1e-3),
    };

    /* Energy can be settled late, so it may reach further back than the row before. */
    double covered_us = fmin((energy.counter_s + energy.integrated_s) * 1e6, (double)row->time_us);
    credit_gpu(tally, series->slot, &energy, MIN(from_us, row->time_us - (int64_t)covered_us),
               row->time_us);
    if (busy.known)
        credit_gpu(tally, series->slot,
                   &(struct gpu_span){.busy_s = seconds * (double)MIN(busy.value, 100) / 100,
                                      .busy_known_s = seconds},
                   from_us, row->time_us);
    for (int bit = 0; bit < THROTTLE_BIT_COUNT; bit++)
        gpu->throttled_s[bit] += row_get(row, GPU_THROTTLE).value >> bit & 1 ? seconds : 0;
    cross_check_add(&gpu->check, added(series, row, GPU_CHECK_COUNTER_MJ, 1e-3),
                    added(series, row, GPU_CHECK_POWER_MJ, 1e-3), seconds,
                    (double)row_get(row, GPU_POWER_MAX_MW).value / 1000);
}

static void add_task_to_phase(struct phase *phase, double share, const void *arg)
{
    const struct task_span *span = arg;

    phase->task.cpu_s += share * span->cpu_s;
    phase->task.read_bytes += share * span->read_bytes;
    phase->task.written_bytes += share * span->written_bytes;
}

static void take_task_row(struct tally *tally, const struct series_tally *series,
                          const struct row *row, int64_t from_us)
{
    struct reading mhz = row_get(row, TASK_CPU_MHZ);
    double seconds = clock_seconds(row->time_us - from_us);
    const struct task_span span = {
        .cpu_s = added(series, row, TASK_CPU_US, 1e-6),
        .read_bytes = added(series, row, TASK_READ_BYTES, 1),
        .written_bytes = added(series, row, TASK_WRITE_BYTES, 1),
    };

    phases_spread(&tally->phases, from_us, row->time_us, add_task_to_phase, &span);
    if (seconds >= SHORTEST_RATE_S)
        tally->peak_cpu_cores = fmax(tally->peak_cpu_cores, span.cpu_s / seconds);
    if (mhz.known) {
        tally->clock_sum_mhz += (double)mhz.value * span.cpu_s;
        tally->clock_cpu_s += span.cpu_s;
    }
}

static void rank_process(struct tally *tally, const struct series_tally *series)
{
    struct process_tally process = {series->about, tally_greatest(series, TASK_CPU_US, 1e-6),
                                    tally_greatest(series, TASK_RSS_KIB, KIB)};
    struct process_tally *list = tally->busiest;
    size_t at = 0;

    if (isnan(process.cpu_s))
        return;

    /* After exec a process goes on in a new series, with the same counters. */
    while (at < tally->busiest_count && !json_equal(json_object_get(list[at].about, "pid"),
                                                    json_object_get(process.about, "pid")))
        at++;
    if (at == TALLY_BUSIEST)
        at--;
    if (at == tally->busiest_count)
        tally->busiest_count++;
    else if (list[at].cpu_s > process.cpu_s)
        return;
    json_decref(list[at].about);
    for (; at > 0 && list[at - 1].cpu_s < process.cpu_s; at--)
        list[at] = list[at - 1];
    list[at] = process;
    json_incref(process.about);
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct tally *tally = (struct tally *)sink;
    struct series_tally *series = idmap_get(&tally->series, row->series);

    if (!series)
        return;
    if (row->present == 0) {
        if (series->kind == SERIES_PROCESS) {
            rank_process(tally, series);
            json_decref(series->about);
            idmap_remove(&tally->series, row->series);
        }
        return;
    }

    /* The first row is normally all zeros.  If it is not, the rows before it were lost. */
    int64_t from_us = MIN(series->has_rows ? series->last_us : row->time_us, row->time_us);
    if (series->kind == SERIES_GPU)
        take_gpu_row(tally, series, row, from_us);
    else if (series == tally->task)
        take_task_row(tally, series, row, from_us);

    for (size_t i = 0; i < schemas[series->kind].channel_count; i++) {
        struct channel_tally *channel = &series->channels[i];
        double seconds = clock_seconds(row->time_us - from_us);

        channel->latest = row_get(row, i);
        if (!channel->latest.known)
            continue;
        reading_keep_min(&channel->least, channel->latest);
        reading_keep_max(&channel->greatest, channel->latest);
        channel->weighted_sum += (double)channel->latest.value * seconds;
        channel->known_s += seconds;
    }
    series->has_rows = true;
    series->last_us = row->time_us;
    tally->last_us = MAX(tally->last_us, row->time_us);
}

static bool has_room(const struct tally *tally, enum series_kind kind)
{
    if (kind == SERIES_GPU)
        return tally->gpu_count < REPORT_MAX_GPUS;
    if (kind == SERIES_TASK)
        return !tally->task;
    return kind == SERIES_PROCESS ||
           (kind != SERIES_KIND_COUNT && tally->meter_count < TALLY_MAX_METERS);
}

static void take_series(struct tally *tally, json_t *about)
{
    enum series_kind kind = schema_kind_named(json_text_at(about, "kind"));
    uint32_t id = (uint32_t)json_reading_at(about, "id").value;

    if (!has_room(tally, kind) || idmap_get(&tally->series, id))
        return;

    struct series_tally *series =
        idmap_add(&tally->series, id,
                  sizeof(*series) + schemas[kind].channel_count * sizeof(series->channels[0]));
    if (!series)
        return;
    series->about = json_incref(about);
    series->kind = kind;
    if (kind == SERIES_GPU) {
        series->slot = tally->gpu_count++;
        tally->gpus[series->slot].series = series;
        tally->gpus[series->slot].check.lag_s = (fmax(json_real_at(about, "period_us"), 0) +
                                                 fmax(json_real_at(about, "window_us"), 0)) /
                                                1e6;
    } else if (kind == SERIES_TASK) {
        tally->task = series;
    } else if (kind != SERIES_PROCESS) {
        tally->meters[tally->meter_count++] = series;
    }
}

static void take_note(struct tally *tally, json_t *note)
{
    for (size_t i = 0; i < json_array_size(tally->notes); i++)
        if (json_equal(json_array_get(tally->notes, i), note))
            return;
    if (json_array_size(tally->notes) < TALLY_MAX_NOTES)
        json_array_append(tally->notes, note);
}

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct tally *tally = (struct tally *)sink;
    int64_t time_us = fact_time_us(body, "time_us");

    tally->last_us = MAX(tally->last_us, time_us);
    if (type == FRAME_RUN && !tally->run && time_us >= 0) {
        tally->run = json_incref(body);
        tally->start_us = time_us;
        phases_mark(&tally->phases, NULL, time_us);
    } else if (type == FRAME_EXIT && !tally->exit && time_us >= 0) {
        tally->exit = json_incref(body);
        tally->exit_us = time_us;
    } else if (type == FRAME_END && !tally->end) {
        tally->end = json_incref(body);
    } else if (type == FRAME_MARK && time_us >= 0) {
        phases_mark(&tally->phases, json_text_at(body, "name"), time_us);
    } else if (type == FRAME_SERIES) {
        take_series(tally, body);
    } else if (type == FRAME_NOTE) {
        take_note(tally, body);
    }
}

struct tally *tally_new(void)
{
    struct tally *tally = calloc(1, sizeof(*tally));

    if (tally) {
        tally->sink = (struct sink){on_fact, on_row};
        tally->notes = json_array();
        tally->start_us = -1;
        tally->exit_us = NEVER_US;
        tally->peak_cpu_cores = NAN;
    }
    return tally;
}

void tally_finish(struct tally *tally)
{
    for (size_t i = 0; i < tally->series.capacity; i++) {
        const struct series_tally *series = tally->series.slots[i].value;

        if (series && series->kind == SERIES_PROCESS)
            rank_process(tally, series);
    }
    for (size_t i = 0; i < tally->gpu_count; i++)
        cross_check_settle(&tally->gpus[i].check);
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    for (size_t i = 0; i < tally->series.capacity; i++)
        if (tally->series.slots[i].value)
            json_decref(((struct series_tally *)tally->series.slots[i].value)->about);
    for (size_t i = 0; i < tally->busiest_count; i++)
        json_decref(tally->busiest[i].about);
    idmap_free(&tally->series);
    phases_free(&tally->phases);
    json_decref(tally->run);
    json_decref(tally->exit);
    json_decref(tally->end);
    json_decref(tally->notes);
    free(tally);
}
