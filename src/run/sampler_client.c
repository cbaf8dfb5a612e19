#include "run/sampler_client.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fs.h"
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

/* Take in what an acknowledgement says; measure/sampler.h lists its members. */
static void take_acknowledgement(struct sampler_client *client, const json_t *body)
{
    struct sampler_clients *samplers = client->owner;
    struct reading stage = json_reading_at(body, "stage");
    struct reading running = json_reading_at(body, "running");
    struct reading lingers_until_us = json_reading_at(body, "lingers_until_us");
    const char *error = json_text_at(body, "error");
    const char *launcher = json_text_at(body, "launcher");

    if (stage.value > client->stage)
        client->stage = (enum sampler_stage)stage.value;
    if (*error)
        err_format(&samplers->refusal, 0, "%s", error);
    if (running.known) {
        samplers->running = running.value;
        samplers->leads = fact_is_true(body, "leads");
    }
    if (lingers_until_us.known)
        samplers->lingers_until_us = (int64_t)lingers_until_us.value;
    if (*launcher)
        text_copy(samplers->launcher, sizeof(samplers->launcher), launcher);
}

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct sampler_client *client = (struct sampler_client *)sink;
    struct sink *next = client->owner->next;

    if (type == FRAME_ACK)
        take_acknowledgement(client, body);
    else
        next->fact(next, type, body);
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct sink *next = ((struct sampler_client *)sink)->owner->next;

    next->row(next, row);
}

void samplers_init(struct sampler_clients *samplers, struct sink *next)
{
    *samplers = (struct sampler_clients){.next = next};
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++) {
        struct sampler_client *client = &samplers->all[i];

        client->sink = (struct sink){.fact = on_fact, .row = on_row};
        client->owner = samplers;
        client->child = CHILD_NONE;
        decoder_init(&client->decoder, &client->sink);
    }
}

void samplers_open(struct sampler_clients *samplers, const struct sampler_plan *plan)
{
    struct err err;

    if (child_start(&samplers->all[plan->kind].child, kinds[plan->kind].process, CHILD_DIES_WITH_US,
                    sampler_main, (void *)plan, &err) != 0)
        sink_note(samplers->next, SEVERITY_WARN, "sampler.lost", "No %s figures were sampled: %s.",
                  kinds[plan->kind].subject, err.text);
}

void samplers_order(struct sampler_clients *samplers, struct sampler_order order)
{
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        if (samplers->all[i].child.fd >= 0)
            send(samplers->all[i].child.fd, &order, sizeof(order), MSG_NOSIGNAL);
}

void samplers_watch(struct sampler_clients *samplers, struct poll_set *set)
{
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        poll_set_add(set, samplers->all[i].child.fd, POLLIN, &samplers->all[i].polled);
}

void samplers_serve(struct sampler_clients *samplers)
{
    static char data[64 * 1024];

    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++) {
        struct sampler_client *client = &samplers->all[i];

        if (client->polled == POLL_IDLE)
            continue;

        ssize_t length = read(client->child.fd, data, sizeof(data));
        if (length > 0) {
            decoder_feed(&client->decoder, data, (size_t)length);
        } else if (length == 0 || errno != EAGAIN) {
            fs_close(&client->child.fd);
            if (client->stage != STAGE_FINISHED)
                sink_note(samplers->next, SEVERITY_WARN, "sampler.lost",
                          "The %s sampler was killed, crashed or ran out of memory, so its "
                          "figures stop early.",
                          kinds[i].subject);
        }
    }
}

static bool reached(const struct sampler_client *client, enum sampler_stage stage)
{
    return client->stage >= stage || client->child.fd < 0;
}

bool samplers_reached(const struct sampler_clients *samplers, enum sampler_stage stage)
{
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++) {
        const struct sampler_client *client = &samplers->all[i];

        if (stage == STAGE_STARTED && !reached(client, STAGE_READY))
            continue;
        if (!reached(client, stage))
            return false;
    }
    return true;
}

bool samplers_drop_unready(struct sampler_clients *samplers, enum sampler_kind kind)
{
    struct sampler_client *client = &samplers->all[kind];

    if (reached(client, STAGE_READY))
        return false;
    child_kill(&client->child);
    return true;
}

void samplers_note_hang(const struct sampler_clients *samplers, enum sampler_kind kind)
{
    sink_note(samplers->next, SEVERITY_WARN, kinds[kind].hang_id, "%s", kinds[kind].hang_text);
}

void samplers_close(struct sampler_clients *samplers, int64_t deadline_us)
{
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++) {
        decoder_finish(&samplers->all[i].decoder);
        if (!reached(&samplers->all[i], STAGE_FINISHED))
            samplers_note_hang(samplers, (enum sampler_kind)i);
        child_kill(&samplers->all[i].child);
    }
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        child_wait(&samplers->all[i].child, deadline_us);
}
