/* child.h - helper processes, for work that may block for ever.
 *
 * A call into a driver or a shared file system can hang in the kernel, and a hung thread keeps its
 * whole process from exiting.  So whoever must answer on time hands such work to a child, talks to
 * it over a socket, and gives up on it at a deadline.  For one question and its answer, use
 * child_call.h; this file is for children that live longer.
 */
#ifndef BASE_CHILD_H
#define BASE_CHILD_H

#include <sys/types.h>

#include "base/err.h"

struct child {
    pid_t pid;      /* 0 before it starts and once it is reaped */
    int fd;         /* our end of its socket, non-blocking; -1 once closed */
    int64_t cpu_us; /* what it used, once it is reaped */
};

#define CHILD_NONE ((struct child){.fd = -1})

enum child_flags {
    CHILD_SAME_GROUP = 1 << 0,   /* stay in our process group */
    CHILD_DIES_WITH_US = 1 << 1, /* otherwise it sees its socket close, and may tidy up */
};

/* Run main(fd, arg) in a child that `ps` calls `name`.  The child has every signal blocked,
 * /dev/null for its standard streams and no other descriptor than `fd`, so that even if it hangs
 * it keeps no pipe or terminal open.  Fail if the system gives no socket or no process. */
int child_start(struct child *child, const char *name, unsigned flags,
                void (*main)(int fd, void *arg), void *arg, struct err *err);

/* Work as child_start() does, but let the child keep `kept_fd` too, and with it any lock on that
 * file. */
int child_start_with(struct child *child, const char *name, unsigned flags, int kept_fd,
                     void (*main)(int fd, void *arg), void *arg, struct err *err);

/* Read exactly `size` bytes from the child.  Return false if it ends first, or the deadline
 * passes. */
bool child_read(const struct child *child, void *data, size_t size, int64_t deadline_us);

/* Reap the child if it has exited, and return true if it is gone. */
bool child_reap(struct child *child);

/* Close the child's socket and kill it.  child_wait() then reaps it. */
void child_kill(struct child *child);

/* Wait until the child is gone or the deadline passes, and return true if it is gone. */
bool child_wait(struct child *child, int64_t deadline_us);

/* Kill the child and reap it.  One that is stuck in the kernel is not waited for beyond a tenth of
 * a second; a later call reaps it. */
void child_end(struct child *child);

/* Close every descriptor above stderr but those listed. */
void child_close_others(const int *keep, size_t count);

#endif
