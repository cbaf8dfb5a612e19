#include "run/writer.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"

/* Rows are cheaper in long frames, but must be on disk within 10 s of being read.  The first
 * frames are short, for whoever looks at a run that has only just begun. */
#define FIRST_FLUSH_US (500 * MS_US)
#define LONGEST_FLUSH_US (8 * SECOND_US)
#define REPEAT_US (600 * SECOND_US)

/* Slurm gives a job's time in whole seconds, and looks for jobs past their limit twice a minute. */
#define BEFORE_LIMIT_US (LONGEST_FLUSH_US + 2 * SECOND_US)
#define AFTER_LIMIT_US (120 * SECOND_US)

/* What we hold for a file system that has stopped answering. */
#define MAX_BACKLOG (4 * MIB)
#define MORE_BACKLOG_PER_FILE (64 * KIB)

/* One that answers within this time is only behind, as after a flood of marks. */
#define ANSWERS_WITHIN_US (2 * SECOND_US)
#define MORE_BACKLOG_WHILE_ANSWERING (128 * MIB)

void writer_init(struct writer *writer)
{
    *writer = (struct writer){
        .child = CHILD_NONE, .answered = true, .flush_us = NEVER_US, .wanted_us = NEVER_US};
    encoder_init(&writer->encoder);
}

void writer_open(struct writer *writer, const struct appender_plan *plan)
{
    if (child_start_with(&writer->child, "gw-writer", 0, plan->fd, appender_main, (void *)plan,
                         &writer->failure) == 0)
        writer->answered = false;
}

/* Queue a message for the child about this file. */
static void post(struct writer *writer, size_t file, const void *data, size_t size)
{
    const struct appender_message message = {.file = (uint32_t)file, .size = (uint32_t)size};

    buf_append(&writer->outbox, &message, sizeof(message));
    buf_append(&writer->outbox, data, size);
}

struct sink *writer_add_file(struct writer *writer, const char *name)
{
    struct encoder *encoder = memory_alloc(sizeof(*encoder));
    if (!encoder)
        return NULL;

    struct encoder **slot = array_push(&writer->others, &writer->other_count, sizeof(void *));
    if (!slot) {
        free(encoder);
        return NULL;
    }
    *slot = encoder;
    encoder_init(encoder);
    post(writer, writer->other_count, name, strlen(name) + 1);
    return &encoder->sink;
}

static struct encoder *encoder_of(struct writer *writer, size_t file)
{
    if (file == 0)
        return &writer->encoder;
    return writer->others[file - 1];
}

/* Keep this as the writer's failure, unless it has one already. */
static void fail(struct writer *writer, const char *why)
{
    if (!writer->failure.text[0])
        err_format(&writer->failure, 0, "%s", why);
}

static void take_reply(struct writer *writer, const struct appender_reply *reply)
{
    if (!writer->answered) {
        text_copy(writer->path, sizeof(writer->path), reply->path);
        writer->device = reply->device;
        writer->inode = reply->inode;
    }
    writer->answered = true;
    if (!writer->failure.text[0])
        writer->failure = reply->failure;
}

/* Take in all that the child has sent.  Return false once it has closed its end. */
static bool read_replies(struct writer *writer)
{
    struct appender_reply reply;
    ssize_t length;

    while ((length = read(writer->child.fd, &reply, sizeof(reply))) > 0)
        buf_append(&writer->inbox, &reply, (size_t)length);

    bool is_open = length < 0 && errno == EAGAIN;
    while (writer->inbox.size >= sizeof(reply)) {
        memcpy(&reply, writer->inbox.data, sizeof(reply));
        buf_consume(&writer->inbox, sizeof(reply));
        take_reply(writer, &reply);
    }
    if (!is_open) {
        writer->answered = true;
        fs_close(&writer->child.fd);
    }
    return is_open;
}

/* Send as much of the queue as the socket takes.  Drop the queue if the child has gone, or if a
 * message may lack a part for want of memory. */
static void send_backlog(struct writer *writer)
{
    struct buf *out = &writer->outbox;

    if (out->size == 0)
        return;
    if (writer->child.fd < 0 || out->failed) {
        buf_consume(out, SIZE_MAX);
        return;
    }

    ssize_t sent = send(writer->child.fd, out->data, out->size, MSG_NOSIGNAL);
    if (sent > 0) {
        buf_consume(out, (size_t)sent);
        writer->sent_us = clock_now_us();
    }
}

