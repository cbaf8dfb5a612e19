#include "run/marks.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "run/scratch.h"

/* Closing an inotify descriptor takes the kernel longer than a short command runs, so at first we
 * poll.  We go on polling, more slowly, if the user has no watches left. */
#define EARLY_UNTIL_US (500 * MS_US)
#define EARLY_POLL_US (5 * MS_US)
#define LATE_POLL_US (50 * MS_US)

/* Cleaners remove what has lain in /tmp for some days. */
#define TOUCH_US (3600 * SECOND_US)

/* A flood of text must not keep us from signals. */
enum { MAX_BYTES_PER_LOOK = 64 * 1024 };

void marks_init(struct marks *marks)
{
    *marks = (struct marks){.fd = -1, .watch_fd = -1, .next_look_us = NEVER_US};
}

static void plan_first_look(struct marks *marks)
{
    marks->opened_us = clock_now_us();
    marks->next_look_us = marks->opened_us + EARLY_POLL_US;
}

int marks_open(struct marks *marks, struct err *err)
{
    marks->fd = scratch_create(SCRATCH_MARKS, marks->path, sizeof(marks->path), err);
    if (marks->fd < 0) {
        setenv(MARKS_VARIABLE, "/dev/null", 1);
        return -1;
    }
    setenv(MARKS_VARIABLE, marks->path, 1);
    plan_first_look(marks);
    return 0;
}

void marks_open_remote(struct marks *marks, const char *path)
{
    if (!path || strlen(path) >= sizeof(marks->path))
        return;
    marks->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (marks->fd < 0)
        return;
    scratch_hold(marks->fd);
    text_copy(marks->path, sizeof(marks->path), path);
    plan_first_look(marks);
}

void marks_remove(struct marks *marks)
{
    if (marks->path[0])
        unlink(marks->path);
    marks->path[0] = '\0';
}

void marks_close(struct marks *marks)
{
    marks_remove(marks);
    fs_close(&marks->fd);
    fs_close(&marks->watch_fd);
}

static bool is_our_plain_file(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid();
}

/* Touch the file now and then.  If it was removed all the same, make it again, or take over the
 * command's new one. */
static void keep_alive(struct marks *marks, int64_t now_us)
{
    struct stat status;

    if (now_us - marks->touched_us >= TOUCH_US) {
        futimens(marks->fd, NULL);
        marks->touched_us = now_us;
    }
    if (fstat(marks->fd, &status) != 0 || status.st_nlink > 0)
        return;

    int fd = open(marks->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0 || !is_our_plain_file(fd)) {
        fs_close(&fd);
        return;
    }
    fs_close(&marks->fd);
    fs_close(&marks->watch_fd);
    scratch_hold(fd);
    marks->fd = fd;
    marks->offset = 0;
}

/* Look after the file and the watch on it, and choose the time of the next look. */
static void schedule(struct marks *marks)
{
    int64_t now_us = clock_now_us();
    char events[4096];

    keep_alive(marks, now_us);
    if (now_us - marks->opened_us < EARLY_UNTIL_US) {
        marks->next_look_us = now_us + EARLY_POLL_US;
        return;
    }
    if (!marks->swept) { /* a short command does not pay for it */
        scratch_sweep();
        marks->swept = true;
    }
    if (marks->watch_fd < 0) {
        marks->watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        if (marks->watch_fd >= 0 &&
            inotify_add_watch(marks->watch_fd, marks->path, IN_MODIFY | IN_ATTRIB) < 0)
            fs_close(&marks->watch_fd);
    }
    if (marks->watch_fd < 0) {
        marks->next_look_us = now_us + LATE_POLL_US;
        return;
    }
    marks->next_look_us = now_us + TOUCH_US;
    while (read(marks->watch_fd, events, sizeof(events)) == sizeof(events))
        continue; /* all that an event says is "look" */
}

/* Pass the line so far to found(), unless it is blank, and start another. */
static void end_line(struct marks *marks, void (*found)(const char *name, void *arg), void *arg)
{
    marks->line[marks->line_length] = '\0';
    marks->line_length = 0;

    const char *name = text_trim(marks->line);
    if (text_after(name, BYTE_ORDER_MARK))
        name += BYTE_ORDER_MARK_SIZE;
    if (*name)
        found(name, arg);
}

/* Return true if the file was started again, as by `echo name > "$GPUWARD_MARKS"`. */
static bool was_rewritten(const struct marks *marks)
{
    char tail[sizeof(marks->tail)];
    size_t size = MIN((size_t)marks->offset, sizeof(tail));

    return pread(marks->fd, tail, size, marks->offset - (off_t)size) != (ssize_t)size ||
           memcmp(tail, marks->tail + sizeof(tail) - size, size) != 0;
}

/* Move past bytes that have been read, and keep the last of them for was_rewritten(). */
static void remember(struct marks *marks, const char *data, size_t size)
{
    size_t added = MIN(size, sizeof(marks->tail));
    size_t kept = sizeof(marks->tail) - added;

    memmove(marks->tail, marks->tail + added, kept);
    memcpy(marks->tail + kept, data + size - added, added);
    marks->offset += (off_t)size;
}

/* Read one block of the file, and call found() for each line that it completes.  Return true if
 * more may be waiting. */
static bool read_block(struct marks *marks, void (*found)(const char *name, void *arg), void *arg)
{
    static char data[MAX_BYTES_PER_LOOK];

    if (marks->offset > 0 && was_rewritten(marks)) {
        end_line(marks, found, arg);
        marks->offset = 0;
    }

    ssize_t length = pread(marks->fd, data, sizeof(data), marks->offset);
    for (ssize_t i = 0; i < length; i++) {
        if (data[i] == '\n' || data[i] == '\r')
            end_line(marks, found, arg);
        else if (data[i] != '\0' && marks->line_length < MARKS_MAX_NAME)
            marks->line[marks->line_length++] = data[i];
    }
    if (length > 0)
        remember(marks, data, (size_t)length);
    return length == sizeof(data);
}

void marks_watch(struct marks *marks, struct poll_set *set)
{
    poll_set_add(set, marks->watch_fd, POLLIN, &marks->polled);
}

void marks_serve(struct marks *marks, void (*found)(const char *name, void *arg), void *arg)
{
    if (marks->polled == POLL_IDLE && clock_now_us() < marks->next_look_us)
        return;
    schedule(marks);
    if (read_block(marks, found, arg))
        marks->next_look_us = clock_now_us();
}

bool marks_read_last(struct marks *marks, void (*found)(const char *name, void *arg), void *arg)
{
    if (marks->fd < 0)
        return false;
    if (read_block(marks, found, arg))
        return true;
    end_line(marks, found, arg);
    return false;
}

int marks_send(const char *path, const char *name, struct err *err)
{
    char line[MARKS_MAX_NAME + 2];
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return err_set(err, errno, "the run has ended, or is on another node: cannot open %s",
                       path);
    text_format(line, sizeof(line), "%s\n", name);

    int result = fs_write_all(fd, line, strlen(line));
    if (close(fd) != 0 || result != 0)
        return err_set(err, errno, "cannot write to %s", path);
    return 0;
}
