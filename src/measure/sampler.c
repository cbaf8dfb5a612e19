#include "measure/sampler.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/memory.h"
#include "base/poll.h"
#include "measure/source.h"
#include "record/encoder.h"
#include "record/role.h"

#define EARLY_INTERVAL_US (100 * MS_US)
#define EARLY_UNTIL_US (30 * SECOND_US)
#define LATE_INTERVAL_US SECOND_US

#define MARK_BURST_US (MARK_BURST * MARK_SPACING_US)

#define STALL_US (400 * MS_US)

enum { MAX_SOURCES = 3 };

struct sampler {
    int fd;
    const struct sampler_plan *plan;
    struct encoder encoder;
    struct outlet outlet;
    const struct source *sources[MAX_SOURCES];
    void *states[MAX_SOURCES];
    uint64_t share_key;
    bool awaits_sensor, stalled;
    struct epoll_event woken[TICK_MAX_WOKEN]; /* for the next tick */
    size_t woken_count;
    int64_t origin_us, next_row_us, next_poll_us;
    int64_t next_mark_us, marks_paid_off_us;
};

uint32_t outlet_declare(struct outlet *outlet, enum series_kind kind, json_t *attributes)
{
    uint32_t series = outlet->next_series;

    outlet->next_series += SAMPLER_KIND_COUNT; /* so the samplers' numbers never meet */
    sink_series(outlet->sink, series, kind, attributes);
    return series;
}

void outlet_watch(struct outlet *outlet, int fd)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.fd = fd};

    epoll_ctl(outlet->watch_fd, EPOLL_CTL_ADD, fd, &event);
}

bool tick_woken_by(const struct tick *tick, int fd)
{
    for (size_t i = 0; i < tick->woken_count; i++)
        if (tick->woken[i] == fd)
            return true;
    return false;
}

int64_t sampler_next_row_us(int64_t interval_us, int64_t origin_us, int64_t now_us)
{
    if (interval_us != 0)
        return clock_next_tick_us(origin_us, interval_us, now_us);
    if (now_us - origin_us < EARLY_UNTIL_US)
        return clock_next_tick_us(origin_us, EARLY_INTERVAL_US, now_us);
    return clock_next_tick_us(origin_us, LATE_INTERVAL_US, now_us);
}

/* Send what has been recorded.  If the parent has gone, the next wait for orders finds that out. */
static void send_frames(struct sampler *sampler)
{
    encoder_flush(&sampler->encoder);
    if (memory_ran_out()) /* the rows may lack a process, and the parent says that we were lost */
        _exit(1);
    fs_write_all(sampler->fd, sampler->encoder.out.data, sampler->encoder.out.size);
    buf_consume(&sampler->encoder.out, SIZE_MAX);
}

/* Tell the parent that we have reached this stage, and why its request cannot be met, if so. */
static void acknowledge(struct sampler *sampler, enum sampler_stage stage)
{
    json_t *body = json_pack("{si}", "stage", stage);

    if (sampler->outlet.refusal.text[0])
        json_object_set_new(body, "error", json_from_text(sampler->outlet.refusal.text));
    sink_give(sampler->outlet.sink, FRAME_ACK, body);
    send_frames(sampler);
}

/* Give each source a tick, send what they record, and work out when the next is due. */
static void step_sources(struct sampler *sampler, enum tick_cause cause)
{
    struct tick tick = {.cause = cause,
                        .now_us = clock_now_us(),
                        .origin_us = sampler->origin_us,
                        .share_key = sampler->share_key,
                        .awaits_sensor = sampler->awaits_sensor,
                        .woken_count = sampler->woken_count};

    tick.follows_stall = sampler->stalled;
    sampler->stalled = false;
    for (size_t i = 0; i < sampler->woken_count; i++)
        tick.woken[i] = sampler->woken[i].data.fd;
    sampler->woken_count = 0;
    sampler->next_poll_us = NEVER_US;
    for (size_t i = 0; i < MAX_SOURCES; i++) {
        if (!sampler->states[i])
            continue;

        int64_t next_us = sampler->sources[i]->step(sampler->states[i], &tick);
        sampler->next_poll_us = MIN(sampler->next_poll_us, next_us);
        if (cause == TICK_LAST) /* the next source may never return */
            send_frames(sampler);
    }
    if (cause == TICK_FIRST || cause == TICK_ROW)
        sampler->next_row_us =
            sampler_next_row_us(sampler->plan->interval_us, sampler->origin_us, tick.now_us);
    send_frames(sampler);
}

/* Let the sources read on after the last tick.  The parent is told of each wait, so that it does
 * not take us for hung. */
static void linger(struct sampler *sampler)
{
    for (size_t i = 0; i < MAX_SOURCES; i++) {
        int64_t next_us;

        if (!sampler->states[i] || !sampler->sources[i]->linger)
            continue;
        while ((next_us = sampler->sources[i]->linger(sampler->states[i])) != NEVER_US) {
            sink_give(sampler->outlet.sink, FRAME_ACK,
                      json_pack("{sI}", "lingers_until_us", (json_int_t)next_us));
            send_frames(sampler);
            clock_sleep_until(next_us);
        }
    }
}

