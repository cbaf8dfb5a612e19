/* The run's GPUs: when each is read, and when its rows are stored.  Power is read as often as each
 * sensor changes, whatever the rate of rows. */
#include <fcntl.h>

#include "base/text.h"
#include "base/units.h"
#include "measure/gpu_choice.h"
#include "measure/gpu_row.h"
#include "measure/share.h"

/* Utilisation is a mean over at least a sixth of a second, and the other calls are dearer. */
#define STATUS_SPACING_US (190 * MS_US)
#define STATUS_PERIOD_US SECOND_US

/* At the run's two ends, a GPU's call is waited for until it has taken this long. */
#define EDGE_PATIENCE_US (450 * MS_US)
#define AWAY_LOOK_EVERY_US (100 * MS_US)

enum { IMPOSSIBLE_READINGS_TO_WARN = 3 }; /* fewer cost the figure nothing */

struct measured_gpu {
    struct sampled_gpu *sampled;
    unsigned index;
    char pci[GPU_PCI_SIZE];
    uint32_t series; /* 0 until its device has been opened */
    struct share share;
    enum gpu_claim claim; /* since the last row */

    struct gpu_owners owners;
    struct gpu_row next_row;
    bool needs_first_row;
    int64_t polled_us, row_us, next_poll_us;
    bool lacks_counter; /* it has one, which the last poll did not read */
    bool power_warned, impossible_warned, counter_warned;

    /* While its sensor is waited for, the sampler's energy is the tail, and this is the run's. */
    struct energy at_end;
    bool awaits_tail;
};

struct gpu_source_state {
    const struct sampler_plan *plan;
    struct outlet *outlet;
    struct gpu_inventory inventory;
    struct gpu_selection selection;
    struct gpu_sampler sampler;
    struct measured_gpu gpus[GPU_MAX];
    size_t count;

    struct claims claims;
    bool has_claims;
    struct owner_search search;
    int64_t origin_us, status_us;
};

static void note_faults(struct sink *sink, struct measured_gpu *gpu)
{
    const struct sampled_gpu *sampled = gpu->sampled;
    const struct energy *energy = &sampled->energy;

    if (sampled->problem.text[0] && !gpu->power_warned) {
        sink_note(sink, SEVERITY_WARN, "gpu.power", "GPU %u gave no power reading: %s.", gpu->index,
                  sampled->problem.text);
        gpu->power_warned = true;
    }
    if (energy->impossible_readings >= IMPOSSIBLE_READINGS_TO_WARN && !gpu->impossible_warned) {
        sink_note(sink, SEVERITY_WARN, "energy.impossible",
                  "GPU %u read %s, which it cannot have drawn. Such readings are left out; tell an "
                  "administrator.",
                  gpu->index, units_power((double)energy->impossible_uw / 1e6).text);
        gpu->impossible_warned = true;
    }
    if (energy->dips + energy->jumps > 0 && !gpu->counter_warned) {
        sink_note(sink, SEVERITY_WARN, "energy.counter_faulty",
                  "GPU %u: the energy counter fell, or rose by more than the board can draw. Those "
                  "steps are left out, and any power readings stand in for them.",
                  gpu->index);
        gpu->counter_warned = true;
    }
}

static void store_row(struct gpu_source_state *self, struct measured_gpu *gpu,
                      struct energy *energy)
{
    struct row row = gpu_row_take(&gpu->next_row, energy);
    struct sink *sink = self->outlet->sink;

    row.series = gpu->series;
    row.time_us = gpu->polled_us;
    if (self->has_claims)
        row_set(&row, GPU_CLAIM, reading_of(gpu->claim));
    sink->row(sink, &row);
    gpu->row_us = gpu->polled_us;
}

static void declare_series(struct gpu_source_state *self, struct measured_gpu *gpu,
                           const struct gpu_device *device)
{
    if (device->gpu.includes_cpu)
        sink_note(self->outlet->sink, SEVERITY_WARN, "gpu.apu",
                  "An APU has one power sensor, so its GPU energy includes its CPU's.");
    text_copy(gpu->pci, sizeof(gpu->pci), device->gpu.pci);
    gpu->share = SHARE_OF(gpu->pci, self->plan);
    gpu->series = outlet_declare(self->outlet, SERIES_GPU, gpu_choice_describe(device, self->plan));
}

