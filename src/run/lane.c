#include "run/lane.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fs.h"

static const struct {
    const char *process, *subject, *hang_id, *hang_text;
} kinds[LANE_COUNT] = {
    [LANE_GPU] =
        {"gw-gpu", "GPU", "gpu.hung",
         "The GPU driver did not answer in time, so GPU figures are missing or stop early. "
         "If nvidia-smi hangs too, tell an administrator; if it is only slow to start, ask "
         "for persistence mode."},
    [LANE_HOST] = {"gw-host", "process", "host.hung",
                   "A read of /proc or /sys did not return in time, so process and node figures "
                   "stop early. 'gpuward doctor' shows what each read costs."},
};

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct lane *lane = (struct lane *)sink;

    if (type != FRAME_ACK) {
        lane->next->fact(lane->next, type, body);
        return;
    }
    lane->stage = (enum sampler_stage)json_reading_at(body, "stage").value;
    err_format(&lane->refusal, 0, "%s", json_text_at(body, "error"));
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct sink *next = ((struct lane *)sink)->next;

    next->row(next, row);
}

void lane_open(struct lane *lane, const struct sampler_plan *plan, struct sink *next)
{
    struct err err;

    *lane = (struct lane){.sink = {on_fact, on_row}, .next = next, .kind = plan->lane};
    decoder_init(&lane->decoder, &lane->sink);
    if (child_start(&lane->child, kinds[lane->kind].process, CHILD_DIES_WITH_US, sampler_main,
                    (void *)plan, &err) != 0)
        sink_note(next, NOTE_WARNING, "sampler.lost", "No %s figures were sampled: %s.",
                  kinds[lane->kind].subject, err.text);
}

void lane_order(struct lane *lane, enum sampler_order order)
{
    const char byte = (char)order;

    if (lane->child.fd >= 0)
        send(lane->child.fd, &byte, 1, MSG_NOSIGNAL);
}

void lane_receive(struct lane *lane)
{
    static char data[64 * 1024];
    ssize_t length = read(lane->child.fd, data, sizeof(data));

    if (length > 0) {
        decoder_feed(&lane->decoder, data, (size_t)length);
    } else if (length == 0 || errno != EAGAIN) {
        fs_close(&lane->child.fd);
        if (lane->stage != STAGE_FINISHED)
            sink_note(lane->next, NOTE_WARNING, "sampler.lost",
                      "The %s sampler was killed or crashed, so its figures stop early.",
                      kinds[lane->kind].subject);
    }
}

bool lane_reached(const struct lane *lane, enum sampler_stage stage)
{
    return lane->stage >= stage || lane->child.fd < 0;
}

void lane_close(struct lane *lane)
{
    decoder_finish(&lane->decoder);
    if (!lane_reached(lane, STAGE_FINISHED))
        sink_note(lane->next, NOTE_WARNING, kinds[lane->kind].hang_id, "%s",
                  kinds[lane->kind].hang_text);
    child_kill(&lane->child);
}
