#include "run/remote/remote_recorders.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define LATE_US (500 * MS_US)

/* Nodes' clocks cannot be compared, so we say when it began by ours. */
static void note_delay(struct fleet *fleet, json_t *run)
{
    int64_t delay_us = clock_now_us() - fleet->start_us;

    json_object_set_new(run, "delay_us", json_integer(delay_us));
    if (delay_us < LATE_US || fleet->late_noted)
        return;
    fleet->late_noted = true;
    sink_note(fleet->owner.sink, NOTE_WARNING, "job.late",
              "Recorders began %s after the command, so other nodes' GPUs and meters lack that "
              "time, as do steps that had ended. If the command runs srun in a way that gpuward "
              "cannot foresee, use --recorders=always.",
              units_duration(clock_seconds(delay_us)).text);
}

static void on_agent_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct fleet *fleet = ((struct fleet_member *)sink)->fleet;

    if (type != FRAME_ACK) {
        fleet->owner.sink->fact(fleet->owner.sink, type, body);
        return;
    }
    fleet->decided = true;
    fleet->launching = json_is_true(json_object_get(body, "launching"));
    fleet->asking = json_is_true(json_object_get(body, "asking"));
    fleet->expected = json_reading_at(body, "expected").value;
}

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    const struct fleet_member *member = (struct fleet_member *)sink;
    struct fleet *fleet = member->fleet;

    if (type == FRAME_RUN)
        note_delay(fleet, body);
    if (type == FRAME_ACK) {
        fleet->ready++;
    } else if (type == FRAME_MARK) { /* if every task marks, one node's are enough */
        fleet->marker = fleet->marker ?: member;
        if (fleet->marker == member && fleet->owner.mark)
            fleet->owner.mark(json_text_at(body, "name"), fleet->owner.arg);
    } else if (member->next) {
        member->next->fact(member->next, type, body);
    }
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct sink *next = ((struct fleet_member *)sink)->next;

    if (next)
        next->row(next, row);
}

void fleet_open(struct fleet *fleet, const struct agent_plan *plan, const struct fleet_owner *owner)
{
    *fleet = (struct fleet){.child = CHILD_NONE, .owner = *owner, .numbers = json_object()};
    fleet->agent = (struct fleet_member){.sink = {on_agent_fact, on_row}, .fleet = fleet};
    decoder_init(&fleet->agent.decoder, &fleet->agent.sink);
    fleet->decided =
        !plan || child_start(&fleet->child, "gw-slurm", 0, agent_main, (void *)plan, NULL) != 0;
}

void fleet_order(struct fleet *fleet, enum wire_order order)
{
    if (order == WIRE_START)
        fleet->start_us = clock_now_us();
    if (fleet->child.fd >= 0)
        send(fleet->child.fd, &(char){(char)order}, 1, MSG_NOSIGNAL);
}

static struct fleet_member *member_named(struct fleet *fleet, const char *node)
{
    struct reading number = json_reading_at(fleet->numbers, node);

    if (number.known)
        return fleet->members[number.value];
    if (strcmp(node, WIRE_AGENT) == 0)
        return &fleet->agent;

    struct fleet_member *member = fleet->owner.add_node ? malloc(sizeof(*member)) : NULL;
    struct fleet_member **slot =
        member ? array_push(&fleet->members, &fleet->member_count, sizeof(void *)) : NULL;
    if (!slot) {
        free(member);
        return NULL;
    }
    *member = (struct fleet_member){.sink = {on_fact, on_row}, .fleet = fleet};
    identity_clean_name(text_copy(member->node, sizeof(member->node), node));
    member->next = fleet->owner.add_node(member->node, fleet->owner.arg);
    decoder_init(&member->decoder, &member->sink);
    json_object_set_new(fleet->numbers, node, json_integer((json_int_t)fleet->member_count - 1));
    return *slot = member;
}

void fleet_receive(struct fleet *fleet)
{
    static char block[256 * 1024];
    struct buf *inbox = &fleet->inbox;
    ssize_t length = read(fleet->child.fd, block, sizeof(block));
    size_t at = 0;

    if (length == 0 || (length < 0 && errno != EAGAIN)) {
        fs_close(&fleet->child.fd);
        fleet->decided = true;
    }
    buf_append(inbox, block, (size_t)MAX(length, 0));
    for (char *end; at < inbox->size && (end = memchr(inbox->data + at, '\n', inbox->size - at));) {
        struct fleet_member *member;
        const char *node;
        const void *data;
        size_t size;

        *end = '\0';
        if (wire_decode(inbox->data + at, &node, &data, &size) &&
            (member = member_named(fleet, node)))
            decoder_feed(&member->decoder, data, size);
        at = (size_t)(end + 1 - inbox->data);
    }
    buf_consume(inbox, at);
}

bool fleet_ready(const struct fleet *fleet)
{
    return !fleet->launching || fleet->child.fd < 0 ||
           (!fleet->asking && fleet->ready >= fleet->expected);
}

void fleet_close(struct fleet *fleet)
{
    decoder_finish(&fleet->agent.decoder);
    for (size_t i = 0; i < fleet->member_count; i++) {
        decoder_finish(&fleet->members[i]->decoder);
        free(fleet->members[i]);
    }
    free(fleet->members);
    json_decref(fleet->numbers);
    buf_free(&fleet->inbox);
    child_kill(&fleet->child);
}