static bool is_stuck(struct writer *writer)
{
    size_t most = MAX_BACKLOG + writer->other_count * MORE_BACKLOG_PER_FILE;

    if (writer->outbox.size <= most)
        return false;
    send_backlog(writer);
    if (clock_now_us() - writer->sent_us < ANSWERS_WITHIN_US)
        most += MORE_BACKLOG_WHILE_ANSWERING;
    return writer->outbox.size > most;
}

void writer_flush(struct writer *writer)
{
    bool stuck = is_stuck(writer);

    for (size_t file = 0; file <= writer->other_count; file++) {
        struct encoder *encoder = encoder_of(writer, file);

        encoder_flush(encoder);
        if (encoder->out.size > 0 && !stuck)
            post(writer, file, encoder->out.data, encoder->out.size);
        buf_consume(&encoder->out, SIZE_MAX);
    }
    if (stuck)
        fail(writer, "the file system has stopped answering");
    send_backlog(writer);
}

void writer_flush_by(struct writer *writer, int64_t time_us)
{
    writer->wanted_us = MIN(writer->wanted_us, time_us);
    writer->last_wanted_us = time_us;
}

/* Make a flush that was wanted, and plan the last one that has been asked for since. */
static void flush_as_wanted(struct writer *writer, int64_t now_us)
{
    writer->wanted_us = NEVER_US;
    if (writer->last_wanted_us > now_us)
        writer->wanted_us = writer->last_wanted_us;
    writer_flush(writer);
}

void writer_begin(struct writer *writer, int64_t now_us)
{
    writer->flush_spacing_us = FIRST_FLUSH_US;
    writer->flush_us = now_us + FIRST_FLUSH_US;
    writer->repeat_us = now_us + SECOND_US;
}

void writer_watch(struct writer *writer, struct poll_set *set)
{
    short events = POLLIN;

    if (writer->outbox.size > 0)
        events |= POLLOUT;
    poll_set_add(set, writer->child.fd, events, &writer->polled);
}

/* Return true if Slurm may kill us, for the job's time limit, before a long frame is written. */
static bool is_near_time_limit(const struct writer *writer, int64_t now_us)
{
    if (writer->time_limit_us == 0)
        return false;
    return now_us > writer->time_limit_us - BEFORE_LIMIT_US &&
           now_us < writer->time_limit_us + AFTER_LIMIT_US;
}

/* Make the write that is due, and plan the next. */
static void flush_on_schedule(struct writer *writer, int64_t now_us)
{
    if (now_us >= writer->repeat_us) {
        for (size_t file = 0; file <= writer->other_count; file++)
            encoder_repeat_declarations(encoder_of(writer, file));
        writer->repeat_us = now_us + REPEAT_US;
    }
    writer->flush_spacing_us = MIN(2 * writer->flush_spacing_us, LONGEST_FLUSH_US);
    if (is_near_time_limit(writer, now_us))
        writer->flush_spacing_us = FIRST_FLUSH_US;
    writer->flush_us = now_us + writer->flush_spacing_us;
    writer_flush(writer);
}

void writer_serve(struct writer *writer)
{
    int64_t now_us = clock_now_us();

    if (writer->polled != POLL_IDLE && !read_replies(writer))
        fail(writer, "the process that writes it was killed");
    if (now_us >= writer->flush_us)
        flush_on_schedule(writer, now_us);
    else if (now_us >= writer->wanted_us)
        flush_as_wanted(writer, now_us);
    else if (now_us < writer->hurry_until_us)
        writer_flush(writer);
    else if (writer->polled != POLL_IDLE)
        send_backlog(writer);
}

/* Send the rest of the queue, and wait for the child to close its files and exit.  Return false if
 * the deadline passes first. */
static bool drain(struct writer *writer, int64_t deadline_us)
{
    while (writer->child.fd >= 0) {
        struct poll_set set = {0};

        if (writer->outbox.size == 0)
            shutdown(writer->child.fd, SHUT_WR);
        writer_watch(writer, &set);
        poll_set_wait(&set, deadline_us);
        if (writer->polled == POLL_IDLE)
            return false;
        if (!read_replies(writer))
            break;
        send_backlog(writer);
        if (writer->polled == POLL_UNKNOWN && clock_now_us() >= deadline_us)
            return false;
    }
    return true;
}

void writer_close(struct writer *writer, int64_t deadline_us)
{
    if (!drain(writer, deadline_us))
        fail(writer, "the file system did not answer in time");
    child_kill(&writer->child);
    encoder_free(&writer->encoder);
    for (size_t i = 0; i < writer->other_count; i++) {
        encoder_free(writer->others[i]);
        free(writer->others[i]);
    }
    free(writer->others);
    buf_free(&writer->outbox);
    buf_free(&writer->inbox);
}
