/* relay.h - see that each signal reaches the command exactly once.
 *
 * We hold a signal for 20 ms, then pass it on unless a sentinel shows that the command was sent it
 * as well.  docs/measuring.md gives the limits.
 */
#ifndef RUN_LOCAL_RELAY_H
#define RUN_LOCAL_RELAY_H

#include <signal.h>

#include "run/local/signal_sentinel.h"

enum { SENTINEL_INSIDE, SENTINEL_OUTSIDE, SENTINEL_COUNT }; /* our process group */

struct held_signal {
    int signal;
    bool from_command;
    bool queued; /* it came by sigqueue(), with a value */
    union sigval value;
    int64_t since_us; /* a sentinel's signal from this time on may be the same one */
    int64_t due_us;
};

struct relay {
    int fd; /* readable when a signal has come */
    pid_t command;
    bool command_gone;
    bool terminated_by_slurm; /* for the caller to clear */
    bool continued_by_slurm;  /* likewise, for SIGCONT */
    struct signal_sentinel sentinels[SENTINEL_COUNT];
    struct held_signal held[256]; /* oldest first */
    size_t held_count;
    int64_t asleep_since_us; /* the signals that we find on waking may be this old */
};

/* Start to take signals.  Every signal must be blocked already, and the command forked.  This fails
 * if there are too few descriptors.  If there is no process for a sentinel, the relay still works,
 * but passes on everything. */
int relay_open(struct relay *relay, const struct sentinel_setup *setup, struct err *err);

/* Stop taking signals, and kill the sentinels.  Call it after a failed relay_open() too. */
void relay_close(struct relay *relay);

/* Take in the signals that have come, without waiting.  Return true if a child has changed state.
 */
bool relay_receive(struct relay *relay);

/* Return when relay_deliver() next has work, or NEVER_US. */
int64_t relay_due_us(const struct relay *relay);

/* Pass on the signals that have been held long enough, or all that are held. */
void relay_deliver(struct relay *relay, int64_t now_us);
void relay_deliver_all(struct relay *relay);

/* Send nothing more to the command.  Once it has been reaped, its pid is not ours to signal. */
void relay_forget_command(struct relay *relay);

/* Return true if this signal has come and is not yet passed on. */
bool relay_holds(const struct relay *relay, int signal);

/* The command has stopped: stop too, so that the shell sees it, and return when woken. */
void relay_stop_with_command(struct relay *relay, int signal);

#endif
