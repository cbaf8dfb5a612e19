/* collector.h - taking a view of the node, with whatever rights this process has.
 *
 * Children with deadlines call the driver, the controller and the directory of users, so a look
 * always ends, though it may take seconds.
 */
#ifndef LIVE_COLLECT_COLLECTOR_H
#define LIVE_COLLECT_COLLECTOR_H

#include "job/classify.h"
#include "live/collect/jobs.h"
#include "live/collect/poller.h"
#include "live/collect/recent.h"
#include "live/collect/refusals.h"

enum collector_role {
    COLLECT_ON_DEMAND,  /* the first look waits to learn of every job */
    COLLECT_AS_WATCHER, /* the node's one `watch`, which shares what it remembers */
};

struct collector {
    const struct settings *settings;
    enum collector_role role;
    struct cap_store store;
    struct state shared;
    struct poller poller;
    struct jobs jobs;
    struct classifier classifier;
    struct recent recent;

    /* What changes slowly, or costs more, is read only at a thorough look. */
    int64_t thorough_us, thorough_every_us;
    bool was_thorough; /* the last look */
    struct last_health last_health;
    struct refusals refusals;
};

/* Only root can fail, on a StateDir that it cannot trust.  It must not move, and must be closed
 * either way. */
int collector_open(struct collector *collector, const struct settings *settings,
                   int64_t interval_us, enum collector_role role, struct err *err);
void collector_close(struct collector *collector);

/* Replace the view.  If the driver cannot be read, view->problem says why, and it returns -1. */
int collector_look(struct collector *collector, struct view *view);

#endif
