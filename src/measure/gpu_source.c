/* The command's GPUs.  Power is read as often as each sensor changes, whatever the rate of rows. */
#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "gpu/energy.h"
#include "measure/source.h"

/* Utilisation is a mean over at least a sixth of a second, and the other calls are dearer. */
#define STATUS_SPACING_US (190 * MS_US)
#define STATUS_PERIOD_US SECOND_US

enum { UNTRACED_READS_TO_WARN = 3 }; /* fewer can be a process that has just exited */

_Static_assert(GPU_THROTTLED_BY_POWER == 1 << THROTTLE_POWER &&
                   GPU_THROTTLED_BY_HEAT == 1 << THROTTLE_THERMAL &&
                   GPU_THROTTLED_BY_HARDWARE == 1 << THROTTLE_HARDWARE,
               "throttle bits are recorded as the back ends give them");

struct watched {
    struct gpu *gpu;
    uint32_t series;
    struct energy energy;
    int64_t polled_us, row_us, next_poll_us;
    bool power_warned;
    unsigned untraced_reads;

    struct row status; /* the status channels of the next row */
    bool status_stored;
    uint64_t busy_sum, busy_count;
};

struct gpus {
    struct sink *sink;
    pid_t reaper;
    struct gpu_list list;
    struct watched watched[GPU_MAX];
    size_t count;
    struct gpu_users users;
    int64_t status_us;
};

static void read_power(struct gpus *gpus, struct watched *watched, const struct tick *tick)
{
    struct gpu_power power = {0};
    struct err err = {0};

    if (!watched->gpu->twin_reports && gpu_read_power(watched->gpu, &power, &err) != 0 &&
        !watched->power_warned) {
        sink_note(gpus->sink, NOTE_WARNING, "gpu.power", "GPU %u gave no power reading: %s.",
                  watched->gpu->index, err.text);
        watched->power_warned = true;
    }
    watched->polled_us = clock_now_us();
    watched->next_poll_us =
        clock_next_tick_us(tick->origin_us, watched->gpu->sensor.period_us, watched->polled_us);
    energy_add(&watched->energy, &power, watched->polled_us);
    if (tick->cause == TICK_LAST)
        energy_finish(&watched->energy);
}

static void keep_greatest(struct row *row, enum gpu_channel channel, struct reading reading)
{
    reading_keep_max(&reading, row_get(row, channel));
    row_set(row, channel, reading);
}

/* The MPS server works for its clients, which the driver lists as well. */
static bool is_mps_server(pid_t pid)
{
    struct proc_stat stat;

    return proc_read_stat(pid, &stat) && text_after(stat.name, "nvidia-cuda-mps");
}

static void read_owners(struct gpus *gpus, struct watched *watched)
{
    struct reading job_bytes = reading_of(0);
    uint64_t ours = 0, others = 0, untraced = 0;

    if (!gpu_read_users(watched->gpu, &gpus->users))
        return;
    for (size_t i = 0; i < gpus->users.count; i++) {
        const struct gpu_user *user = &gpus->users.users[i];
        enum kinship kinship = proc_kinship(user->pid, gpus->reaper);

        if (kinship == KIN_DESCENDANT) {
            ours++;
            job_bytes.known &= user->memory_bytes.known;
            job_bytes.value += user->memory_bytes.value;
        }
        others += kinship == KIN_STRANGER && !is_mps_server(user->pid);
        untraced += kinship == KIN_GONE && proc_in_nested_namespace();
    }
    keep_greatest(&watched->status, GPU_OTHER_PROCESSES, reading_of(others));
    watched->untraced_reads = untraced > 0 ? watched->untraced_reads + 1 : 0;
    if (watched->untraced_reads == UNTRACED_READS_TO_WARN)
        sink_note(gpus->sink, NOTE_WARNING, "gpu.owners",
                  "The driver reports pids from outside this container, so the command's own GPU "
                  "memory, and whether a GPU is shared, are unknown. Share the host's pid "
                  "namespace to see them.");
    if (untraced == 0) {
        keep_greatest(&watched->status, GPU_JOB_PROCESSES, reading_of(ours));
        keep_greatest(&watched->status, GPU_JOB_MEMORY_KIB, reading_scale(job_bytes, 1, KIB));
    }
}

