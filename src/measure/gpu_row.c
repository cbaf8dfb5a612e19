#include "measure/gpu_row.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

static void keep_greatest(struct row *row, size_t channel, struct reading reading)
{
    reading_keep_max(&reading, row_get(row, channel));
    row_set(row, channel, reading);
}

static void add_metric(struct gpu_row *next, enum gpu_metric metric, uint64_t value)
{
    struct running_mean *mean = &next->means[metric];
    size_t channel = gpu_channel_of(metric);
    struct row *row = &next->status;

    switch (gpu_metrics[metric].fold) {
    case FOLD_MEAN:
        mean->sum += value;
        mean->count++;
        row_set(row, channel, reading_of(mean->sum / mean->count));
        break;
    case FOLD_GREATEST:
        keep_greatest(row, channel, reading_of(value));
        break;
    case FOLD_LATEST:
        row_set(row, channel, reading_of(value));
        break;
    case FOLD_ANY_BIT:
        row_set(row, channel, reading_of(value | row_get(row, channel).value));
        break;
    }
}

void gpu_row_add_status(struct gpu_row *next, const struct gpu_status *status)
{
    if (next->is_stored) {
        next->status.present = 0;
        memset(next->means, 0, sizeof(next->means));
        next->is_stored = false;
    }
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++)
        if (status->of[metric].known)
            add_metric(next, metric,
                       status->of[metric].value / gpu_metrics[metric].unit->read_per_stored);
}

void gpu_row_add_owners(struct gpu_row *next, const struct gpu_owners *owners)
{
    keep_greatest(&next->status, GPU_OTHER_PROCESSES, owners->other_processes);
    keep_greatest(&next->status, GPU_JOB_PROCESSES, owners->job_processes);
    keep_greatest(&next->status, GPU_JOB_MEMORY_KIB, reading_scale(owners->job_peak_bytes, 1, KIB));
}

static struct reading millijoules(double joules)
{
    return reading_of((uint64_t)llround(joules * 1000));
}

static struct reading milliseconds(int64_t us)
{
    return reading_of((uint64_t)(us / MS_US));
}

struct row gpu_row_take(struct gpu_row *next, struct energy *energy)
{
    struct row row = next->status;

    next->stored_j = fmax(next->stored_j, energy->joules);
    next->is_stored = true;
    row_set(&row, GPU_ENERGY_MJ, millijoules(next->stored_j));
    row_set(&row, GPU_COUNTER_MS, milliseconds(energy->counter_us));
    row_set(&row, GPU_INTEGRATED_MS, milliseconds(energy->integrated_us));
    row_set(&row, GPU_CHECK_COUNTER_MJ, millijoules(energy->check_counter_j));
    row_set(&row, GPU_CHECK_POWER_MJ, millijoules(energy->check_power_j));
    row_set(&row, GPU_POWER_MIN_MW, reading_scale(energy->least_uw, 1, 1000));
    row_set(&row, GPU_POWER_MAX_MW, reading_scale(energy->greatest_uw, 1, 1000));
    row_set(&row, GPU_STUCK_MS, milliseconds(energy->stuck_us));
    row_set(&row, GPU_RESETS, reading_of(energy->resets));
    energy->least_uw = (struct reading){0};
    energy->greatest_uw = (struct reading){0};
    return row;
}