static void take_power(struct gpu_source_state *self, struct measured_gpu *gpu)
{
    const struct sampled_gpu *sampled = gpu->sampled;
    int64_t interval_us =
        pace_power_interval_us(&sampled->power_pace, &sampled->device, self->count);

    gpu->polled_us = sampled->power_us;
    gpu->next_poll_us = clock_next_tick_us(self->origin_us, interval_us, gpu->polled_us);
    gpu->lacks_counter = sampled->power.counter_skipped && sampled->power_pace.has_counter;
    note_faults(self->outlet->sink, gpu);
    if (gpu->needs_first_row)
        store_row(self, gpu, &gpu->sampled->energy);
    gpu->needs_first_row = false;
}

/* Act on every reading that has come in. */
static void take_fresh(struct gpu_source_state *self)
{
    for (size_t i = 0; i < self->count; i++) {
        struct measured_gpu *gpu = &self->gpus[i];
        struct sampled_gpu *sampled = gpu->sampled;
        unsigned fresh = sampled->fresh;

        sampled->fresh = 0;
        if (fresh & READ_OPENING)
            declare_series(self, gpu, &sampled->device);
        if (fresh & READ_STATUS)
            gpu_row_add_status(&gpu->next_row, &sampled->status_pace.status);
        if (fresh & (READ_STATUS | READ_PROCESSES)) {
            gpu_owners_update(&gpu->owners, &self->search, fresh & READ_PROCESSES);
            gpu_row_add_owners(&gpu->next_row, &gpu->owners);
        }
        if (fresh & READ_POWER)
            take_power(self, gpu);
    }
}

/* Make the readings that have been asked for, of the GPUs that answer promptly. */
static void read_prompt(struct gpu_source_state *self)
{
    gpu_sampler_read(&self->sampler);
    take_fresh(self);
}

/* The same, but the slow GPUs are waited for too. */
static void read_all(struct gpu_source_state *self)
{
    read_prompt(self);
    gpu_sampler_start_slow(&self->sampler);
    gpu_sampler_await(&self->sampler, EDGE_PATIENCE_US);
    take_fresh(self);
}

static void ask_power(struct measured_gpu *gpu, enum counter_need counter)
{
    gpu_sampler_ask(gpu->sampled, (struct gpu_request){.readings = READ_POWER, .counter = counter});
}

static void ask_status(struct measured_gpu *gpu, struct list_rate rate)
{
    gpu_sampler_ask(gpu->sampled, (struct gpu_request){.readings = READ_STATUS | READ_PROCESSES,
                                                       .list_rate = rate});
}

/* Take the GPU over if no other sampler reads it, and ask for its power if that is due. */
static void poll_power(struct gpu_source_state *self, struct measured_gpu *gpu,
                       const struct tick *tick)
{
    bool is_due = tick->now_us >= gpu->next_poll_us;
    bool row_lacks_counter = gpu->lacks_counter && gpu->polled_us != gpu->row_us;

    if (gpu->series == 0)
        return;
    if (!gpu->share.held) {
        if (!share_update(&gpu->share, self->outlet, tick))
            return;
        gpu->needs_first_row = true;
    }
    if (tick->cause >= TICK_FIRST)
        ask_power(gpu, COUNTER_REGARDLESS);
    else if (tick->cause == TICK_ROW && (is_due || row_lacks_counter))
        ask_power(gpu, COUNTER_IF_CHEAP);
    else if (is_due)
        ask_power(gpu, COUNTER_IF_OLD);
}

static void poll_status(struct gpu_source_state *self, const struct tick *tick)
{
    int64_t age_us = tick->now_us - self->status_us;
    struct list_rate rate = list_rate_late;

    if (age_us < STATUS_SPACING_US || (tick->cause == TICK_POLL && age_us < STATUS_PERIOD_US))
        return;
    if (age_us < STATUS_PERIOD_US / 2)
        rate = list_rate_early;
    for (size_t i = 0; i < self->count; i++)
        if (self->gpus[i].share.held)
            ask_status(&self->gpus[i], rate);
    self->status_us = tick->now_us;
    read_prompt(self);
}

