#include "base/poll.h"

#include <errno.h>

#include "base/util.h"

#define REFUSED_PAUSE_US (20 * MS_US)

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

void poll_set_add(struct poll_set *set, int fd, short events, enum poll_state *slot)
{
    *slot = POLL_IDLE;
    if (fd < 0 || set->count == POLL_SET_MAX)
        return;
    set->fds[set->count] = (struct pollfd){.fd = fd, .events = events};
    set->slots[set->count] = slot;
    set->count++;
}

void poll_set_wait(struct poll_set *set, int64_t deadline_us)
{
    bool refused = poll_until(set->fds, set->count, deadline_us) < 0;

    if (refused) {
        int64_t again_us = clock_now_us() + REFUSED_PAUSE_US;

        clock_sleep_until(MIN(again_us, deadline_us));
    }
    for (nfds_t i = 0; i < set->count; i++) {
        if (refused)
            *set->slots[i] = POLL_UNKNOWN;
        else if (set->fds[i].revents != 0)
            *set->slots[i] = POLL_READY;
    }
}
