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

struct appender_file {
    int fd;
    char *path; /* NULL if memory ran out */
    bool has_header;
    int64_t synced_us;
};

struct appender {
    int parent_fd;
    const struct appender_plan *plan;
    struct folder folder;
    struct appender_file *files;
    size_t count;
    struct child lister;
    bool wrote, complained;
};

/* Tell the parent of a failure, if it is the first. */
static void complain(struct appender *self, const struct err *why)
{
    struct appender_reply reply = {.failure = *why};

    if (!self->complained)
        fs_write_all(self->parent_fd, &reply, sizeof(reply));
    self->complained = true;
}

static void cannot_write(struct appender *self, const struct appender_file *file, int code)
{
    struct err why;

    err_format(&why, code, "cannot write %s", text_or(file->path, "a file"));
    complain(self, &why);
}

/* Append bytes to a file, after its header.  After a failure it keeps trying: a reader skips the
 * hole, and the totals are cumulative. */
static void append(struct appender *self, struct appender_file *file, const void *data, size_t size)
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

/* Give the next number to an open file.  Exit if memory runs out. */
static void add_file(struct appender *self, int fd, const char *path)
{
    struct appender_file *file = array_push(&self->files, &self->count, sizeof(*file));

    if (!file)
        _exit(1);
    *file = (struct appender_file){
        .fd = fd, .path = memory_copy_text(path), .synced_us = clock_now_us()};
}

/* Add the folder to the user's index of jobs.  This is the main function of a child. */
static void list_folder(int fd, void *arg)
{
    const struct appender *self = arg;

    (void)fd;
    for (size_t i = 0; i < COUNT_OF(self->plan->jobs); i++)
        if (self->plan->jobs[i] && *self->plan->jobs[i])
            job_index_add(self->plan->jobs[i], self->folder.path);
}

/* Create the file that a message names.  Even if that fails, it gets its number. */
static void create_file(struct appender *self, const char *data, size_t size)
{
    char name[NAME_MAX + 1], path[PATH_MAX];
    struct err why;

    text_copy(name, MIN(sizeof(name), size), data);

    int fd = folder_add_file(&self->folder, name, path, &why);
    if (fd < 0)
        complain(self, &why);
    add_file(self, fd, path);
}

static bool should_list_folder(const struct appender *self)
{
    const char *job = self->plan->jobs[0];

    if (!job || !*job)
        return false;
    return self->plan->always_lists || self->folder.is_new;
}

static void take_message(struct appender *self, struct appender_message message, const char *data)
{
    if (message.file == self->count) {
        create_file(self, data, message.size);
        return;
    }
    append(self, &self->files[message.file], data, message.size);

    /* A child of its own does it, since the home folder may hang while this one does not. */
    if (!self->wrote && should_list_folder(self))
        child_start(&self->lister, "gw-index", CHILD_DIES_WITH_US, list_folder, self, NULL);
    self->wrote = true;
}

/* Carry out each whole message in the inbox, and remove it. */
static void take_messages(struct appender *self, struct buf *inbox)
{
    struct appender_message message;
    size_t at = 0;

    while (inbox->size - at >= sizeof(message)) {
        memcpy(&message, inbox->data + at, sizeof(message));
        if (inbox->size - at - sizeof(message) < message.size)
            break;
        take_message(self, message, inbox->data + at + sizeof(message));
        at += sizeof(message) + message.size;
    }
    buf_consume(inbox, at);
}

/* Carry out the parent's messages until it closes its socket. */
static void serve(struct appender *self)
{
    AUTO_BUF struct buf inbox = {0};
    static char block[64 * 1024];
    ssize_t length;

    while ((length = read(self->parent_fd, block, sizeof(block))) > 0) {
        if (!inbox.failed)
            buf_append(&inbox, block, (size_t)length);
        if (inbox.failed)
            cannot_write(self, &self->files[0], ENOMEM);
        else
            take_messages(self, &inbox);
        child_reap(&self->lister);
    }
}

/* Make the folder and its first file, unless the plan gives a descriptor, and tell the parent how
 * that went.  Return false on failure. */
static bool make_folder(struct appender *self)
{
    static struct appender_reply reply;
    struct stat status = {0};

    self->folder.fd = self->plan->fd;
    if (self->plan->fd <= 0 &&
        folder_create(&self->folder, &self->plan->folder, &reply.failure) != 0) {
        fs_write_all(self->parent_fd, &reply, sizeof(reply));
        return false;
    }
    stat(self->folder.path, &status);
    reply = (struct appender_reply){.device = status.st_dev, .inode = status.st_ino};
    text_copy(reply.path, sizeof(reply.path), self->folder.path);
    fs_write_all(self->parent_fd, &reply, sizeof(reply));
    return true;
}

static void close_files(struct appender *self)
{
    for (size_t i = self->count; i > 0; i--) {
        const struct appender_file *file = &self->files[i - 1];

        if (close(file->fd) != 0)
            cannot_write(self, file, errno);
    }
}

static void discard_files(struct appender *self)
{
    for (size_t i = 1; i < self->count; i++) {
        if (self->files[i].path)
            unlink(self->files[i].path);
    }
    folder_discard(&self->folder);
}

void appender_main(int fd, void *plan)
{
    static struct appender self;

    self = (struct appender){.parent_fd = fd, .plan = plan, .lister = CHILD_NONE};
    if (!make_folder(&self))
        return;
    fs_allow_all_descriptors();
    add_file(&self, self.folder.fd, self.folder.file);
    serve(&self);
    if (self.wrote)
        close_files(&self);
    else
        discard_files(&self);
    child_wait(&self.lister, clock_now_us() + LISTED_BY_US);
}
