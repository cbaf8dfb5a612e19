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

struct relay {
    int fd; /* readable when a signal has come */
    pid_t command;
    bool command_gone;
    bool terminated_by_slurm; /* for the caller to clear */
    struct signal_sentinel sentinels[SENTINEL_COUNT];
    struct held_signal {
        int signal;
        bool from_command;
        bool queued; /* it came by sigqueue(), with a value */
        union sigval value;
        int64_t since_us, due_us;
    } held[256];
    size_t held_count;
    int64_t asleep_since_us; /* the signals that we find on waking may be this old */
};

/* Every signal must be blocked already, and the command forked.  Without its sentinels the relay
 * still works, but passes on everything. */
void relay_open(struct relay *relay, const struct sentinel_setup *setup);
void relay_close(struct relay *relay);

/* Take in the signals that have come.  Returns true if a child has changed state. */
bool relay_receive(struct relay *relay);

/* When relay_deliver() next has work, or NEVER_US. */
int64_t relay_due_us(const struct relay *relay);
void relay_deliver(struct relay *relay, int64_t now_us);
void relay_deliver_all(struct relay *relay);

/* Call when the command has been reaped, as its pid is then no longer ours to signal. */
void relay_forget_command(struct relay *relay);

bool relay_holds(const struct relay *relay, int signal);

/* The command has stopped: stop too, so that the shell sees it, and return when woken. */
void relay_stop_with_command(struct relay *relay, int signal);

#endif
