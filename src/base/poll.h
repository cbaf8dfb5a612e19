/* poll.h - waiting for descriptors until a deadline.
 *
 * A deadline is on the monotonic clock, and may be NEVER_US or already past.
 */
#ifndef BASE_POLL_H
#define BASE_POLL_H

#include <poll.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/util.h"

/* Wait until one of `fds` is ready, and return how many are.  Return 0 if the deadline passes
 * first, and -1 with errno if the kernel refuses to wait.  It refuses at once and for good, for
 * example when `count` is above the limit on open files, so a caller that tried again would spin.
 */
int poll_until(struct pollfd *fds, nfds_t count, int64_t deadline_us) MUST_CHECK;

/* The same for one descriptor, and these events. */
int poll_one(int fd, short events, int64_t deadline_us) MUST_CHECK;

enum poll_state {
    POLL_IDLE,    /* nothing happened to the descriptor, or it is not open */
    POLL_READY,   /* one of its events came, or its other end has gone */
    POLL_UNKNOWN, /* the kernel refused to wait; a descriptor that does not block can be tried */
};

enum { POLL_SET_MAX = 260 };

/* The descriptors for one turn of a loop.  Zero-initialised is empty.  It holds only open ones,
 * because the kernel counts even a negative entry against the limit on open files. */
struct poll_set {
    struct pollfd fds[POLL_SET_MAX];
    enum poll_state *slots[POLL_SET_MAX];
    nfds_t count;
};

/* Add a descriptor to the set, unless it is negative.  Set `*slot` to POLL_IDLE; the wait then puts
 * the descriptor's state there.  The caller adds no more than POLL_SET_MAX. */
void poll_set_add(struct poll_set *set, int fd, short events, enum poll_state *slot);

/* Wait until a descriptor is ready or the deadline passes, and fill the slots.  If the kernel
 * refuses, sleep for 20 ms at most instead, and put POLL_UNKNOWN in every slot.  So a loop that
 * must go on neither spins nor goes deaf. */
void poll_set_wait(struct poll_set *set, int64_t deadline_us);

#endif
