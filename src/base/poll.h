/* poll.h - waiting for descriptors until a deadline.
 *
 * A deadline is on the monotonic clock, and may be NEVER_US or already past.
 */
#ifndef BASE_POLL_H
#define BASE_POLL_H

#include <poll.h>

#include "base/clock.h"

/* Wait until one of `fds` is ready, and return how many are.  Return 0 if the deadline passes
 * first, and -1 with errno if the kernel refuses to wait.  It refuses at once and for good, for
 * example when `count` is above the limit on open files, so a caller that tried again would spin.
 */
int poll_until(struct pollfd *fds, nfds_t count, int64_t deadline_us);

/* The same for one descriptor, and these events. */
int poll_one(int fd, short events, int64_t deadline_us);

#endif
