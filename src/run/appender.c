#include "run/appender.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "job/index.h"

#define SYNC_US (5 * SECOND_US)
#define LISTED_BY_US (500 * MS_US)

struct appender {
    int parent_fd;
    const struct appender_plan *plan;
    struct folder folder;
    struct file {
        int fd;
        char *path;
        bool has_header;
        int64_t synced_us;
    } * files;
    size_t count;
    struct child lister;
    bool wrote, complained;
};

static void complain(struct appender *self, const struct err *why)
{
    struct appender_news news = {.failure = *why};

    if (!self->complained)
        fs_write_all(self->parent_fd, &news, sizeof(news));
    self->complained = true;
}

static void cannot_write(struct appender *self, const struct file *file, int code)
{
    struct err why;

    err_format(&why, code, "cannot write %s", file->path ?: "a file");
    complain(self, &why);
}

/* After a failure it keeps trying: a reader skips the hole, and the totals are cumulative. */
static void append(struct appender *self, struct file *file, const void *data, size_t size)
{
    uint8_t header[RECORD_HEADER_SIZE];
    struct stat status;

    if (!file->has_header) {
        record_header_make(header);
        file->has_header = lseek(file->fd, 0, SEEK_SET) == 0 &&
                           fs_write_all(file->fd, header, sizeof(header)) == 0;
    }
    if (!file->has_header || fs_write_all(file->fd, data, size) != 0)
        cannot_write(self, file, errno);
    if (fstat(file->fd, &status) == 0 && status.st_nlink == 0)
        cannot_write(self, file, ENOENT); /* someone has removed it */

    /* Without this, neither a crashed node nor an NFS client's cache would give up its data. */
    if (clock_now_us() - file->synced_us >= SYNC_US * (int64_t)(1 + self->count / 16)) {
        if (fdatasync(file->fd) != 0 && errno != EINVAL)
            cannot_write(self, file, errno);
        file->synced_us = clock_now_us();
    }
}

static void add_file(struct appender *self, int fd, const char *path)
{
    struct file *file = array_push(&self->files, &self->count, sizeof(*file));

    if (!file)
        _exit(1);
    *file = (struct file){fd, memory_copy_text(path), false, clock_now_us()};
}

static void list_folder(int fd, void *arg)
{
    const struct appender *self = arg;

    (void)fd;
    for (size_t i = 0; i < COUNT_OF(self->plan->jobs); i++)
        if (self->plan->jobs[i] && *self->plan->jobs[i])
            job_index_add(self->plan->jobs[i], self->folder.path);
}

static void take_message(struct appender *self, struct appender_message message, const char *data)
{
    const struct appender_plan *plan = self->plan;
    char name[NAME_MAX + 1], path[PATH_MAX];
    struct err why;

    if (message.file == self->count) {
        int fd = folder_add_file(
            &self->folder, text_copy(name, MIN(sizeof(name), message.size), data), path, &why);

        if (fd < 0)
            complain(self, &why);
        add_file(self, fd, path);
        return;
    }
    append(self, &self->files[message.file], data, message.size);

    /* In a child of its own, since the home folder may hang while this one does not. */
    if (!self->wrote && plan->jobs[0] && *plan->jobs[0] &&
        (plan->always_lists || self->folder.is_new))
        child_start(&self->lister, "gw-index", CHILD_DIES_WITH_US, list_folder, self, NULL);
    self->wrote = true;
}

static void serve(struct appender *self)
{
    AUTO_BUF struct buf inbox = {0};
    static char block[64 * 1024];
    struct appender_message message;

    for (ssize_t length; (length = read(self->parent_fd, block, sizeof(block))) > 0;) {
        size_t at = 0;

        buf_append(&inbox, block, (size_t)length);
        while (!inbox.failed && inbox.size - at >= sizeof(message)) {
            memcpy(&message, inbox.data + at, sizeof(message));
            if (inbox.size - at - sizeof(message) < message.size)
                break;
            take_message(self, message, inbox.data + at + sizeof(message));
            at += sizeof(message) + message.size;
        }
        buf_consume(&inbox, at);
        child_reap(&self->lister);
    }
}

void appender_main(int fd, void *plan)
{
    static struct appender self;
    static struct appender_news news;
    struct stat status = {0};

    self = (struct appender){.parent_fd = fd, .plan = plan, .lister = CHILD_NONE};
    self.folder.fd = self.plan->fd;

    bool made =
        self.plan->fd > 0 || folder_create(&self.folder, &self.plan->folder, &news.failure) == 0;
    if (made) {
        news = (struct appender_news){0};
        stat(text_copy(news.path, sizeof(news.path), self.folder.path), &status);
    }
    news.device = status.st_dev;
    news.inode = status.st_ino;
    fs_write_all(fd, &news, sizeof(news));
    if (!made)
        return;
    fs_allow_all_descriptors();
    add_file(&self, self.folder.fd, self.folder.file);
    serve(&self);
    for (size_t i = self.count; i-- > 0;) {
        if (!self.wrote && i == 0)
            folder_discard(&self.folder);
        else if (!self.wrote)
            unlink(self.files[i].path);
        else if (close(self.files[i].fd) != 0)
            cannot_write(&self, &self.files[i], errno);
    }
    child_wait(&self.lister, clock_now_us() + LISTED_BY_US);
}