/* Carry out the orders that have come.  Return false when it is time to exit. */
static bool obey(struct sampler *sampler)
{
    struct sampler_order orders[64];
    ssize_t length = recv(sampler->fd, orders, sizeof(orders), MSG_DONTWAIT);

    if (length < 0 && errno == EAGAIN)
        return true;
    if (length <= 0)
        return false;
    for (size_t i = 0; i < (size_t)length / sizeof(*orders); i++) {
        if (orders[i].kind == ORDER_START) {
            sampler->origin_us = clock_now_us();
            sampler->share_key = orders[i].share_key;
            step_sources(sampler, TICK_FIRST);
            acknowledge(sampler, STAGE_STARTED);
        } else if (orders[i].kind == ORDER_MARK) {
            sampler->next_mark_us = MAX(clock_now_us(), sampler->marks_paid_off_us - MARK_BURST_US);
        } else {
            sampler->awaits_sensor = orders[i].awaits_sensor;
            step_sources(sampler, TICK_LAST);
            linger(sampler);
            acknowledge(sampler, STAGE_FINISHED);
            return false;
        }
    }
    return true;
}

static int64_t next_due_us(const struct sampler *sampler)
{
    return MIN(sampler->next_mark_us, MIN(sampler->next_row_us, sampler->next_poll_us));
}

/* Wait for an order, for a descriptor that a source watches, or until a tick is due.  Return true
 * if an order may have come. */
static bool await_work(struct sampler *sampler)
{
    static struct poll_set set;
    enum poll_state orders, watched;

    set.count = 0;
    poll_set_add(&set, sampler->fd, POLLIN, &orders);
    poll_set_add(&set, sampler->outlet.watch_fd, POLLIN, &watched);

    int64_t due_us = MAX(next_due_us(sampler), clock_now_us());
    poll_set_wait(&set, due_us);
    if (clock_now_us() - STALL_US > due_us)
        sampler->stalled = true;
    if (watched != POLL_IDLE) {
        int count = epoll_wait(sampler->outlet.watch_fd, sampler->woken, TICK_MAX_WOKEN, 0);

        sampler->woken_count = (size_t)MAX(count, 0);
    }
    return orders != POLL_IDLE;
}

static void do_what_is_due(struct sampler *sampler)
{
    int64_t now_us = clock_now_us();

    if (now_us >= sampler->next_mark_us) {
        sampler->next_mark_us = NEVER_US;
        sampler->marks_paid_off_us = MAX(sampler->marks_paid_off_us, now_us) + MARK_SPACING_US;
        step_sources(sampler, TICK_MARK);
    } else if (now_us >= sampler->next_row_us) {
        step_sources(sampler, TICK_ROW);
    } else if (now_us >= sampler->next_poll_us || sampler->woken_count > 0) {
        step_sources(sampler, TICK_POLL);
    }
}

/* List the sources of this kind of sampler, and return how many there are. */
static size_t choose_sources(const struct sampler_plan *plan,
                             const struct source *sources[MAX_SOURCES])
{
    if (plan->kind == SAMPLER_GPU) {
        sources[0] = &gpu_source;
        return 1;
    }
    if (plan->kind == SAMPLER_ROOT) {
        sources[0] = &meter_source;
        return 1;
    }

    size_t count = 0;
    bool has_command = plan->command.pid > 0;
    if (has_command)
        sources[count++] = &command_source;
    else
        sources[count++] = &steps_source;
    if (!plan->without_meters)
        sources[count++] = &meter_source;

    /* A command has no meters if it only launches steps, and then their recorders see the caps. */
    if (!has_command || !plan->without_meters)
        sources[count++] = &cap_source;
    return count;
}

/* Open the sampler's sources.  Return false if none has anything to read. */
static bool open_sources(struct sampler *sampler)
{
    size_t count = choose_sources(sampler->plan, sampler->sources);
    bool any = false;

    for (size_t i = 0; i < count; i++) {
        sampler->states[i] = sampler->sources[i]->open(sampler->plan, &sampler->outlet);
        if (sampler->states[i])
            any = true;
        send_frames(sampler); /* a step waits for the first source only */
    }
    return any;
}

void sampler_main(int fd, void *plan)
{
    static struct sampler sampler;
    struct err err;

    sampler = (struct sampler){.fd = fd,
                               .plan = plan,
                               .next_row_us = NEVER_US,
                               .next_poll_us = NEVER_US,
                               .next_mark_us = NEVER_US};
    fs_allow_all_descriptors();
    encoder_init(&sampler.encoder);
    sampler.outlet = (struct outlet){
        .sink = &sampler.encoder.sink,
        .root = fs_open_root(sampler.plan->sys_root, &err),
        .watch_fd = epoll_create1(EPOLL_CLOEXEC),
        .next_series = 1 + sampler.plan->kind,
    };
    if (sampler.outlet.root < 0)
        sampler.outlet.refusal = err;

    if (!open_sources(&sampler)) {
        acknowledge(&sampler, STAGE_FINISHED);
        return;
    }
    acknowledge(&sampler, STAGE_READY);
    for (;;) {
        if (await_work(&sampler) && !obey(&sampler))
            return;
        do_what_is_due(&sampler);
    }
}