/* Follow which of a job's steps holds the GPU.  A row ends where it changes hands. */
static void follow_claim(struct gpu_source_state *self, struct measured_gpu *gpu,
                         const struct tick *tick)
{
    enum gpu_claim claim = claims_on(&self->claims, gpu->index);

    if (claim == gpu->claim)
        return;
    if (tick->cause != TICK_FIRST) {
        ask_power(gpu, COUNTER_REGARDLESS);
        read_prompt(self);
        if (gpu->polled_us != gpu->row_us)
            store_row(self, gpu, &gpu->sampled->energy);
    }
    gpu->claim = claim;
}

/* Say that a GPU has hung.  One that never answered is declared now, so that the report lists it
 * and says that the total lacks it. */
static void note_hung(struct gpu_source_state *self, struct measured_gpu *gpu,
                      const struct tick *tick)
{
    sink_note(self->outlet->sink, SEVERITY_WARN, "gpu.hung",
              "GPU %u did not answer in time, so its figures are missing or stop early. Tell an "
              "administrator, with what 'gpuward check' says.",
              gpu->index);
    if (gpu->series != 0)
        return;

    struct gpu_device device;
    struct energy nothing = {0};
    gpu_device_init(&device, &self->inventory, &self->selection, gpu->index);
    declare_series(self, gpu, &device);
    if (self->has_claims)
        gpu->claim = claims_on(&self->claims, gpu->index);
    gpu->polled_us = self->origin_us;
    store_row(self, gpu, &nothing);
    gpu->polled_us = tick->now_us;
    store_row(self, gpu, &nothing);
}

/* Settle a GPU's energy at the run's end.  `before` is that energy without the last reading.  If
 * the sensor is waited for, linger() stores the last row. */
static void end_gpu(struct gpu_source_state *self, struct measured_gpu *gpu,
                    const struct energy *before, const struct tick *tick)
{
    struct energy *energy = &gpu->sampled->energy;
    bool has_sensor = energy->last_power_uw.known || energy->counter_trusted;

    if (gpu->polled_us == gpu->row_us && gpu->polled_us < tick->now_us)
        return;
    if (tick->awaits_sensor && has_sensor && gpu->polled_us >= tick->now_us) {
        gpu->at_end = *energy;
        *energy = *before;
        gpu->awaits_tail = true;
        share_release(&gpu->share);
        return;
    }
    energy_finish(energy);
    if (gpu->polled_us != gpu->row_us)
        store_row(self, gpu, energy);
}

static void end_run(struct gpu_source_state *self, const struct tick *tick)
{
    static struct energy before[GPU_MAX];

    for (size_t i = 0; i < self->count; i++)
        before[i] = self->gpus[i].sampled->energy;
    read_all(self);

    /* A peak of memory may be waiting for the next list of processes. */
    for (size_t i = 0; i < self->count; i++) {
        const struct gpu_request request = {
            .readings = READ_PROCESSES, .list_rate = list_rate_late, .list_regardless = true};

        if (self->gpus[i].share.held && gpu_owners_awaits_list(&self->gpus[i].owners))
            gpu_sampler_ask(self->gpus[i].sampled, request);
    }
    read_prompt(self);

    for (size_t i = 0; i < self->count; i++) {
        struct measured_gpu *gpu = &self->gpus[i];

        if (gpu->share.held)
            end_gpu(self, gpu, &before[i], tick);
        if (gpu->sampled->is_away)
            note_hung(self, gpu, tick);
    }
}

static int64_t next_poll_us(const struct gpu_source_state *self)
{
    int64_t next_us = NEVER_US;

    for (size_t i = 0; i < self->count; i++) {
        const struct measured_gpu *gpu = &self->gpus[i];

        if (gpu->sampled->is_away)
            next_us = MIN(next_us,
                          clock_next_tick_us(self->origin_us, AWAY_LOOK_EVERY_US, clock_now_us()));
        else if (gpu->share.held)
            next_us = MIN(next_us, gpu->next_poll_us);
    }
    return next_us;
}

/* Store what was read before a stall, so that the stall has a row to itself.  If the job was
 * suspended, that row is not the job's. */
static void end_rows(struct gpu_source_state *self)
{
    for (size_t i = 0; i < self->count; i++) {
        struct measured_gpu *gpu = &self->gpus[i];

        if (gpu->share.held && gpu->polled_us != gpu->row_us)
            store_row(self, gpu, &gpu->sampled->energy);
    }
}

