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

const struct quantity_spec quantities[QUANTITY_COUNT] = {
    [Q_ENERGY] = {"energy_joules", GPU | METER, true, 4},
    [Q_POWER] = {"power_watts", GPU | METER, false, 3},
    [Q_POWER_MIN] = {"min_power_watts", GPU, false, 3},
    [Q_POWER_MAX] = {"peak_power_watts", GPU, false, 3},
    [Q_BUSY] = {"utilization_ratio", GPU, false, 2},
    [Q_GPU_MEMORY] = {"gpu_memory_bytes", GPU, false, 0},
    [Q_JOB_GPU_MEMORY] = {"job_gpu_memory_bytes", GPU, false, 0},
    [Q_TEMPERATURE] = {"temperature_celsius", GPU, false, 0},
    [Q_CLOCK] = {"gpu_clock_hertz", GPU, false, 0},
    [Q_MEMORY_CLOCK] = {"gpu_memory_clock_hertz", GPU, false, 0},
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
static const struct source {
    unsigned kinds;
    size_t channel;
    enum quantity quantity;
    double scale;
} sources[] = {
    {GPU, GPU_ENERGY_MJ, Q_ENERGY, 1e-3},
    {GPU, GPU_POWER_MIN_MW, Q_POWER_MIN, 1e-3},
    {GPU, GPU_POWER_MAX_MW, Q_POWER_MAX, 1e-3},
    {GPU, GPU_BUSY_PERCENT, Q_BUSY, 1e-2},
    {GPU, GPU_MEMORY_KIB, Q_GPU_MEMORY, KIB},
    {GPU, GPU_JOB_MEMORY_KIB, Q_JOB_GPU_MEMORY, KIB},
    {GPU, GPU_TEMPERATURE_C, Q_TEMPERATURE, 1},
    {GPU, GPU_CLOCK_MHZ, Q_CLOCK, 1e6},
    {GPU, GPU_MEMORY_CLOCK_MHZ, Q_MEMORY_CLOCK, 1e6},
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

static double take_rise(struct sample_state *state, const struct row *row, size_t channel)
{
    uint64_t added = rise(state->highest[channel], row_get(row, channel).value);

    state->highest[channel] += added;
    return (double)added;
}

static void derive_gpu(struct sample *sample, struct sample_state *state, const struct row *row)
{
    double covered_s =
        (take_rise(state, row, GPU_COUNTER_MS) + take_rise(state, row, GPU_INTEGRATED_MS)) / 1e3;
    struct reading throttle = row_get(row, GPU_THROTTLE);
    double *of = sample->of;

    of[Q_POWER] =
        covered_s > 0 ? of[Q_ENERGY] / covered_s : (of[Q_POWER_MIN] + of[Q_POWER_MAX]) / 2;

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
    for (int bit = 0; bit < THROTTLE_BIT_COUNT && throttle.known; bit++)
        of[Q_THROTTLED_BY_POWER + bit] = (double)(throttle.value >> bit & 1);
}

/* A meter that could not be read keeps its total, which must not pass for no use at all. */
static void derive_meter(struct sample *sample, double unknown_s)
{
    double seconds = clock_seconds(sample->to_us - sample->from_us);
    double *of = sample->of;

    if (unknown_s > seconds / 2 && !(fmax(of[Q_ENERGY], of[Q_IN] + of[Q_OUT]) > 0))
        of[Q_ENERGY] = of[Q_IN] = of[Q_OUT] = NAN;
    of[Q_POWER] = seconds > unknown_s ? of[Q_ENERGY] / (seconds - unknown_s) : NAN;
}

void sample_from_row(struct sample *sample, struct sample_state *state, enum series_kind kind,
                     const struct row *row, int64_t from_us)
{
    double *of = sample->of;

    sample->from_us = from_us;
    sample->to_us = row->time_us;
    sample->is_gap = sample->follows_gap = false;
    for (size_t i = 0; i < QUANTITY_COUNT; i++)
        of[i] = NAN;
    for (const struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
        if (!(source->kinds >> kind & 1) || !row_get(row, source->channel).known)
            continue;

        double added = take_rise(state, row, source->channel);
        if (quantities[source->quantity].is_amount)
            of[source->quantity] = added * source->scale;
        else if (source->quantity != Q_NEW_PEAK || added > 0)
            of[source->quantity] = (double)row->values[source->channel] * source->scale;
    }
    if (kind == SERIES_GPU)
        derive_gpu(sample, state, row);
    else if (kind == SERIES_METER || kind == SERIES_TRAFFIC)
        derive_meter(
            sample,
            take_rise(state, row, kind == SERIES_METER ? METER_UNKNOWN_MS : TRAFFIC_UNKNOWN_MS) /
                1e3);
    else if (row->time_us > from_us)
        of[Q_CPU_CORES] = of[Q_CPU_TIME] / clock_seconds(row->time_us - from_us);
}

void sample_narrow(struct sample *sample, int64_t from_us, int64_t to_us)
{
    if (to_us - from_us < sample->to_us - sample->from_us) {
        double share = (double)(to_us - from_us) / (double)(sample->to_us - sample->from_us);

        for (size_t i = 0; i < QUANTITY_COUNT; i++)
            sample->of[i] *= quantities[i].is_amount ? share : 1;
    }
    sample->from_us = from_us;
    sample->to_us = to_us;
}

void sample_make_gap(struct sample *sample)
{
    sample->is_gap = true;
    for (size_t i = 0; i < QUANTITY_COUNT; i++)
        sample->of[i] = quantities[i].is_amount ? sample->of[i] : NAN;
}

bool sample_is_empty(const struct sample *sample)
{
    bool instant = sample->to_us == sample->from_us;

    for (size_t i = 0; i < QUANTITY_COUNT; i++)
        if (instant && quantities[i].is_amount ? sample->of[i] > 0 : !isnan(sample->of[i]))
            return false;
    return true;
}
