#include "record/sample.h"

#include <math.h>

#include "base/clock.h"

#define LONGEST_REFRESH_S 0.11

#define GPU (1U << SERIES_GPU)
#define TASK (1U << SERIES_TASK)
#define PROCESS (1U << SERIES_PROCESS)
#define METER (1U << SERIES_METER)
#define TRAFFIC (1U << SERIES_TRAFFIC)
#define STEP (1U << SERIES_STEP)

static const struct quantity_spec quantities[Q_FIRST_METRIC] = {
    [Q_ENERGY] = {"energy_joules", GPU | METER, true, 4},
    [Q_POWER] = {"power_watts", GPU | METER, false, 3},
    [Q_POWER_MIN] = {"min_power_watts", GPU, false, 3},
    [Q_POWER_MAX] = {"peak_power_watts", GPU, false, 3},
    [Q_JOB_GPU_MEMORY] = {"job_gpu_memory_bytes", GPU, false, 0},
    [Q_THROTTLED_BY_POWER] = {"throttled_by_power_flag", GPU, false, 0},
    [Q_THROTTLED_BY_HEAT] = {"throttled_by_heat_flag", GPU, false, 0},
    [Q_THROTTLED_BY_HARDWARE] = {"throttled_by_hardware_flag", GPU, false, 0},
    [Q_JOB_PROCESSES] = {"job_process_count", GPU, false, 0},
    [Q_OTHER_PROCESSES] = {"other_process_count", GPU, false, 0},
    [Q_CPU_TIME] = {"cpu_seconds", TASK | PROCESS, true, 6},
    [Q_CPU_CORES] = {"cpu_cores", TASK | PROCESS, false, 3},
    [Q_SYSTEM_TIME] = {"system_seconds", TASK, true, 6},
    [Q_CPU_CLOCK] = {"cpu_clock_hertz", TASK, false, 0},
    [Q_RSS] = {"rss_bytes", TASK | PROCESS, false, 0},
    [Q_PSS] = {"pss_bytes", TASK, false, 0},
    [Q_VIRTUAL] = {"virtual_bytes", TASK | PROCESS, false, 0},
    [Q_PROCESSES] = {"process_count", TASK, false, 0},
    [Q_MINOR_FAULTS] = {"minor_fault_count", TASK | PROCESS, true, 0},
    [Q_MAJOR_FAULTS] = {"major_fault_count", TASK | PROCESS, true, 0},
    [Q_READ] = {"read_bytes", TASK | PROCESS, true, 0},
    [Q_WRITTEN] = {"written_bytes", TASK | PROCESS, true, 0},
    [Q_STORAGE_READ] = {"storage_read_bytes", TASK, true, 0},
    [Q_STORAGE_WRITTEN] = {"storage_written_bytes", TASK, true, 0},
    [Q_CGROUP_MEMORY] = {"cgroup_memory_bytes", STEP, false, 0},
    [Q_NEW_PEAK] = {"new_peak_memory_bytes", TASK | STEP, false, 0},
    [Q_IN] = {"in_bytes", TRAFFIC, true, 0},
    [Q_OUT] = {"out_bytes", TRAFFIC, true, 0},
};

