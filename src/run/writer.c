#include "run/writer.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "record/folder.h"

/* Rows are cheaper in long frames, but must be on disk within 10 s of being read.  The first
 * frames are short, for whoever looks at a run that has only just begun. */
#define FIRST_FLUSH_US (500 * MS_US)
#define LONGEST_FLUSH_US (8 * SECOND_US)
#define REPEAT_US (600 * SECOND_US)
#define SYNC_US (5 * SECOND_US)

/* What we hold for a file system that has stopped answering. */
#define MAX_BACKLOG (4 * MIB)

/* From the child: once when the folder is made or not, and once more at its first failed write. */
struct news {
    char path[PATH_MAX];
    struct err failure;
};

struct appender {
    int parent_fd;
    struct folder folder;
    bool has_header, complained;
    int64_t synced_us;
};

static void complain(struct appender *appender)
{
    struct news news = {0};

    if (appender->complained)
        return;
    appender->complained = true;
    err_format(&news.failure, errno, "cannot write %s", appender->folder.file);
    fs_write_all(appender->parent_fd, &news, sizeof(news));
}

/* After a failure it keeps trying: a reader skips the hole, and the totals are cumulative. */
static void append(struct appender *appender, const void *data, size_t size)
{
    int fd = appender->folder.fd;
    uint8_t header[RECORD_HEADER_SIZE];
    struct stat status;

    if (!appender->has_header) {
        record_header_make(header);
        appender->has_header =
            lseek(fd, 0, SEEK_SET) == 0 && fs_write_all(fd, header, sizeof(header)) == 0;
    }
    if (!appender->has_header || fs_write_all(fd, data, size) != 0)
        complain(appender);

    if (fstat(fd, &status) == 0 && status.st_nlink == 0) {
        errno = ENOENT; /* someone has removed it */
        complain(appender);
    }

    /* Without this, neither a crashed node nor an NFS client's cache would give up its data. */
    if (clock_now_us() - appender->synced_us >= SYNC_US) {
        if (fdatasync(fd) != 0 && errno != EINVAL)
            complain(appender);
        appender->synced_us = clock_now_us();
    }
}

static void writer_main(int fd, void *arg)
{
    const struct writer *writer = arg;
    struct appender appender = {.parent_fd = fd, .synced_us = clock_now_us()};
    static struct news news;
    static char data[64 * 1024];
    bool empty = true;
    int failed = folder_create(&appender.folder, writer->wanted_path, writer->node, &news.failure);

    text_copy(news.path, sizeof(news.path), failed ? "" : appender.folder.path);
    fs_write_all(fd, &news, sizeof(news));
    if (failed)
        return;
    for (ssize_t length; (length = read(fd, data, sizeof(data))) > 0; empty = false)
        append(&appender, data, (size_t)length);
    if (empty)
        folder_discard(&appender.folder);
    else if (close(appender.folder.fd) != 0)
        complain(&appender);
}

void writer_open(struct writer *writer, const char *path, const char *node)
{
    *writer = (struct writer){.wanted_path = path, .node = node, .flush_us = NEVER_US};
    encoder_init(&writer->encoder);
    writer->answered =
        child_start(&writer->child, "gw-writer", 0, writer_main, writer, &writer->failure) != 0;
}

static void fail(struct writer *writer, const struct err *why)
{
    if (!writer->failure.text[0])
        writer->failure = *why;
}

/* Returns false once the child has closed its end. */
static bool read_news(struct writer *writer)
{
    struct news news;
    ssize_t length;

    while ((length = read(writer->child.fd, &news, sizeof(news))) > 0)
        buf_append(&writer->inbox, &news, (size_t)length);

    bool open = length < 0 && errno == EAGAIN;
    for (; writer->inbox.size >= sizeof(news); buf_consume(&writer->inbox, sizeof(news))) {
        memcpy(&news, writer->inbox.data, sizeof(news));
        if (!writer->answered)
            text_copy(writer->path, sizeof(writer->path), news.path);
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
    struct buf *out = &writer->encoder.out;
    ssize_t sent = writer->child.fd < 0
                       ? (ssize_t)out->size
                       : send(writer->child.fd, buf_text(out), out->size, MSG_NOSIGNAL);

    buf_consume(out, (size_t)MAX(sent, 0));
    if (out->size > MAX_BACKLOG) {
        buf_consume(out, SIZE_MAX);
        fail(writer, &(struct err){0, "the file system has stopped answering"});
    }
    writer->sending = out->size > 0;
}

void writer_flush(struct writer *writer)
{
    encoder_flush(&writer->encoder);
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
                           .events = writer->sending ? POLLIN | POLLOUT : POLLIN};
}

void writer_serve(struct writer *writer, short revents, int64_t now_us)
{
    if (revents & ~POLLOUT && !read_news(writer))
        fail(writer, &(struct err){0, "the process that writes it was killed"});
    if (now_us >= writer->flush_us) {
        if (now_us >= writer->repeat_us) {
            encoder_repeat_declarations(&writer->encoder);
            writer->repeat_us = now_us + REPEAT_US;
        }
        writer->flush_spacing_us = MIN(2 * writer->flush_spacing_us, LONGEST_FLUSH_US);
        writer->flush_us = now_us + writer->flush_spacing_us;
        writer_flush(writer);
    } else if (revents & POLLOUT) {
        send_backlog(writer);
    }
}

void writer_finish(struct writer *writer, bool discard, int64_t deadline_us)
{
    if (discard)
        buf_consume(&writer->encoder.out, SIZE_MAX);
    else
        writer_flush(writer);
    while (writer->child.fd >= 0) {
        struct pollfd wait = writer_pollfd(writer);

        if (!writer->sending)
            shutdown(writer->child.fd, SHUT_WR);
        if (clock_poll_until(&wait, 1, deadline_us) <= 0) {
            fail(writer, &(struct err){0, "the file system did not answer in time"});
            break;
        }
        if (read_news(writer) && writer->sending)
            send_backlog(writer);
    }
    encoder_free(&writer->encoder);
    buf_free(&writer->inbox);
}
