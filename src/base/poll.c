#include "base/poll.h"

#include <errno.h>

#include "base/util.h"

int poll_until(struct pollfd *fds, nfds_t count, int64_t deadline_us)
{
    int ready;

    do {
        struct timespec left = clock_timespec(MAX(deadline_us - clock_now_us(), 0));

        if (deadline_us == NEVER_US)
            ready = ppoll(fds, count, NULL, NULL);
        else
            ready = ppoll(fds, count, &left, NULL);
    } while (ready < 0 && errno == EINTR);
    return ready;
}

int poll_one(int fd, short events, int64_t deadline_us)
{
    struct pollfd watched = {.fd = fd, .events = events};

    return poll_until(&watched, 1, deadline_us);
}
