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
 * only, however many jobs ask, and when. */
#define ROOT_GRID_US (100 * MS_US)

struct meters {
    struct outlet *outlet;
    struct share share;
    bool on_grid;
    struct meter_list list;
    struct meter_schedule {
        uint32_t series;
        int64_t read_us, earliest_us, latest_us;
        bool stored;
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
}

/* Return true if a meter is to be read at this tick. */
static bool is_due(const struct meter_schedule *schedule, enum tick_cause cause, int64_t now_us)
{
    if (cause == TICK_FIRST || cause == TICK_LAST || now_us >= schedule->latest_us)
        return true;
    return cause != TICK_POLL && now_us >= schedule->earliest_us;
}

/* Sleep until the next instant at which root may read. */
static void await_grid(void)
{
    clock_sleep_until(clock_next_tick_us(0, ROOT_GRID_US, clock_now_us()));
}

static int64_t step_meters(void *state, const struct tick *tick)
{
    struct meters *meters = state;
    enum tick_cause cause = tick->cause;
    int64_t next_us = NEVER_US;

    /* If we take the meters over at this tick, it is their first. */
    if (!meters->share.held)
        cause = TICK_FIRST;
    if (!share_update(&meters->share, meters->outlet, tick))
        return NEVER_US;
    if (meters->on_grid)
        await_grid();
    for (size_t i = 0; i < meters->list.count; i++) {
        struct meter_schedule *schedule = &meters->schedules[i];

        if (is_due(schedule, cause, tick->now_us))
            read_meter(&meters->list.meters[i], schedule, tick);
        if (cause != TICK_POLL && !schedule->stored)
            store_row(meters->outlet->sink, &meters->list.meters[i], schedule);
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
    meters.on_grid = plan->kind == SAMPLER_ROOT;
    for (size_t i = 0; i < meters.list.count; i++)
        meters.schedules[i].series = declare_meter(outlet, &meters.list.meters[i]);
    return &meters;
}

const struct source meter_source = {.open = open_meters, .step = step_meters};
