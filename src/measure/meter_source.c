/* The whole node's energy meters and traffic counters. */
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
    struct schedule {
        uint32_t series;
        int64_t read_us, earliest_us, latest_us;
        bool stored;
    } * schedules;
};

static void read_meter(struct meter *meter, struct schedule *schedule, const struct tick *tick)
{
    int64_t wait_us = meter->inputs[0].counter.is_rate ? RATE_WAIT_US : LONGEST_WAIT_US;

    schedule->read_us = clock_now_us();
    meter_update(meter, schedule->read_us);
    schedule->earliest_us =
        schedule->read_us + (clock_now_us() - schedule->read_us) * BUDGET_DIVISOR;
    schedule->latest_us = clock_next_tick_us(tick->origin_us, wait_us, schedule->read_us);
    schedule->stored = false;
}

static void store_row(struct sink *sink, const struct meter *meter, struct schedule *schedule)
{
    const struct counter *first = &meter->inputs[0].counter, *second = &meter->inputs[1].counter;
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

static int64_t step(void *state, const struct tick *tick)
{
    struct meters *meters = state;
    int64_t next_us = NEVER_US;
    bool was_held = meters->share.held;
    struct tick first = *tick;

    if (!share_update(&meters->share, meters->outlet, tick))
        return NEVER_US;
    first.cause = TICK_FIRST;
    tick = was_held ? tick : &first;
    for (int64_t due_us = clock_next_tick_us(0, ROOT_GRID_US, clock_now_us());
         meters->on_grid && clock_now_us() < due_us;)
        clock_sleep_until(due_us);
    for (size_t i = 0; i < meters->list.count; i++) {
        struct schedule *schedule = &meters->schedules[i];
        bool affordable = tick->cause != TICK_POLL && tick->now_us >= schedule->earliest_us;

        if (affordable || tick->cause == TICK_FIRST || tick->cause == TICK_LAST ||
            tick->now_us >= schedule->latest_us)
            read_meter(&meters->list.meters[i], schedule, tick);
        if (tick->cause != TICK_POLL && !schedule->stored)
            store_row(meters->outlet->sink, &meters->list.meters[i], schedule);
        next_us = MIN(next_us, schedule->latest_us);
    }
    return next_us;
}

static void *open_meters(const struct sampler_plan *plan, struct outlet *outlet)
{
    static struct meters meters;

    for (size_t i = 0; i < meter_source_count; i++) {
        char id[32];
        struct err err;

        if (meter_find(&meter_sources[i], outlet->root, &meters.list, &err) != 0)
            sink_note(outlet->sink, SEVERITY_OK,
                      text_format(id, sizeof(id), "node.%s", meter_sources[i].id), "%s: %s.",
                      meter_sources[i].title, err.text);
    }
    if (meters.list.count == 0 ||
        !(meters.schedules = array_new(meters.list.count, sizeof(*meters.schedules))))
        return NULL;

    meters.outlet = outlet;
    meters.share = SHARE_OF("meters", plan);
    meters.on_grid = plan->kind == SAMPLER_ROOT;
    for (size_t i = 0; i < meters.list.count; i++) {
        const struct meter *meter = &meters.list.meters[i];

        meters.schedules[i].series =
            outlet_declare(outlet, meter_counts_energy(meter) ? SERIES_METER : SERIES_TRAFFIC,
                           json_pack("{sossss}", "name", json_from_text(meter->name), "covers",
                                     meter->covers, "source", meter->source));
    }
    return &meters;
}

const struct source meter_source = {.open = open_meters, .step = step};
