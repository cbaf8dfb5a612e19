#include "run/remote/remote_recorders.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define LATE_US (500 * MS_US)

/* Nodes' clocks cannot be compared, so we say when it began by ours. */
static void note_delay(struct remote_recorders *remotes, json_t *run)
{
    int64_t delay_us = clock_now_us() - remotes->start_us;

    json_object_set_new(run, "delay_us", json_integer(delay_us));
    if (delay_us < LATE_US || remotes->late_noted)
        return;
    remotes->late_noted = true;
    sink_note(remotes->owner.sink, NOTE_WARNING, "job.late",
              "Recorders began %s after the command, so other nodes' GPUs and meters lack that "
              "time, as do steps that had ended. If the command runs srun in a way that gpuward "
              "cannot foresee, use --recorders=always.",
              units_duration(clock_seconds(delay_us)).text);
}

static void on_agent_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct remote_recorders *remotes = ((struct remote_recorder *)sink)->remotes;

    if (type != FRAME_ACK) {
        remotes->owner.sink->fact(remotes->owner.sink, type, body);
        return;
    }
    remotes->decided = true;
    remotes->launching = json_is_true(json_object_get(body, "launching"));
    remotes->asking = json_is_true(json_object_get(body, "asking"));
    remotes->expected = json_reading_at(body, "expected").value;
}

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    const struct remote_recorder *member = (struct remote_recorder *)sink;
    struct remote_recorders *remotes = member->remotes;

    if (type == FRAME_RUN)
        note_delay(remotes, body);
    if (type == FRAME_ACK) {
        remotes->ready++;
    } else if (type == FRAME_MARK) { /* if every task marks, one node's are enough */
        remotes->marker = remotes->marker ?: member;
        if (remotes->marker == member && remotes->owner.mark)
            remotes->owner.mark(json_text_at(body, "name"), remotes->owner.arg);
    } else if (member->next) {
        member->next->fact(member->next, type, body);
    }
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct sink *next = ((struct remote_recorder *)sink)->next;

    if (next)
        next->row(next, row);
}

void remote_recorders_open(struct remote_recorders *remotes, const struct srun_launcher_plan *plan,
                           const struct remote_recorders_owner *owner)
{
    *remotes =
        (struct remote_recorders){.child = CHILD_NONE, .owner = *owner, .numbers = json_object()};
    remotes->agent = (struct remote_recorder){.sink = {on_agent_fact, on_row}, .remotes = remotes};
    decoder_init(&remotes->agent.decoder, &remotes->agent.sink);
    remotes->decided = !plan || child_start(&remotes->child, "gw-slurm", 0, srun_launcher_main,
                                            (void *)plan, NULL) != 0;
}

void remote_recorders_order(struct remote_recorders *remotes, enum wire_order order)
{
    if (order == WIRE_START)
        remotes->start_us = clock_now_us();
    if (remotes->child.fd >= 0)
        send(remotes->child.fd, &(char){(char)order}, 1, MSG_NOSIGNAL);
}

static struct remote_recorder *member_named(struct remote_recorders *remotes, const char *node)
{
    struct reading number = json_reading_at(remotes->numbers, node);

    if (number.known)
        return remotes->members[number.value];
    if (strcmp(node, WIRE_AGENT) == 0)
        return &remotes->agent;

    struct remote_recorder *member = remotes->owner.add_node ? memory_alloc(sizeof(*member)) : NULL;
    struct remote_recorder **slot =
        member ? array_push(&remotes->members, &remotes->member_count, sizeof(void *)) : NULL;
    if (!slot) {
        free(member);
        return NULL;
    }
    *member = (struct remote_recorder){.sink = {on_fact, on_row}, .remotes = remotes};
    identity_clean_name(text_copy(member->node, sizeof(member->node), node));
    member->next = remotes->owner.add_node(member->node, remotes->owner.arg);
    decoder_init(&member->decoder, &member->sink);
    json_object_set_new(remotes->numbers, node,
                        json_integer((json_int_t)remotes->member_count - 1));
    return *slot = member;
}

void remote_recorders_receive(struct remote_recorders *remotes)
{
    static char block[256 * 1024];
    struct buf *inbox = &remotes->inbox;
    ssize_t length = read(remotes->child.fd, block, sizeof(block));
    size_t at = 0;

    if (length == 0 || (length < 0 && errno != EAGAIN)) {
        fs_close(&remotes->child.fd);
        remotes->decided = true;
    }
    buf_append(inbox, block, (size_t)MAX(length, 0));
    for (char *end; at < inbox->size && (end = memchr(inbox->data + at, '\n', inbox->size - at));) {
        struct remote_recorder *member;
        const char *node;
        const void *data;
        size_t size;

        *end = '\0';
        if (wire_decode(inbox->data + at, &node, &data, &size) &&
            (member = member_named(remotes, node)))
            decoder_feed(&member->decoder, data, size);
        at = (size_t)(end + 1 - inbox->data);
    }
    buf_consume(inbox, at);
}

bool remote_recorders_ready(const struct remote_recorders *remotes)
{
    return !remotes->launching || remotes->child.fd < 0 ||
           (!remotes->asking && remotes->ready >= remotes->expected);
}

void remote_recorders_close(struct remote_recorders *remotes)
{
    decoder_finish(&remotes->agent.decoder);
    for (size_t i = 0; i < remotes->member_count; i++) {
        decoder_finish(&remotes->members[i]->decoder);
        free(remotes->members[i]);
    }
    free(remotes->members);
    json_decref(remotes->numbers);
    buf_free(&remotes->inbox);
    child_kill(&remotes->child);
}