static int64_t step(void *state, const struct tick *tick)
{
    struct gpu_source_state *self = state;
    int64_t next_look_us = NEVER_US;
    bool any_held = false;

    self->origin_us = tick->origin_us;
    if (tick->follows_stall)
        end_rows(self);
    gpu_sampler_await(&self->sampler, 0);
    take_fresh(self);

    /* Power comes first, and at the ends nothing else, so that slow calls do not blur the edges. */
    for (size_t i = 0; i < self->count; i++) {
        poll_power(self, &self->gpus[i], tick);
        if (self->gpus[i].share.held)
            any_held = true;
    }
    if (tick->cause == TICK_LAST) {
        end_run(self, tick);
        return NEVER_US;
    }
    read_prompt(self);
    if (self->has_claims && any_held)
        next_look_us = claims_look(&self->claims, tick);
    if (tick->cause != TICK_FIRST)
        poll_status(self, tick);

    for (size_t i = 0; i < self->count; i++) {
        struct measured_gpu *gpu = &self->gpus[i];

        if (!gpu->share.held)
            continue;
        if (self->has_claims)
            follow_claim(self, gpu, tick);
        if (tick->cause != TICK_POLL && gpu->polled_us != gpu->row_us)
            store_row(self, gpu, &gpu->sampled->energy);
    }
    gpu_sampler_start_slow(&self->sampler);
    return MIN(next_look_us, next_poll_us(self));
}

/* Read a GPU's sensor once more after the run, if that is due.  Return when the next such reading
 * is, or NEVER_US after the last. */
static int64_t follow_tail(struct gpu_source_state *self, struct measured_gpu *gpu)
{
    struct sampled_gpu *sampled = gpu->sampled;
    bool answers = true;

    if (clock_now_us() >= energy_tail_next_us(&gpu->at_end, &sampled->energy)) {
        sampled->fresh = 0;
        ask_power(gpu, COUNTER_REGARDLESS);
        gpu_sampler_read(&self->sampler);
        answers = sampled->fresh & READ_POWER;
    }

    int64_t next_us = energy_tail_next_us(&gpu->at_end, &sampled->energy);
    if (answers && next_us != NEVER_US)
        return next_us;
    if (answers)
        energy_finish_with_tail(&gpu->at_end, &sampled->energy);
    else
        energy_finish(&gpu->at_end);
    gpu->awaits_tail = false;
    store_row(self, gpu, &gpu->at_end);
    return NEVER_US;
}

static int64_t linger(void *state)
{
    struct gpu_source_state *self = state;
    int64_t next_us = NEVER_US;

    for (size_t i = 0; i < self->count; i++) {
        if (!self->gpus[i].awaits_tail)
            continue;

        int64_t due_us = follow_tail(self, &self->gpus[i]);
        next_us = MIN(next_us, due_us);
    }
    return next_us;
}

static void add_gpu(struct gpu_source_state *self, unsigned index)
{
    struct measured_gpu *gpu = &self->gpus[self->count];
    struct gpu_device device;

    gpu_device_init(&device, &self->inventory, &self->selection, index);
    gpu->sampled = gpu_sampler_add(&self->sampler, &device);
    if (!gpu->sampled)
        return;
    gpu->index = index;
    gpu->owners = (struct gpu_owners){.gpu = gpu->sampled, .place = index};
    ask_status(gpu, list_rate_early);
    self->count++;
}

static void *open_gpus(const struct sampler_plan *plan, struct outlet *outlet)
{
    static struct gpu_source_state self;
    const struct gpu_options *options = &self.sampler.options;

    self.plan = plan;
    self.outlet = outlet;
    self.sampler.options = (struct gpu_options){
        .root = outlet->root,
        .proc = open("/proc", O_PATH | O_CLOEXEC),
        .driver_dir = plan->driver_dir,
    };
    self.search = (struct owner_search){.plan = plan, .sink = outlet->sink};
    owner_search_open(&self.search);
    self.has_claims = gpu_choice_has_claims(plan);
    if (self.has_claims) {
        claims_open(&self.claims, &plan->scope, &self.inventory, options);
        self.search.claims = &self.claims;
    }

    gpu_choice_make(&self.inventory, &self.selection, options, plan, outlet);
    for (unsigned i = 0; i < self.inventory.count; i++)
        if (gpu_is_selected(&self.selection, &self.inventory.gpus[i]))
            add_gpu(&self, i);
    if (self.count == 0)
        return NULL;
    read_all(&self);
    return &self;
}

const struct source gpu_source = {.open = open_gpus, .step = step, .linger = linger};
