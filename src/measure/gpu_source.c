/* The run's GPUs.  Power is read as often as each sensor changes, whatever the rate of rows. */
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "gpu/energy.h"
#include "measure/gpu_choice.h"
#include "measure/gpu_owners.h"
#include "measure/share.h"

/* Utilisation is a mean over at least a sixth of a second, and the other calls are dearer. */
#define STATUS_SPACING_US (190 * MS_US)
#define STATUS_PERIOD_US SECOND_US

enum { IMPOSSIBLE_READINGS_TO_WARN = 3 }; /* fewer cost the figure nothing */

_Static_assert(GPU_THROTTLED_BY_POWER == 1 << THROTTLE_POWER &&
                   GPU_THROTTLED_BY_HEAT == 1 << THROTTLE_THERMAL &&
                   GPU_THROTTLED_BY_HARDWARE == 1 << THROTTLE_HARDWARE,
               "throttle bits are recorded as the back ends give them");

struct watched {
    struct gpu *gpu;
    struct share share;
    enum gpu_claim claim; /* since the last row */
    uint32_t series;

    struct power_pace power_pace;
    struct energy energy;
    double stored_j; /* in the last row; the channel may not fall */
    int64_t polled_us, row_us, next_poll_us;
    bool counter_skipped; /* at the last poll */
    bool power_warned, impossible_warned, counter_warned;

    struct energy tail; /* goes on from `energy` after the run's end */
    bool awaits_tail;

    struct status_pace status_pace;
    struct gpu_owners owners;
    struct row status; /* the status channels of the next row */
    bool status_stored;
    uint64_t busy_sum, busy_count;
};

struct gpus {
    struct outlet *outlet;
    struct sink *sink;
    struct claims claims;
    bool has_claims;
    struct gpu_list list;
    struct watched watched[GPU_MAX];
    size_t count;
    struct owner_search search;
    int64_t status_us;
    size_t status_rounds;
};

static void note_faults(struct gpus *gpus, struct watched *watched)
{
    const struct energy *energy = &watched->energy;

    if (energy->impossible_readings >= IMPOSSIBLE_READINGS_TO_WARN && !watched->impossible_warned) {
        sink_note(gpus->sink, NOTE_WARNING, "energy.impossible",
                  "GPU %u read %s, which it cannot have drawn. Such readings are left out; tell an "
                  "administrator.",
                  watched->gpu->index, units_power((double)energy->impossible_uw / 1e6).text);
        watched->impossible_warned = true;
    }
    if (energy->dips + energy->jumps > 0 && !watched->counter_warned) {
        sink_note(gpus->sink, NOTE_WARNING, "energy.counter_faulty",
                  "GPU %u: the energy counter fell, or rose by more than the board can draw. Those "
                  "steps are left out, and any power readings stand in for them.",
                  watched->gpu->index);
        watched->counter_warned = true;
    }
}

static void read_power(struct gpus *gpus, struct watched *watched, int64_t origin_us,
                       enum counter_need need)
{
    struct power_pace *pace = &watched->power_pace;
    struct gpu *gpu = watched->gpu;
    struct gpu_power power = {0};
    struct err err = {0};

    if (!gpu->twin_reports && pace_read_power(pace, gpu, gpus->count, need, &power, &err) != 0 &&
        !watched->power_warned) {
        sink_note(gpus->sink, NOTE_WARNING, "gpu.power", "GPU %u gave no power reading: %s.",
                  gpu->index, err.text);
        watched->power_warned = true;
    }
    watched->polled_us = clock_now_us();
    watched->next_poll_us = clock_next_tick_us(
        origin_us, pace_power_interval_us(pace, gpu, gpus->count), watched->polled_us);
    watched->counter_skipped = power.counter_skipped;
    energy_add(&watched->energy, &power, watched->polled_us);
    note_faults(gpus, watched);
}

