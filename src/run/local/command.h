/* command.h - the user's command: started as if we were not there, and reaped with its totals. */
#ifndef RUN_LOCAL_COMMAND_H
#define RUN_LOCAL_COMMAND_H

#include <signal.h>

#include "node/proc.h"

enum { COMMAND_MAX_INHERITED = 64 };

struct command {
    pid_t pid;
    int release_fd; /* the command waits for this to be shut, and reports a failed exec on it */
    bool ended;
    int64_t end_us;  /* NEVER_US until then */
    int status;      /* as from wait() */
    int stop_signal; /* set when it stops, for the caller to clear */

    /* These are the totals of the command, and of the descendants that detached and came to us.
     * `reaped` is memory that later children share. */
    struct usage *reaped;
    uint64_t largest_rss_kib;
    bool io_known;

    /* These are our children from before an `exec gpuward`, which are not the command's. */
    pid_t inherited[COMMAND_MAX_INHERITED];
};

/* Fork the command, and hold it just before exec.  `mask` and `on_child` are what we started with,
 * and what it will get.  We then let go of every descriptor that it inherits but stderr, so that
 * when it closes a pipe, the other end knows.  Those in `keep` stay open. */
int command_fork(struct command *command, char *const *argv, const sigset_t *mask,
                 const struct sigaction *on_child, const int keep[2], struct err *err);

/* Let the command run.  It also runs if we die first. */
void command_release(struct command *command);

/* End a command that was never released. */
void command_cancel(struct command *command);

/* Deal with every child that has changed state.  reap_helper() is called for each that has
 * ended, and returns true if it was its own and is now reaped. */
void command_reap(struct command *command, bool (*reap_helper)(pid_t pid, void *arg), void *arg);

/* Return the errno of a failed exec, or 0 if it worked or had not returned by the deadline. */
int command_exec_error(const struct command *command, int64_t deadline_us);

/* Close the socket, and unmap the totals. */
void command_free(struct command *command);

#endif