static void read_status(struct gpus *gpus, struct watched *watched)
{
    struct row *row = &watched->status;
    struct gpu_status status;

    if (watched->status_stored)
        row->present = watched->busy_sum = watched->busy_count = 0;
    watched->status_stored = false;

    gpu_read_status(watched->gpu, &status);
    if (status.busy_percent.known) {
        watched->busy_sum += status.busy_percent.value;
        row_set(row, GPU_BUSY_PERCENT, reading_of(watched->busy_sum / ++watched->busy_count));
    }
    keep_greatest(row, GPU_MEMORY_KIB, reading_scale(status.memory_used_bytes, 1, KIB));
    keep_greatest(row, GPU_TEMPERATURE_C, status.temperature_c);
    row_set(row, GPU_CLOCK_MHZ, status.clock_mhz);
    row_set(row, GPU_MEMORY_CLOCK_MHZ, status.memory_clock_mhz);
    status.throttle.value |= row_get(row, GPU_THROTTLE).value;
    row_set(row, GPU_THROTTLE, status.throttle);
    read_owners(gpus, watched);
}

static struct reading millijoules(double joules)
{
    return reading_of((uint64_t)llround(joules * 1000));
}

static struct reading milliseconds(int64_t us)
{
    return reading_of((uint64_t)(us / MS_US));
}

static void store_row(struct gpus *gpus, struct watched *watched)
{
    struct energy *energy = &watched->energy;
    struct row row = watched->status;

    row.series = watched->series;
    row.time_us = watched->row_us = watched->polled_us;
    row_set(&row, GPU_ENERGY_MJ, millijoules(energy->joules));
    row_set(&row, GPU_COUNTER_MS, milliseconds(energy->counter_us));
    row_set(&row, GPU_INTEGRATED_MS, milliseconds(energy->integrated_us));
    row_set(&row, GPU_CHECK_COUNTER_MJ, millijoules(energy->check_counter_j));
    row_set(&row, GPU_CHECK_POWER_MJ, millijoules(energy->check_power_j));
    row_set(&row, GPU_POWER_MIN_MW, reading_scale(energy->least_uw, 1, 1000));
    row_set(&row, GPU_POWER_MAX_MW, reading_scale(energy->greatest_uw, 1, 1000));
    row_set(&row, GPU_STUCK_MS, milliseconds(energy->stuck_us));
    row_set(&row, GPU_RESETS, reading_of(energy->resets));
    gpus->sink->row(gpus->sink, &row);
    energy->least_uw = energy->greatest_uw = (struct reading){0};
    watched->status_stored = true;
}

static int64_t step(void *state, const struct tick *tick)
{
    struct gpus *gpus = state;
    struct watched *end = gpus->watched + gpus->count;
    int64_t next_us = NEVER_US, status_age_us = tick->now_us - gpus->status_us;

    /* Power first, and at the ends nothing else, so that slow calls do not blur the edges. */
    for (struct watched *watched = gpus->watched; watched < end; watched++) {
        if (tick->cause >= TICK_FIRST || tick->now_us >= watched->next_poll_us)
            read_power(gpus, watched, tick);
        next_us = MIN(next_us, watched->next_poll_us);
    }
    if (tick->cause != TICK_FIRST && tick->cause != TICK_LAST &&
        status_age_us >= (tick->cause == TICK_POLL ? STATUS_PERIOD_US : STATUS_SPACING_US)) {
        for (struct watched *watched = gpus->watched; watched < end; watched++)
            read_status(gpus, watched);
        gpus->status_us = tick->now_us;
    }
    for (struct watched *watched = gpus->watched; watched < end; watched++)
        if (tick->cause != TICK_POLL && watched->polled_us != watched->row_us)
            store_row(gpus, watched);
    return next_us;
}

