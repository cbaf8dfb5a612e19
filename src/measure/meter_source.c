/* This source reads the whole node's energy meters and traffic counters. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "measure/share.h"
#include "node/meter.h"

/* However rare the rows, a counter that wraps or a meter that gives only power must be followed. */
#define LONGEST_WAIT_US (5 * SECOND_US)
#define RATE_WAIT_US SECOND_US

/* Some reads go to an adapter's firmware or to the BMC.  Each meter gets this share of our time. */
enum { BUDGET_DIVISOR = 1000 };

/* Fine readings of energy can betray what other users compute.  So root reads at these instants
 * only, however many jobs ask, and when.  No step waits for one, so its first reading is late and
 * its last is early.  To keep that small, a young step's meters are read at every instant. */
#define ROOT_GRID_US (100 * MS_US)
#define WAKE_AHEAD_US (2 * MS_US)
#define YOUNG_US (30 * SECOND_US)

struct meters {
    struct outlet *outlet;
    struct share share;
    bool on_grid;
    int64_t grid_us; /* the next instant at which energy is read, or 0 */
    struct meter_list list;
    struct meter_schedule {
        uint32_t series;
        int64_t read_us, earliest_us, latest_us;
        bool stored, row_is_wanted;
    } * schedules;
};

/* Read a meter, and work out how soon it may, and how late it must, be read again. */
static void read_meter(struct meter *meter, struct meter_schedule *schedule,
                       const struct tick *tick)
{
    int64_t wait_us = LONGEST_WAIT_US;

    if (meter->inputs[0].counter.is_rate)
        wait_us = RATE_WAIT_US;
    schedule->read_us = clock_now_us();
    meter_update(meter, schedule->read_us);
    schedule->earliest_us =
        schedule->read_us + (clock_now_us() - schedule->read_us) * BUDGET_DIVISOR;
    schedule->latest_us = clock_next_tick_us(tick->origin_us, wait_us, schedule->read_us);
    schedule->stored = false;
}

static void store_row(struct sink *sink, const struct meter *meter, struct meter_schedule *schedule)
{
    const struct counter *first = &meter->inputs[0].counter;
    const struct counter *second = &meter->inputs[1].counter;
    struct reading unknown_ms =
        reading_of((uint64_t)(MAX(first->unknown_us, second->unknown_us) / MS_US));
    struct row row = {.series = schedule->series, .time_us = schedule->read_us};

    if (meter_counts_energy(meter)) {
        row_set(&row, METER_ENERGY_MJ, reading_of((first->total + 500) / 1000));
        row_set(&row, METER_UNKNOWN_MS, unknown_ms);
    } else {
        row_set(&row, TRAFFIC_IN_BYTES, reading_of(first->total));
        row_set(&row, TRAFFIC_OUT_BYTES, reading_of(second->total));
        row_set(&row, TRAFFIC_UNKNOWN_MS, unknown_ms);
    }
    sink->row(sink, &row);
    schedule->stored = true;
    schedule->row_is_wanted = false;
}

/* Return true if a meter is to be read at this tick. */
static bool is_due(const struct meter_schedule *schedule, enum tick_cause cause, int64_t now_us)
{
    if (cause == TICK_FIRST || cause == TICK_LAST || now_us >= schedule->latest_us)
        return true;
    return cause != TICK_POLL && now_us >= schedule->earliest_us;
}

/* If an instant of the grid is about to come, sleep until it does and return true. */
static bool await_grid(struct meters *meters, const struct tick *tick)
{
    bool has_come = meters->grid_us > 0 && tick->now_us >= meters->grid_us - WAKE_AHEAD_US &&
                    tick->cause != TICK_LAST;
    int64_t spacing_us = ROOT_GRID_US;

    if (has_come)
        clock_sleep_until(clock_next_tick_us(0, ROOT_GRID_US, clock_now_us()));
    if (meters->grid_us > 0 && tick->now_us - tick->origin_us >= YOUNG_US)
        spacing_us = SECOND_US;
    if (has_come || meters->grid_us == 0)
        meters->grid_us = clock_next_tick_us(0, spacing_us, clock_now_us());
    return has_come;
}

/* Read a meter of energy if this `is_instant` of the grid, and store any row that is wanted. */
static void follow_on_grid(struct sink *sink, struct meter *meter, struct meter_schedule *schedule,
                           const struct tick *tick, bool is_instant)
{
    bool is_first = schedule->read_us == 0;

    if (is_instant && is_due(schedule, TICK_ROW, tick->now_us))
        read_meter(meter, schedule, tick);
    if (tick->cause != TICK_POLL || is_first)
        schedule->row_is_wanted = true;
    if (schedule->row_is_wanted && schedule->read_us > 0 && !schedule->stored)
        store_row(sink, meter, schedule);
}

static int64_t step_meters(void *state, const struct tick *tick)
{
    struct meters *meters = state;
    struct sink *sink = meters->outlet->sink;
    enum tick_cause cause = tick->cause;
    int64_t next_us = NEVER_US;

    /* If we take the meters over at this tick, it is their first. */
    if (!meters->share.held)
        cause = TICK_FIRST;
    if (!share_update(&meters->share, meters->outlet, tick))
        return NEVER_US;

    bool is_instant = meters->on_grid && await_grid(meters, tick);
    for (size_t i = 0; i < meters->list.count; i++) {
        struct meter *meter = &meters->list.meters[i];
        struct meter_schedule *schedule = &meters->schedules[i];

        if (meters->on_grid && meter_counts_energy(meter)) {
            follow_on_grid(sink, meter, schedule, tick, is_instant);
            next_us = MIN(next_us, meters->grid_us - WAKE_AHEAD_US);
            continue;
        }
        if (is_due(schedule, cause, tick->now_us))
            read_meter(meter, schedule, tick);
        if (cause != TICK_POLL && !schedule->stored)
            store_row(sink, meter, schedule);
        next_us = MIN(next_us, schedule->latest_us);
    }
    return next_us;
}

/* Declare a meter's series, and return its number. */
static uint32_t declare_meter(struct outlet *outlet, const struct meter *meter)
{
    json_t *attributes = json_pack("{sossss}", "name", json_from_text(meter->name), "covers",
                                   meter->covers, "source", meter->source);

    if (meter_counts_energy(meter))
        return outlet_declare(outlet, SERIES_METER, attributes);
    return outlet_declare(outlet, SERIES_TRAFFIC, attributes);
}

static void *open_meters(const struct sampler_plan *plan, struct outlet *outlet)
{
    static struct meters meters;

    for (size_t i = 0; i < meter_source_count; i++) {
        char id[32];
        struct err err;

        if (meter_find(&meter_sources[i], outlet->root, &meters.list, &err) == 0)
            continue;
        text_format(id, sizeof(id), "node.%s", meter_sources[i].id);
        sink_note(outlet->sink, SEVERITY_OK, id, "%s: %s.", meter_sources[i].title, err.text);
    }
    if (meters.list.count == 0)
        return NULL;
    meters.schedules = array_new(meters.list.count, sizeof(*meters.schedules));
    if (!meters.schedules)
        return NULL;

    meters.outlet = outlet;
    meters.share = SHARE_OF("meters", plan);
    for (size_t i = 0; i < meters.list.count; i++) {
        meters.schedules[i].series = declare_meter(outlet, &meters.list.meters[i]);
        if (plan->kind == SAMPLER_ROOT && meter_counts_energy(&meters.list.meters[i]))
            meters.on_grid = true;
    }
    return &meters;
}

const struct source meter_source = {.open = open_meters, .step = step_meters};