static void poll_power(struct gpus *gpus, struct watched *watched, const struct tick *tick)
{
    bool is_due = tick->now_us >= watched->next_poll_us;
    bool row_lacks_counter = watched->counter_skipped && watched->power_pace.has_counter &&
                             watched->polled_us != watched->row_us;

    if (tick->cause == TICK_LAST)
        watched->tail = watched->energy;
    if (tick->cause >= TICK_FIRST)
        read_power(gpus, watched, tick->origin_us, COUNTER_REGARDLESS);
    else if (tick->cause == TICK_ROW && (is_due || row_lacks_counter))
        read_power(gpus, watched, tick->origin_us, COUNTER_IF_CHEAP);
    else if (is_due)
        read_power(gpus, watched, tick->origin_us, COUNTER_IF_OLD);
}

static void keep_greatest(struct row *row, enum gpu_channel channel, struct reading reading)
{
    reading_keep_max(&reading, row_get(row, channel));
    row_set(row, channel, reading);
}

static void keep_owners(struct watched *watched)
{
    const struct gpu_owners *owners = &watched->owners;
    struct row *row = &watched->status;

    keep_greatest(row, GPU_OTHER_PROCESSES, owners->other_processes);
    keep_greatest(row, GPU_JOB_PROCESSES, owners->job_processes);
    keep_greatest(row, GPU_JOB_MEMORY_KIB, reading_scale(owners->job_peak_bytes, 1, KIB));
}

static void read_status(struct gpus *gpus, struct watched *watched, bool is_early)
{
    const struct gpu_status *status = &watched->status_pace.status;
    struct row *row = &watched->status;

    if (watched->status_stored)
        row->present = watched->busy_sum = watched->busy_count = 0;
    watched->status_stored = false;

    pace_read_status(&watched->status_pace, watched->gpu, gpus->count);
    if (status->busy_percent.known) {
        watched->busy_sum += status->busy_percent.value;
        row_set(row, GPU_BUSY_PERCENT, reading_of(watched->busy_sum / ++watched->busy_count));
    }
    keep_greatest(row, GPU_MEMORY_KIB, reading_scale(status->memory_used_bytes, 1, KIB));
    keep_greatest(row, GPU_TEMPERATURE_C, status->temperature_c);
    row_set(row, GPU_CLOCK_MHZ, status->clock_mhz);
    row_set(row, GPU_MEMORY_CLOCK_MHZ, status->memory_clock_mhz);
    if (status->throttle.known)
        row_set(row, GPU_THROTTLE,
                reading_of(status->throttle.value | row_get(row, GPU_THROTTLE).value));

    gpu_owners_update(&watched->owners, &gpus->search, status->memory_used_bytes, is_early);
    keep_owners(watched);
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
    watched->stored_j = fmax(watched->stored_j, energy->joules);
    row_set(&row, GPU_ENERGY_MJ, millijoules(watched->stored_j));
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
    enum gpu_claim claim = claims_on(&gpus->claims, watched->owners.place);

    if (claim == watched->claim)
        return;
    if (tick->cause != TICK_FIRST && tick->cause != TICK_LAST) {
        read_power(gpus, watched, tick->origin_us, COUNTER_REGARDLESS);
        store_row(gpus, watched);
    }
    watched->claim = tick->cause == TICK_LAST ? watched->claim : claim;
}

/* Each GPU in turn is the first, so that all have the same chance of a list of their processes. */
static void read_statuses(struct gpus *gpus, struct watched *const *held, size_t count,
                          const struct tick *tick)
{
    int64_t age_us = tick->now_us - gpus->status_us;

    for (size_t i = 0; i < count && tick->cause == TICK_LAST; i++)
        if (gpu_owners_finish(&held[i]->owners, &gpus->search,
                              held[i]->status_pace.status.memory_used_bytes))
            keep_owners(held[i]);
    if (tick->cause == TICK_FIRST || tick->cause == TICK_LAST ||
        age_us < (tick->cause == TICK_POLL ? STATUS_PERIOD_US : STATUS_SPACING_US))
        return;
    gpus->status_rounds++;
    for (size_t i = 0; i < count; i++)
        read_status(gpus, held[(i + gpus->status_rounds) % count], age_us < STATUS_PERIOD_US / 2);
    gpus->status_us = tick->now_us;
}