static json_t *describe(const struct gpu *gpu)
{
    json_t *slices = json_array();

    for (size_t i = 0; i < gpu->part_count; i++)
        if (gpu->parts[i].selected && gpu->parts[i].uuid[0])
            json_array_append_new(slices, json_from_text(gpu->parts[i].uuid));
    return json_object_of((struct json_member[]){
        {"vendor", json_from_text(gpu_vendor(gpu))},
        {"model", json_from_text(gpu->model)},
        {"driver", json_from_text(gpu->driver)},
        {"uuid", json_from_text(gpu->uuid)},
        {"pci", json_from_text(gpu->pci)},
        {"index", json_integer(gpu->index)},
        {"slices", slices},
        {"split", json_boolean(gpu_is_split(gpu))},
        {"counted_with", json_from_text(gpu->twin_reports ? gpu->twin->pci : NULL)},
        {"period_us", json_integer(gpu->sensor.period_us)},
        {"window_us", json_integer(gpu->sensor.window_us)},
        {"sensor_assumed", json_boolean(gpu->sensor.assumed)},
        {"power_limit_mw", json_from_reading(reading_scale(gpu->power_limit_uw, 1, 1000))},
        {"memory_total_bytes", json_from_reading(gpu->memory_total_bytes)},
        {0},
    });
}

static void choose(struct gpu_list *list, const struct sampler_plan *plan, struct outlet *outlet)
{
    struct err err;

    if (plan->devices) {
        if (gpu_select_named(list, plan->devices, &outlet->refusal) != 0) {
            err_prefix(&outlet->refusal, "--devices");
            sink_note(outlet->sink, NOTE_WARNING, "gpu.none", "%s.", outlet->refusal.text);
        }
    } else if (gpu_select_visible(list, plan->environment, &err) != 0 && list->problem_count == 0) {
        sink_note(outlet->sink, NOTE_WARNING, "gpu.none", "No GPU was measured: %s.", err.text);
    } else if (list->count == 0 && list->problem_count == 0) {
        sink_note(outlet->sink, NOTE_INFO, "gpu.none",
                  "This node has no GPU with a loaded driver.");
    }
    for (size_t i = 0; i < list->problem_count; i++)
        sink_note(outlet->sink, NOTE_WARNING, "gpu.driver", "GPU driver: %s.",
                  list->problems[i].text);
}

static void *open_gpus(const struct sampler_plan *plan, struct outlet *outlet)
{
    static struct gpus gpus;
    const struct gpu_options options = {
        .root = outlet->root,
        .proc = open("/proc", O_PATH | O_CLOEXEC),
        .driver_dir = plan->driver_dir,
    };

    gpus.sink = outlet->sink;
    gpus.reaper = plan->tree.reaper;
    gpu_list_open(&gpus.list, &options);
    choose(&gpus.list, plan, outlet);
    for (size_t i = 0; i < gpus.list.count; i++) {
        struct gpu *gpu = gpus.list.gpus[i];

        if (!gpu->selected)
            continue;

        struct watched *watched = &gpus.watched[gpus.count++];
        gpu_prepare(&gpus.list, gpu);
        if (gpu->includes_cpu)
            sink_note(outlet->sink, NOTE_WARNING, "gpu.apu",
                      "An APU has one power sensor, so its GPU energy includes its CPU's.");
        watched->gpu = gpu;
        watched->energy.period_us = gpu->sensor.period_us;
        watched->series = outlet_declare(outlet, SERIES_GPU, describe(gpu));
        read_status(&gpus, watched);
    }
    return gpus.count > 0 ? &gpus : NULL;
}

const struct source gpu_source = {open_gpus, step};
