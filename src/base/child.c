#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/memory.h"
#include "base/poll.h"
#include "base/text.h"

#define REAPED_WITHIN_US (100 * MS_US)

/* Children that were killed, and had not yet died when we went on. */
static struct child unreaped[64];

static void close_unless_kept(int fd, const int *keep, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fd == keep[i])
            return;
    if (fd > STDERR_FILENO)
        close(fd);
}

/* Close every descriptor above stderr but those listed.  Return false if the kernel cannot. */
static bool close_ranges(const int *keep, size_t count)
{
    const long close_range = 436; /* on every architecture; glibc 2.28 has no name for it */
    unsigned first = STDERR_FILENO + 1;

    for (;;) {
        unsigned kept = UINT_MAX;

        for (size_t i = 0; i < count; i++)
            if (keep[i] >= (int)first)
                kept = MIN(kept, (unsigned)keep[i]);
        if (kept > first && syscall(close_range, first, kept - 1, 0) != 0)
            return false;
        if (kept == UINT_MAX)
            return true;
        first = kept + 1;
    }
}

void child_close_others(const int *keep, size_t count)
{
    AUTO_NAMES struct fs_names open_fds = {0};

    /* Before Linux 5.9 they are listed, since counting up to the limit can take a billion calls. */
    if (close_ranges(keep, count))
        return;
    if (fs_list(AT_FDCWD, "/proc/self/fd", "", &open_fds, NULL) != 0)
        for (int fd = 0; fd < FD_SETSIZE; fd++)
            close_unless_kept(fd, keep, count);
    for (size_t i = 0; i < open_fds.count; i++)
        close_unless_kept((int)text_number(open_fds.names[i]).value, keep, count);
}

/* In a new child, take its name, block its signals, and close all descriptors but those in
 * `keep`. */
static void isolate(const char *name, unsigned flags, pid_t parent, const int keep[2])
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, name);
    if (flags & CHILD_DIES_WITH_US) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(0);
    }

    int null_fd = open("/dev/null", O_RDWR);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (null_fd < 0 || dup2(null_fd, stream) < 0)
            close(stream);
    child_close_others(keep, 2);
}

int child_start(struct child *child, const char *name, unsigned flags,
                void (*main)(int fd, void *arg), void *arg, struct err *err)
{
    return child_start_with(child, name, flags, -1, main, arg, err);
}

int child_start_with(struct child *child, const char *name, unsigned flags, int kept_fd,
                     void (*main)(int fd, void *arg), void *arg, struct err *err)
{
    pid_t parent = getpid();
    int ends[2];

    *child = CHILD_NONE;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return err_set(err, errno, "cannot start %s", name);

    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        isolate(name, flags, parent, (int[]){ends[1], kept_fd});
        memory_start_afresh();
        main(ends[1], arg);
        _exit(0);
    }
    int code = errno;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return err_set(err, code, "cannot start %s", name);
    }
    if (!(flags & CHILD_SAME_GROUP))
        setpgid(pid, pid);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *child = (struct child){.pid = pid, .fd = ends[0]};
    return 0;
}

bool child_read(const struct child *child, void *data, size_t size, int64_t deadline_us)
{
    size_t done = 0;

    while (done < size) {
        ssize_t length = read(child->fd, (char *)data + done, size - done);

        if (length > 0) {
            done += (size_t)length;
            continue;
        }
        if (length == 0 || errno != EAGAIN)
            return false;
        if (poll_one(child->fd, POLLIN, deadline_us) <= 0)
            return false;
    }
    return true;
}

bool child_reap(struct child *child)
{
    struct rusage usage = {0};

    if (child->pid > 0 && wait4(child->pid, NULL, WNOHANG, &usage) != 0) {
        child->cpu_us = clock_cpu_us(&usage);
        child->pid = 0;
    }
    return child->pid == 0;
}

void child_kill(struct child *child)
{
    /* Only we can reap it, so until we do, its pid cannot have been reused. */
    if (child->pid > 0)
        kill(child->pid, SIGKILL);
    fs_close(&child->fd);
}

bool child_wait(struct child *child, int64_t deadline_us)
{
    int64_t pause_us = 50;

    while (!child_reap(child)) {
        int64_t now_us = clock_now_us();

        if (now_us >= deadline_us)
            return false;
        clock_sleep_until(MIN(now_us + pause_us, deadline_us));
        pause_us = MIN(2 * pause_us, 10 * MS_US);
    }
    return true;
}

void child_end(struct child *child)
{
    for (size_t i = 0; i < COUNT_OF(unreaped); i++)
        child_reap(&unreaped[i]);
    child_kill(child);
    if (child_wait(child, clock_now_us() + REAPED_WITHIN_US))
        return;
    for (size_t i = 0; i < COUNT_OF(unreaped); i++) {
        if (unreaped[i].pid == 0) {
            unreaped[i] = *child;
            break;
        }
    }
    *child = CHILD_NONE;
}
