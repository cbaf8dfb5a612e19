#include "measure/sampler.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "measure/source.h"
#include "record/encoder.h"

#define EARLY_INTERVAL_US (100 * MS_US)
#define EARLY_UNTIL_US (30 * SECOND_US)
#define LATE_INTERVAL_US SECOND_US

/* A program that marks every iteration of a tight loop must not make us sample as fast. */
#define MARK_SPACING_US (50 * MS_US)
#define MARK_BURST_US (10 * MARK_SPACING_US)

enum { MAX_SOURCES = 2 };

static const struct source *const lanes[LANE_COUNT][MAX_SOURCES] = {
    [LANE_GPU] = {&gpu_source},
    [LANE_HOST] = {&process_source, &meter_source},
};

struct sampler {
    int fd;
    const struct sampler_plan *plan;
    struct encoder encoder;
    struct outlet outlet;
    void *states[MAX_SOURCES];
    int64_t origin_us, next_row_us, next_poll_us;
    int64_t next_mark_us, marks_paid_off_us;
};

uint32_t outlet_declare(struct outlet *outlet, enum series_kind kind, json_t *attributes)
{
    uint32_t series = outlet->next_series;

    outlet->next_series += LANE_COUNT; /* so the lanes' numbers never meet */
    sink_series(outlet->sink, series, kind, attributes);
    return series;
}

int64_t sampler_next_row_us(int64_t interval_us, int64_t origin_us, int64_t now_us)
{
    if (interval_us == 0)
        interval_us = now_us - origin_us < EARLY_UNTIL_US ? EARLY_INTERVAL_US : LATE_INTERVAL_US;
    return clock_next_tick_us(origin_us, interval_us, now_us);
}

/* If the parent has gone, the next wait for orders finds that out. */
static void send_frames(struct sampler *sampler)
{
    encoder_flush(&sampler->encoder);
    fs_write_all(sampler->fd, sampler->encoder.out.data, sampler->encoder.out.size);
    buf_consume(&sampler->encoder.out, SIZE_MAX);
}

static void acknowledge(struct sampler *sampler, enum sampler_stage stage)
{
    json_t *body = json_pack("{si}", "stage", stage);

    if (sampler->outlet.refusal.text[0])
        json_object_set_new(body, "error", json_from_text(sampler->outlet.refusal.text));
    sink_give(sampler->outlet.sink, FRAME_ACK, body);
    send_frames(sampler);
}

static void step_sources(struct sampler *sampler, enum tick_cause cause)
{
    const struct tick tick = {cause, clock_now_us(), sampler->origin_us};

    sampler->next_poll_us = NEVER_US;
    for (size_t i = 0; i < MAX_SOURCES; i++) {
        if (!sampler->states[i])
            continue;

        int64_t next_us = lanes[sampler->plan->lane][i]->step(sampler->states[i], &tick);
        sampler->next_poll_us = MIN(sampler->next_poll_us, next_us);
        if (cause == TICK_LAST) /* the next source may never return */
            send_frames(sampler);
    }
    if (cause == TICK_FIRST || cause == TICK_ROW)
        sampler->next_row_us =
            sampler_next_row_us(sampler->plan->interval_us, sampler->origin_us, tick.now_us);
    send_frames(sampler);
}

/* Returns false when it is time to exit. */
static bool obey(struct sampler *sampler)
{
    char orders[256];
    ssize_t length = read(sampler->fd, orders, sizeof(orders));
    size_t count = (size_t)MAX(length, 0);
    int64_t now_us = clock_now_us();

    if (memchr(orders, ORDER_START, count)) {
        sampler->origin_us = now_us;
        step_sources(sampler, TICK_FIRST);
        acknowledge(sampler, STAGE_STARTED);
    }
    if (memchr(orders, ORDER_FINISH, count)) {
        step_sources(sampler, TICK_LAST);
        acknowledge(sampler, STAGE_FINISHED);
        return false;
    }
    if (memchr(orders, ORDER_MARK, count))
        sampler->next_mark_us = MAX(now_us, sampler->marks_paid_off_us - MARK_BURST_US);
    return count > 0;
}

static int64_t next_due_us(const struct sampler *sampler)
{
    return MIN(sampler->next_mark_us, MIN(sampler->next_row_us, sampler->next_poll_us));
}

static void do_what_is_due(struct sampler *sampler)
{
    int64_t now_us = clock_now_us();

    if (now_us >= sampler->next_mark_us) {
        sampler->next_mark_us = NEVER_US;
        sampler->marks_paid_off_us = MAX(sampler->marks_paid_off_us, now_us) + MARK_SPACING_US;
        step_sources(sampler, TICK_MARK);
    } else if (now_us >= next_due_us(sampler)) {
        step_sources(sampler, now_us >= sampler->next_row_us ? TICK_ROW : TICK_POLL);
    }
}

void sampler_main(int fd, void *plan)
{
    static struct sampler sampler;
    bool idle = true;
    struct err err;

    sampler = (struct sampler){.fd = fd,
                               .plan = plan,
                               .next_row_us = NEVER_US,
                               .next_poll_us = NEVER_US,
                               .next_mark_us = NEVER_US};
    encoder_init(&sampler.encoder);
    sampler.outlet = (struct outlet){
        .sink = &sampler.encoder.sink,
        .root = fs_open_root(sampler.plan->sys_root, &err),
        .next_series = 1 + sampler.plan->lane,
    };
    if (sampler.outlet.root < 0)
        sampler.outlet.refusal = err;
    for (size_t i = 0; i < MAX_SOURCES && lanes[sampler.plan->lane][i]; i++) {
        sampler.states[i] = lanes[sampler.plan->lane][i]->open(plan, &sampler.outlet);
        idle &= !sampler.states[i];
    }
    acknowledge(&sampler, idle ? STAGE_FINISHED : STAGE_READY);

    while (!idle) {
        struct pollfd orders = {.fd = fd, .events = POLLIN};

        if (clock_poll_until(&orders, 1, next_due_us(&sampler)) != 0 && !obey(&sampler))
            return;
        do_what_is_due(&sampler);
    }
}
