/* suspension.h - when Slurm suspended the step that we record.
 *
 * Slurm suspends a step by writing to its cgroup's freezer, and we watch that file.  The plugin's
 * recorder is outside the cgroup, and sees each write as it happens.  Any other is frozen with the
 * step, and finds the news waiting when it is thawed.  Without cgroups Slurm stops and continues
 * every process, and then a SIGCONT after a long sleep tells; the plugin's recorder is spared, and
 * looks now and then whether its task is stopped.
 */
#ifndef RUN_SUSPENSION_H
#define RUN_SUSPENSION_H

#include <sys/types.h>

#include "base/poll.h"
#include "record/sink.h"

struct suspension {
    bool is_expected; /* we are in a job */
    pid_t task;       /* whose freezer is to be watched; 0 for none, or once that is done */
    int state_fd, watch_fd;
    pid_t polled_task; /* which has no freezer; or 0 */
    int64_t poll_us;
    enum poll_state polled;
    int64_t open_us;  /* when to start the watch */
    int64_t awake_us; /* when the loop last turned */
    int64_t since_us; /* when the step was seen to freeze; NEVER_US while it runs */
    bool continued;   /* Slurm has sent SIGCONT, which suspension_serve() is yet to look at */
};

enum suspension_news { SUSPENSION_NO_NEWS, SUSPENSION_BEGAN, SUSPENSION_ENDED };

/* Prepare a watch that does nothing. */
void suspension_init(struct suspension *suspension);

/* Look out for suspensions from now on.  `task` is a process of the step, or 0 if we get the step's
 * signals ourselves, and the owner then sets ->continued. */
void suspension_expect(struct suspension *suspension, pid_t task);

/* Add the watch to the set, and return when the loop must turn at the latest. */
int64_t suspension_watch(struct suspension *suspension, struct poll_set *set);

/* After each wait, record any news in `sink`, and return it. */
enum suspension_news suspension_serve(struct suspension *suspension, struct sink *sink);

void suspension_close(struct suspension *suspension);

#endif
