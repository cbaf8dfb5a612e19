/* isolation.h - calls about several GPUs, made so that one that hangs holds up no other.
 *
 * One thread makes the calls, one after another, while the caller waits.  If a call takes a quarter
 * of a second, that thread is left behind with it, and a new one goes on with the rest.  So a
 * healthy driver never gets two calls at once.
 *
 * A thread that is stuck in the kernel keeps its process from exiting, so this is only for a child
 * that nobody waits for without a deadline.
 */
#ifndef GPU_ISOLATION_H
#define GPU_ISOLATION_H

#include "base/clock.h"
#include "base/util.h"

/* A call that takes this long is left behind. */
#define ISOLATION_PATIENCE_US (250 * MS_US)

/* Until it is over, nothing but work() may touch it, or what `arg` points to. */
struct isolated_call {
    void (*work)(void *arg);
    void *arg;
    bool in_background; /* it is known to be slow, so it is left behind at once */

    /* These are set for the caller. */
    int64_t began_us, took_us;
    bool is_over; /* read it with isolated_is_over() */
};

/* Make the calls in this order, and return when each is over or has been left behind.  If the
 * system gives no thread, they are made in the caller's own. */
void isolated_run(struct isolated_call *const *calls, size_t count);

bool isolated_is_over(const struct isolated_call *call);

/* Wait until the call is over or the deadline passes, and return true if it is over. */
bool isolated_await(const struct isolated_call *call, int64_t deadline_us);

/* Wait until the calls are over, but for those that take much longer than all the others did.  If
 * none ever ends, that is for ever. */
void isolated_await_most(struct isolated_call *const *calls, size_t count);

#endif
