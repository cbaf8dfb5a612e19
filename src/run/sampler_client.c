#include "run/sampler_client.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

static const struct {
    const char *process, *subject, *hang_id, *hang_text;
} kinds[LANE_COUNT] = {
    [LANE_GPU] =
        {"gw-gpu", "GPU", "gpu.hung",
         "The GPU driver did not answer in time, so GPU figures are missing or stop early. "
         "If nvidia-smi hangs too, tell an administrator; if it is only slow to start, ask "
         "for persistence mode."},
    [LANE_ROOT] = {"gw-meters", "node meter", "host.hung",
                   "A read of /sys did not return in time, so the node's meters stop early."},
    [LANE_HOST] = {"gw-host", "process", "host.hung",
                   "A read of /proc or /sys did not return in time, so process and node figures "
                   "stop early. 'gpuward doctor' shows what each read costs."},
};

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct lane *lane = (struct lane *)sink;
    struct lanes *lanes = lane->owner;

    if (type != FRAME_ACK) {
        lanes->next->fact(lanes->next, type, body);
        return;
    }
    lane->stage = (enum sampler_stage)MAX(json_reading_at(body, "stage").value, lane->stage);
    if (*json_text_at(body, "error"))
        err_format(&lanes->refusal, 0, "%s", json_text_at(body, "error"));
    if (json_reading_at(body, "running").known)
        lanes->running = json_reading_at(body, "running").value;
    if (json_reading_at(body, "lingers_until_us").known)
        lanes->lingers_until_us = (int64_t)json_reading_at(body, "lingers_until_us").value;
    if (*json_text_at(body, "launcher"))
        text_copy(lanes->launcher, sizeof(lanes->launcher), json_text_at(body, "launcher"));
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct sink *next = ((struct lane *)sink)->owner->next;

    next->row(next, row);
}

void lanes_init(struct lanes *lanes, struct sink *next)
{
    *lanes = (struct lanes){.next = next};
    for (struct lane *lane = lanes->all; lane < lanes->all + LANE_COUNT; lane++) {
        *lane = (struct lane){.sink = {on_fact, on_row}, .owner = lanes, .child = CHILD_NONE};
        decoder_init(&lane->decoder, &lane->sink);
    }
}

void lanes_open(struct lanes *lanes, const struct sampler_plan *plan)
{
    struct err err;

    if (child_start(&lanes->all[plan->lane].child, kinds[plan->lane].process, CHILD_DIES_WITH_US,
                    sampler_main, (void *)plan, &err) != 0)
        sink_note(lanes->next, NOTE_WARNING, "sampler.lost", "No %s figures were sampled: %s.",
                  kinds[plan->lane].subject, err.text);
}

void lanes_order(struct lanes *lanes, struct sampler_order order)
{
    for (size_t i = 0; i < LANE_COUNT; i++)
        if (lanes->all[i].child.fd >= 0)
            send(lanes->all[i].child.fd, &order, sizeof(order), MSG_NOSIGNAL);
}

void lanes_pollfds(const struct lanes *lanes, struct pollfd fds[LANE_COUNT])
{
    for (size_t i = 0; i < LANE_COUNT; i++)
        fds[i] = (struct pollfd){.fd = lanes->all[i].child.fd, .events = POLLIN};
}

void lanes_receive(struct lanes *lanes, const struct pollfd fds[LANE_COUNT])
{
    static char data[64 * 1024];

    for (size_t i = 0; i < LANE_COUNT; i++) {
        struct lane *lane = &lanes->all[i];

        if (!fds[i].revents)
            continue;

        ssize_t length = read(lane->child.fd, data, sizeof(data));
        if (length > 0) {
            decoder_feed(&lane->decoder, data, (size_t)length);
        } else if (length == 0 || errno != EAGAIN) {
            fs_close(&lane->child.fd);
            if (lane->stage != STAGE_FINISHED)
                sink_note(lanes->next, NOTE_WARNING, "sampler.lost",
                          "The %s sampler was killed or crashed, so its figures stop early.",
                          kinds[i].subject);
        }
    }
}

static bool reached(const struct lane *lane, enum sampler_stage stage)
{
    return lane->stage >= stage || lane->child.fd < 0;
}

bool lanes_reached(const struct lanes *lanes, enum sampler_stage stage)
{
    for (const struct lane *lane = lanes->all; lane < lanes->all + LANE_COUNT; lane++)
        if (!reached(lane, stage) && (stage != STAGE_STARTED || reached(lane, STAGE_READY)))
            return false;
    return true;
}

void lanes_await(struct lanes *lanes, enum sampler_stage stage, int64_t deadline_us)
{
    struct pollfd fds[LANE_COUNT];

    while (!lanes_reached(lanes, stage) && clock_now_us() < deadline_us) {
        lanes_pollfds(lanes, fds);
        clock_poll_until(fds, LANE_COUNT, deadline_us);
        lanes_receive(lanes, fds);
    }
}

void lanes_close(struct lanes *lanes, int64_t deadline_us)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        decoder_finish(&lanes->all[i].decoder);
        if (!reached(&lanes->all[i], STAGE_FINISHED))
            sink_note(lanes->next, NOTE_WARNING, kinds[i].hang_id, "%s", kinds[i].hang_text);
        child_kill(&lanes->all[i].child);
    }
    for (size_t i = 0; i < LANE_COUNT; i++)
        child_wait(&lanes->all[i].child, deadline_us);
}
