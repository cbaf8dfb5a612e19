/* watch.h - find the jobs that are over their cap on a GPU, or on one that is not theirs. */
#ifndef LIVE_WATCH_H
#define LIVE_WATCH_H

#include "live/poller.h"

struct watch {
    const struct settings *settings;
    void (*say)(const char *text); /* gets what syslog does */
    size_t offences;               /* at the last round */

    struct poller poller;
    struct cap_store store;
    int lock_fd;
    json_t *said,
        *saying; /* the troubles of the last round and of this one, so each is told once */
    int64_t pruned_us;
};

/* With `alone`, fails if another runs. */
int watch_open(struct watch *watch, const struct settings *settings, bool alone,
               void (*say)(const char *text), struct err *err);

/* Look once, and act as the settings say.  Fails if the driver cannot be read, having said so. */
int watch_round(struct watch *watch);

void watch_close(struct watch *watch);

#endif
