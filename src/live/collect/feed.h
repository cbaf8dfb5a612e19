/* feed.h - a child that sends a view at every interval, so that a screen never waits for one. */
#ifndef LIVE_COLLECT_FEED_H
#define LIVE_COLLECT_FEED_H

#include "live/top/top.h"
#include "settings/settings.h"

/* The child sends this first.  Each view follows as view_send() writes it. */
struct feed_head {
    int64_t interval_us;
    struct top_choice choice;
};

/* Start the child, or fail as child_start() does.  It goes on after we exec another program, and
 * ends with that. */
int feed_start(struct child *child, const struct settings *settings, const struct feed_head *head,
               struct err *err);

#endif
