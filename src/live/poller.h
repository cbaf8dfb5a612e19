/* poller.h - who is on each GPU, asked of a child that keeps the driver open. */
#ifndef LIVE_POLLER_H
#define LIVE_POLLER_H

#include "base/child.h"
#include "cap/allowance.h"
#include "settings/settings.h"

struct occupant {
    size_t device;
    struct gpu_user user;
};

struct poller {
    const struct settings *settings;
    struct child child;

    /* After poller_poll().  Occupants are in the order of their devices. */
    struct cap_device devices[NODE_GRES_MAX];
    size_t device_count;
    struct occupant *occupants;
    size_t occupant_count;
};

void poller_init(struct poller *poller, const struct settings *settings);

/* While a child that has hung cannot be ended, it fails at once, and starts no second one. */
int poller_poll(struct poller *poller, struct err *err);

/* End the child, and so let go of the driver.  The next poll starts another. */
void poller_rest(struct poller *poller);

#endif
