/* The run's GPUs.  Power is read as often as each sensor changes, whatever the rate of rows. */
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "gpu/energy.h"
#include "measure/caps.h"
#include "measure/claims.h"
#include "measure/gpu_choice.h"
#include "measure/share.h"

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
    size_t place; /* in the list */
    struct share share;
    enum gpu_claim claim; /* since the last row */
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
    struct outlet *outlet;
    struct sink *sink;
    const struct sampler_plan *plan;
    struct claims claims;
    bool has_claims;
    struct gpu_list list;
    struct watched watched[GPU_MAX];
    size_t count;
    struct gpu_users users;
    struct caps caps;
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

/* Of a run in a job, also those that Slurm started for it. */
static enum kinship kinship_of(struct gpus *gpus, const struct watched *watched, pid_t pid)
{
    const struct sampler_plan *plan = gpus->plan;
    enum kinship kinship = proc_kinship(pid, plan->command.reaper ?: getpid());
    struct job_task task = {.ours = true};

    if (kinship == KIN_STRANGER && plan->scope.job && job_task_of(&plan->scope, pid, &task))
        kinship = task.ours ? KIN_DESCENDANT : KIN_STRANGER;
    else if (kinship != KIN_DESCENDANT)
        return kinship;
    if (gpus->has_claims)
        claims_add_use(&gpus->claims, watched->place, &task);
    return kinship;
}

static void read_owners(struct gpus *gpus, struct watched *watched)
{
    struct reading job_bytes = reading_of(0);
    uint64_t ours = 0, others = 0, untraced = 0;

    if (!gpu_read_users(watched->gpu, &gpus->users))
        return;
    claims_clear_use(&gpus->claims, watched->place);
    for (size_t i = 0; i < gpus->users.count; i++) {
        const struct gpu_user *user = &gpus->users.users[i];
        enum kinship kinship = kinship_of(gpus, watched, user->pid);

        if (kinship == KIN_DESCENDANT) {
            ours++;
            caps_check_process(&gpus->caps, user->pid, gpus->sink);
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
    if (gpus->has_claims)
        row_set(&row, GPU_CLAIM, reading_of(watched->claim));
    gpus->sink->row(gpus->sink, &row);
    energy->least_uw = energy->greatest_uw = (struct reading){0};
    watched->status_stored = true;
}

/* Returns true if it has just become ours to read. */
static bool take_share(struct gpus *gpus, struct watched *watched, const struct tick *tick)
{
    return !watched->share.held && share_update(&watched->share, gpus->outlet, tick);
}

/* A row ends where the GPU changes hands. */
static void follow_claim(struct gpus *gpus, struct watched *watched, const struct tick *tick)
{
    enum gpu_claim claim = claims_on(&gpus->claims, watched->place);

    if (claim == watched->claim)
        return;
    if (tick->cause != TICK_FIRST && tick->cause != TICK_LAST) {
        read_power(gpus, watched, tick);
        store_row(gpus, watched);
    }
    watched->claim = tick->cause == TICK_LAST ? watched->claim : claim;
}

static int64_t step(void *state, const struct tick *tick)
{
    struct gpus *gpus = state;
    struct watched *held[GPU_MAX];
    size_t count = 0;
    int64_t next_us = NEVER_US, status_age_us = tick->now_us - gpus->status_us;

    /* Power first, and at the ends nothing else, so that slow calls do not blur the edges. */
    for (struct watched *watched = gpus->watched; watched < gpus->watched + gpus->count;
         watched++) {
        bool taken = take_share(gpus, watched, tick);

        if (!watched->share.held)
            continue;
        if (tick->cause >= TICK_FIRST || tick->now_us >= watched->next_poll_us)
            read_power(gpus, watched, tick);
        if (taken)
            store_row(gpus, watched);
        next_us = MIN(next_us, watched->next_poll_us);
        held[count++] = watched;
    }
    if (gpus->has_claims && count > 0) {
        int64_t look_us = claims_look(&gpus->claims, tick);

        next_us = MIN(next_us, look_us);
    }
    if (tick->cause != TICK_FIRST && tick->cause != TICK_LAST &&
        status_age_us >= (tick->cause == TICK_POLL ? STATUS_PERIOD_US : STATUS_SPACING_US)) {
        for (size_t i = 0; i < count; i++)
            read_status(gpus, held[i]);
        gpus->status_us = tick->now_us;
    }
    for (size_t i = 0; i < count; i++) {
        if (gpus->has_claims)
            follow_claim(gpus, held[i], tick);
        if (tick->cause != TICK_POLL && held[i]->polled_us != held[i]->row_us)
            store_row(gpus, held[i]);
    }
    return next_us;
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
    gpus.outlet = outlet;
    gpus.plan = plan;
    caps_read(&gpus.caps, plan->environment);
    gpus.has_claims = gpu_choice_has_claims(plan);
    if (gpus.has_claims)
        claims_open(&gpus.claims, &plan->scope, &gpus.list);
    gpu_list_open(&gpus.list, &options);
    gpu_choice_make(&gpus.list, plan, outlet);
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
        watched->place = i;
        watched->share = SHARE_OF(gpu->pci, plan);
        watched->energy.period_us = gpu->sensor.period_us;
        watched->series = outlet_declare(outlet, SERIES_GPU, gpu_choice_describe(gpu, plan));
        read_status(&gpus, watched);
    }
    return gpus.count > 0 ? &gpus : NULL;
}

const struct source gpu_source = {open_gpus, step};
