#include "run/sampler_client.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/poll.h"
#include "base/text.h"

static const struct {
    const char *process, *subject, *hang_id, *hang_text;
} kinds[SAMPLER_KIND_COUNT] = {
    [SAMPLER_GPU] =
        {"gw-gpu", "GPU", "gpu.hung",
         "The GPU driver did not answer in time, so GPU figures are missing or stop early. "
         "If nvidia-smi hangs too, tell an administrator; if it is only slow to start, ask "
         "for persistence mode."},
    [SAMPLER_ROOT] = {"gw-meters", "node meter", "host.hung",
                      "A read of /sys did not return in time, so the node's meters stop early."},
    [SAMPLER_HOST] = {"gw-host", "process", "host.hung",
                      "A read of /proc or /sys did not return in time, so process and node figures "
                      "stop early. 'gpuward doctor' shows what each read costs."},
};

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct sampler_client *lane = (struct sampler_client *)sink;
    struct sampler_clients *samplers = lane->owner;

    if (type != FRAME_ACK) {
        samplers->next->fact(samplers->next, type, body);
        return;
    }
    lane->stage = (enum sampler_stage)MAX(json_reading_at(body, "stage").value, lane->stage);
    if (*json_text_at(body, "error"))
        err_format(&samplers->refusal, 0, "%s", json_text_at(body, "error"));
    if (json_reading_at(body, "running").known)
        samplers->running = json_reading_at(body, "running").value;
    if (json_reading_at(body, "lingers_until_us").known)
        samplers->lingers_until_us = (int64_t)json_reading_at(body, "lingers_until_us").value;
    if (*json_text_at(body, "launcher"))
        text_copy(samplers->launcher, sizeof(samplers->launcher), json_text_at(body, "launcher"));
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct sink *next = ((struct sampler_client *)sink)->owner->next;

    next->row(next, row);
}

void samplers_init(struct sampler_clients *samplers, struct sink *next)
{
    *samplers = (struct sampler_clients){.next = next};
    for (struct sampler_client *lane = samplers->all; lane < samplers->all + SAMPLER_KIND_COUNT;
         lane++) {
        *lane = (struct sampler_client){
            .sink = {on_fact, on_row}, .owner = samplers, .child = CHILD_NONE};
        decoder_init(&lane->decoder, &lane->sink);
    }
}

void samplers_open(struct sampler_clients *samplers, const struct sampler_plan *plan)
{
    struct err err;

    if (child_start(&samplers->all[plan->kind].child, kinds[plan->kind].process, CHILD_DIES_WITH_US,
                    sampler_main, (void *)plan, &err) != 0)
        sink_note(samplers->next, NOTE_WARNING, "sampler.lost", "No %s figures were sampled: %s.",
                  kinds[plan->kind].subject, err.text);
}

void samplers_order(struct sampler_clients *samplers, struct sampler_order order)
{
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        if (samplers->all[i].child.fd >= 0)
            send(samplers->all[i].child.fd, &order, sizeof(order), MSG_NOSIGNAL);
}

void samplers_pollfds(const struct sampler_clients *samplers, struct pollfd fds[SAMPLER_KIND_COUNT])
{
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        fds[i] = (struct pollfd){.fd = samplers->all[i].child.fd, .events = POLLIN};
}

void samplers_receive(struct sampler_clients *samplers, const struct pollfd fds[SAMPLER_KIND_COUNT])
{
    static char data[64 * 1024];

    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++) {
        struct sampler_client *lane = &samplers->all[i];

        if (!fds[i].revents)
            continue;

        ssize_t length = read(lane->child.fd, data, sizeof(data));
        if (length > 0) {
            decoder_feed(&lane->decoder, data, (size_t)length);
        } else if (length == 0 || errno != EAGAIN) {
            fs_close(&lane->child.fd);
            if (lane->stage != STAGE_FINISHED)
                sink_note(samplers->next, NOTE_WARNING, "sampler.lost",
                          "The %s sampler was killed or crashed, so its figures stop early.",
                          kinds[i].subject);
        }
    }
}

static bool reached(const struct sampler_client *lane, enum sampler_stage stage)
{
    return lane->stage >= stage || lane->child.fd < 0;
}

bool samplers_reached(const struct sampler_clients *samplers, enum sampler_stage stage)
{
    for (const struct sampler_client *lane = samplers->all;
         lane < samplers->all + SAMPLER_KIND_COUNT; lane++)
        if (!reached(lane, stage) && (stage != STAGE_STARTED || reached(lane, STAGE_READY)))
            return false;
    return true;
}

void samplers_await(struct sampler_clients *samplers, enum sampler_stage stage, int64_t deadline_us)
{
    struct pollfd fds[SAMPLER_KIND_COUNT];

    while (!samplers_reached(samplers, stage) && clock_now_us() < deadline_us) {
        samplers_pollfds(samplers, fds);
        poll_until(fds, SAMPLER_KIND_COUNT, deadline_us);
        samplers_receive(samplers, fds);
    }
}

void samplers_close(struct sampler_clients *samplers, int64_t deadline_us)
{
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++) {
        decoder_finish(&samplers->all[i].decoder);
        if (!reached(&samplers->all[i], STAGE_FINISHED))
            sink_note(samplers->next, NOTE_WARNING, kinds[i].hang_id, "%s", kinds[i].hang_text);
        child_kill(&samplers->all[i].child);
    }
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        child_wait(&samplers->all[i].child, deadline_us);
}
