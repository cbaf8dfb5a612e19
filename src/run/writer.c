#include "run/writer.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/memory.h"
#include "base/poll.h"
#include "base/text.h"

/* Rows are cheaper in long frames, but must be on disk within 10 s of being read.  The first
 * frames are short, for whoever looks at a run that has only just begun. */
#define FIRST_FLUSH_US (500 * MS_US)
#define LONGEST_FLUSH_US (8 * SECOND_US)
#define REPEAT_US (600 * SECOND_US)

/* What we hold for a file system that has stopped answering. */
#define MAX_BACKLOG (4 * MIB)
#define MORE_BACKLOG_PER_FILE (64 * KIB)

void writer_init(struct writer *writer)
{
    *writer = (struct writer){.child = CHILD_NONE, .answered = true, .flush_us = NEVER_US};
    encoder_init(&writer->encoder);
}

void writer_open(struct writer *writer, const struct appender_plan *plan)
{
    writer->answered = child_start_with(&writer->child, "gw-writer", 0, plan->fd, appender_main,
                                        (void *)plan, &writer->failure) != 0;
}

static void post(struct writer *writer, size_t file, const void *data, size_t size)
{
    const struct appender_message message = {(uint32_t)file, (uint32_t)size};

    buf_append(&writer->outbox, &message, sizeof(message));
    buf_append(&writer->outbox, data, size);
}

struct sink *writer_add_file(struct writer *writer, const char *name)
{
    struct encoder *encoder = memory_alloc(sizeof(*encoder));
    struct encoder **slot =
        encoder ? array_push(&writer->others, &writer->other_count, sizeof(void *)) : NULL;

    if (!slot) {
        free(encoder);
        return NULL;
    }
    encoder_init(*slot = encoder);
    post(writer, writer->other_count, name, strlen(name) + 1);
    return &encoder->sink;
}

static struct encoder *encoder_of(struct writer *writer, size_t file)
{
    return file == 0 ? &writer->encoder : writer->others[file - 1];
}

static void fail(struct writer *writer, const struct err *why)
{
    if (!writer->failure.text[0])
        writer->failure = *why;
}

/* Returns false once the child has closed its end. */
static bool read_news(struct writer *writer)
{
    struct appender_news news;
    ssize_t length;

    while ((length = read(writer->child.fd, &news, sizeof(news))) > 0)
        buf_append(&writer->inbox, &news, (size_t)length);

    bool open = length < 0 && errno == EAGAIN;
    for (; writer->inbox.size >= sizeof(news); buf_consume(&writer->inbox, sizeof(news))) {
        memcpy(&news, writer->inbox.data, sizeof(news));
        if (!writer->answered) {
            text_copy(writer->path, sizeof(writer->path), news.path);
            writer->device = news.device;
            writer->inode = news.inode;
        }
        writer->answered = true;
        fail(writer, &news.failure);
    }
    if (!open) {
        writer->answered = true;
        fs_close(&writer->child.fd);
    }
    return open;
}

static void send_backlog(struct writer *writer)
{
    struct buf *out = &writer->outbox;
    ssize_t sent = writer->child.fd < 0 || out->failed
                       ? (ssize_t)out->size
                       : send(writer->child.fd, buf_text(out), out->size, MSG_NOSIGNAL);

    buf_consume(out, (size_t)MAX(sent, 0));
}

void writer_flush(struct writer *writer)
{
    bool stuck = writer->outbox.size > MAX_BACKLOG + writer->other_count * MORE_BACKLOG_PER_FILE;

    for (size_t file = 0; file <= writer->other_count; file++) {
        struct encoder *encoder = encoder_of(writer, file);

        encoder_flush(encoder);
        if (encoder->out.size > 0 && !stuck)
            post(writer, file, encoder->out.data, encoder->out.size);
        buf_consume(&encoder->out, SIZE_MAX);
    }
    if (stuck)
        fail(writer, &(struct err){0, "the file system has stopped answering"});
    send_backlog(writer);
}

void writer_begin(struct writer *writer, int64_t now_us)
{
    writer->flush_spacing_us = FIRST_FLUSH_US;
    writer->flush_us = now_us + FIRST_FLUSH_US;
    writer->repeat_us = now_us + SECOND_US;
}

struct pollfd writer_pollfd(const struct writer *writer)
{
    return (struct pollfd){.fd = writer->child.fd,
                           .events = writer->outbox.size > 0 ? POLLIN | POLLOUT : POLLIN};
}

void writer_serve(struct writer *writer, short revents, int64_t now_us)
{
    if (revents & ~POLLOUT && !read_news(writer))
        fail(writer, &(struct err){0, "the process that writes it was killed"});
    if (now_us >= writer->flush_us) {
        if (now_us >= writer->repeat_us) {
            for (size_t file = 0; file <= writer->other_count; file++)
                encoder_repeat_declarations(encoder_of(writer, file));
            writer->repeat_us = now_us + REPEAT_US;
        }
        writer->flush_spacing_us = MIN(2 * writer->flush_spacing_us, LONGEST_FLUSH_US);
        writer->flush_us = now_us + writer->flush_spacing_us;
        writer_flush(writer);
    } else if (writer->hurried) {
        writer_flush(writer);
    } else if (revents & POLLOUT) {
        send_backlog(writer);
    }
}

void writer_finish(struct writer *writer, bool discard, int64_t deadline_us)
{
    if (!discard)
        writer_flush(writer);
    while (writer->child.fd >= 0) {
        struct pollfd wait = writer_pollfd(writer);

        if (writer->outbox.size == 0)
            shutdown(writer->child.fd, SHUT_WR);
        if (poll_until(&wait, 1, deadline_us) <= 0) {
            fail(writer, &(struct err){0, "the file system did not answer in time"});
            break;
        }
        if (read_news(writer) && writer->outbox.size > 0)
            send_backlog(writer);
    }
    encoder_free(&writer->encoder);
    for (size_t i = 0; i < writer->other_count; i++) {
        encoder_free(writer->others[i]);
        free(writer->others[i]);
    }
    free(writer->others);
    buf_free(&writer->outbox);
    buf_free(&writer->inbox);
}