/* The quantities that are one channel in another unit. */
static const struct conversion {
    unsigned kinds;
    size_t channel;
    enum quantity quantity;
    double scale;
} conversions[] = {
    {GPU, GPU_ENERGY_MJ, Q_ENERGY, 1e-3},
    {GPU, GPU_POWER_MIN_MW, Q_POWER_MIN, 1e-3},
    {GPU, GPU_POWER_MAX_MW, Q_POWER_MAX, 1e-3},
    {GPU, GPU_JOB_MEMORY_KIB, Q_JOB_GPU_MEMORY, KIB},
    {GPU, GPU_JOB_PROCESSES, Q_JOB_PROCESSES, 1},
    {GPU, GPU_OTHER_PROCESSES, Q_OTHER_PROCESSES, 1},
    {TASK | PROCESS, TASK_CPU_US, Q_CPU_TIME, 1e-6},
    {TASK | PROCESS, TASK_RSS_KIB, Q_RSS, KIB},
    {TASK | PROCESS, TASK_VIRTUAL_KIB, Q_VIRTUAL, KIB},
    {TASK | PROCESS, TASK_MINOR_FAULTS, Q_MINOR_FAULTS, 1},
    {TASK | PROCESS, TASK_MAJOR_FAULTS, Q_MAJOR_FAULTS, 1},
    {TASK | PROCESS, TASK_READ_BYTES, Q_READ, 1},
    {TASK | PROCESS, TASK_WRITE_BYTES, Q_WRITTEN, 1},
    {TASK, TASK_SYSTEM_MS, Q_SYSTEM_TIME, 1e-3},
    {TASK, TASK_CPU_MHZ, Q_CPU_CLOCK, 1e6},
    {TASK, TASK_STORAGE_READ_KIB, Q_STORAGE_READ, KIB},
    {TASK, TASK_STORAGE_WRITE_KIB, Q_STORAGE_WRITTEN, KIB},
    {TASK, TASK_PROCESSES, Q_PROCESSES, 1},
    {TASK, TASK_PSS_KIB, Q_PSS, KIB},
    {TASK, TASK_LARGEST_RSS_KIB, Q_NEW_PEAK, KIB},
    {STEP, STEP_MEMORY_KIB, Q_CGROUP_MEMORY, KIB},
    {STEP, STEP_PEAK_KIB, Q_NEW_PEAK, KIB},
    {METER, METER_ENERGY_MJ, Q_ENERGY, 1e-3},
    {TRAFFIC, TRAFFIC_IN_BYTES, Q_IN, 1},
    {TRAFFIC, TRAFFIC_OUT_BYTES, Q_OUT, 1},
};

struct quantity_spec quantity_spec(enum quantity quantity)
{
    if (quantity < Q_FIRST_METRIC)
        return quantities[quantity];

    const struct gpu_metric_spec *metric = &gpu_metrics[quantity - Q_FIRST_METRIC];
    return (struct quantity_spec){
        .name = metric->csv_column, .kinds = GPU, .decimals = metric->unit->decimals};
}

bool quantity_is_amount(enum quantity quantity)
{
    return quantity < Q_FIRST_METRIC && quantities[quantity].is_amount;
}

/* Return by how much a channel is above the highest value that it has had. */
static double take_rise(struct sample_state *state, const struct row *row, size_t channel)
{
    uint64_t added = rise(state->highest[channel], row_get(row, channel).value);

    state->highest[channel] += added;
    return (double)added;
}

static void derive_power(double *of, double covered_s)
{
    if (covered_s > 0)
        of[Q_POWER] = of[Q_ENERGY] / covered_s;
    else
        of[Q_POWER] = (of[Q_POWER_MIN] + of[Q_POWER_MAX]) / 2;

    /* In a short row, one refresh of the counter more or less gives a mean that was never drawn. */
    double nearest_w = fmin(fmax(of[Q_POWER], of[Q_POWER_MIN]), of[Q_POWER_MAX]);
    if (fabs(nearest_w - of[Q_POWER]) * covered_s <= LONGEST_REFRESH_S * of[Q_POWER_MAX])
        of[Q_POWER] = nearest_w;
    if (of[Q_POWER] < of[Q_POWER_MIN])
        of[Q_POWER_MIN] = of[Q_POWER];
    if (of[Q_POWER] > of[Q_POWER_MAX])
        of[Q_POWER_MAX] = of[Q_POWER];
    if (isnan(of[Q_POWER]) && of[Q_ENERGY] == 0)
        of[Q_ENERGY] = NAN;
}