/* The run has ended.  If the sensor is waited for, the last row is stored by linger(). */
static void end_energy(struct watched *watched, const struct tick *tick)
{
    struct energy *energy = &watched->energy;

    watched->awaits_tail =
        tick->awaits_sensor && (energy->last_power_uw.known || energy->counter_trusted);
    if (watched->awaits_tail)
        share_release(&watched->share);
    else
        energy_finish(energy);
}

static int64_t step(void *state, const struct tick *tick)
{
    struct gpus *gpus = state;
    struct watched *held[GPU_MAX];
    size_t count = 0;
    int64_t next_us = NEVER_US;

    /* Power first, and at the ends nothing else, so that slow calls do not blur the edges. */
    for (struct watched *watched = gpus->watched; watched < gpus->watched + gpus->count;
         watched++) {
        bool taken = take_share(gpus, watched, tick);

        if (!watched->share.held)
            continue;
        poll_power(gpus, watched, tick);
        if (taken)
            store_row(gpus, watched);
        if (tick->cause == TICK_LAST)
            end_energy(watched, tick);
        next_us = MIN(next_us, watched->next_poll_us);
        held[count++] = watched;
    }
    if (gpus->has_claims && count > 0) {
        int64_t look_us = claims_look(&gpus->claims, tick);

        next_us = MIN(next_us, look_us);
    }
    read_statuses(gpus, held, count, tick);
    for (size_t i = 0; i < count; i++) {
        if (gpus->has_claims)
            follow_claim(gpus, held[i], tick);
        if (tick->cause != TICK_POLL && held[i]->polled_us != held[i]->row_us &&
            !held[i]->awaits_tail)
            store_row(gpus, held[i]);
    }
    return next_us;
}

/* Returns when this GPU's next reading after the run is due, or NEVER_US after its last. */
static int64_t follow_tail(struct gpus *gpus, struct watched *watched)
{
    struct energy *tail = &watched->tail;

    if (clock_now_us() >= energy_tail_next_us(&watched->energy, tail)) {
        struct gpu_power power;

        gpu_read_power(watched->gpu, &power, NULL);
        energy_add(tail, &power, clock_now_us());
    }

    int64_t next_us = energy_tail_next_us(&watched->energy, tail);
    if (next_us != NEVER_US)
        return next_us;
    energy_finish_with_tail(&watched->energy, tail);
    watched->awaits_tail = false;
    store_row(gpus, watched);
    return NEVER_US;
}

static int64_t linger(void *state)
{
    struct gpus *gpus = state;
    int64_t next_us = NEVER_US;

    for (size_t i = 0; i < gpus->count; i++) {
        if (!gpus->watched[i].awaits_tail)
            continue;

        int64_t due_us = follow_tail(gpus, &gpus->watched[i]);
        next_us = MIN(next_us, due_us);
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
    gpus.search = (struct owner_search){.plan = plan, .sink = outlet->sink};
    owner_search_open(&gpus.search);
    gpus.has_claims = gpu_choice_has_claims(plan);
    if (gpus.has_claims) {
        claims_open(&gpus.claims, &plan->scope, &gpus.list);
        gpus.search.claims = &gpus.claims;
    }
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
        watched->owners = (struct gpu_owners){.gpu = gpu, .place = i};
        watched->share = SHARE_OF(gpu->pci, plan);
        watched->energy = energy_of(gpu);
        watched->series = outlet_declare(outlet, SERIES_GPU, gpu_choice_describe(gpu, plan));
        read_status(&gpus, watched, true);
    }
    return gpus.count > 0 ? &gpus : NULL;
}

const struct source gpu_source = {.open = open_gpus, .step = step, .linger = linger};
