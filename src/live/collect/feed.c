#include "live/collect/feed.h"

#include "base/fs.h"
#include "live/collect/collector.h"

struct feed {
    const struct settings *settings;
    const struct feed_head *head;
};

/* Send the head, and then a view at every interval until nobody reads them. */
static void feed_main(int fd, void *arg)
{
    static struct collector collector;
    const struct feed *feed = arg;
    int64_t interval_us = feed->head->interval_us;
    int64_t origin_us = clock_now_us();
    struct view view = {0};

    if (fs_write_all(fd, feed->head, sizeof(*feed->head)) != 0)
        return;
    if (collector_open(&collector, feed->settings, interval_us, COLLECT_ON_DEMAND, &view.problem) !=
        0) {
        view_send(&view, fd);
        return;
    }
    for (;;) {
        memory_start_afresh();
        collector_look(&collector, &view);
        if (view_send(&view, fd) != 0)
            return;
        clock_sleep_until(clock_next_tick_us(origin_us, interval_us, clock_now_us()));
    }
}

int feed_start(struct child *child, const struct settings *settings, const struct feed_head *head,
               struct err *err)
{
    struct feed feed = {.settings = settings, .head = head};

    return child_start(child, "gw-feed", CHILD_DIES_WITH_US, feed_main, &feed, err);
}