static void derive_gpu(struct sample *sample, struct sample_state *state, const struct row *row)
{
    double covered_ms =
        take_rise(state, row, GPU_COUNTER_MS) + take_rise(state, row, GPU_INTEGRATED_MS);
    struct reading throttle = row_get(row, GPU_THROTTLE);

    derive_power(sample->of, covered_ms / 1e3);
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        struct reading stored = row_get(row, gpu_channel_of(metric));

        if (stored.known)
            sample->of[quantity_of(metric)] =
                (double)stored.value * gpu_metric_stored_scale(metric);
    }
    if (!throttle.known)
        return;
    for (int bit = 0; bit < THROTTLE_BIT_COUNT; bit++)
        sample->of[Q_THROTTLED_BY_POWER + bit] = (double)(throttle.value >> bit & 1);
}

/* A meter that could not be read keeps its total, which must not pass for no use at all. */
static void derive_meter(struct sample *sample, double unknown_s)
{
    double seconds = clock_seconds(sample->to_us - sample->from_us);
    double *of = sample->of;
    bool has_risen = fmax(of[Q_ENERGY], of[Q_IN] + of[Q_OUT]) > 0;

    if (unknown_s > seconds / 2 && !has_risen) {
        of[Q_ENERGY] = NAN;
        of[Q_IN] = NAN;
        of[Q_OUT] = NAN;
    }
    if (seconds > unknown_s)
        of[Q_POWER] = of[Q_ENERGY] / (seconds - unknown_s);
}

void sample_from_row(struct sample *sample, struct sample_state *state, enum series_kind kind,
                     const struct row *row, int64_t from_us)
{
    double *of = sample->of;

    sample->from_us = from_us;
    sample->to_us = row->time_us;
    sample->is_gap = false;
    sample->follows_gap = false;
    for (size_t i = 0; i < QUANTITY_COUNT; i++)
        of[i] = NAN;
    for (size_t i = 0; i < COUNT_OF(conversions); i++) {
        const struct conversion *conversion = &conversions[i];

        if (!(conversion->kinds >> kind & 1) || !row_get(row, conversion->channel).known)
            continue;

        double added = take_rise(state, row, conversion->channel);
        if (quantity_is_amount(conversion->quantity))
            of[conversion->quantity] = added * conversion->scale;
        else if (conversion->quantity != Q_NEW_PEAK || added > 0)
            of[conversion->quantity] = (double)row->values[conversion->channel] * conversion->scale;
    }
    if (kind == SERIES_GPU)
        derive_gpu(sample, state, row);
    else if (kind == SERIES_METER)
        derive_meter(sample, take_rise(state, row, METER_UNKNOWN_MS) / 1e3);
    else if (kind == SERIES_TRAFFIC)
        derive_meter(sample, take_rise(state, row, TRAFFIC_UNKNOWN_MS) / 1e3);
    else if (row->time_us > from_us)
        of[Q_CPU_CORES] = of[Q_CPU_TIME] / clock_seconds(row->time_us - from_us);
}

void sample_narrow(struct sample *sample, int64_t from_us, int64_t to_us)
{
    if (to_us - from_us < sample->to_us - sample->from_us) {
        double share = (double)(to_us - from_us) / (double)(sample->to_us - sample->from_us);

        for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++)
            if (quantity_is_amount(quantity))
                sample->of[quantity] *= share;
    }
    sample->from_us = from_us;
    sample->to_us = to_us;
}

void sample_make_gap(struct sample *sample)
{
    sample->is_gap = true;
    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++)
        if (!quantity_is_amount(quantity))
            sample->of[quantity] = NAN;
}

bool sample_is_empty(const struct sample *sample)
{
    bool is_instant = sample->to_us == sample->from_us;

    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++) {
        double value = sample->of[quantity];

        /* An amount of nothing in no time says nothing. */
        if (is_instant && quantity_is_amount(quantity) && !(value > 0))
            continue;
        if (!isnan(value))
            return false;
    }
    return true;
}
