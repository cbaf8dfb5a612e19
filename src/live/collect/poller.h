/* poller.h - each GPU's figures and processes, asked of a child that keeps the driver open. */
#ifndef LIVE_COLLECT_POLLER_H
#define LIVE_COLLECT_POLLER_H

#include "gpu/energy.h"
#include "live/view.h"
#include "settings/settings.h"

struct occupant {
    size_t gpu;
    struct gpu_user user;
    struct reading busy_percent; /* asked for only where it tells more than the GPU's own */
};

struct poller {
    const struct settings *settings;
    int64_t interval_us; /* between polls */
    struct child child;

    /* After poller_poll().  Occupants are in the order of their GPUs. */
    struct view_gpu *gpus;
    struct occupant *occupants;
    size_t gpu_count, occupant_count;

    /* Each board's energy, which outlasts the child. */
    struct board_energy {
        char pci[GPU_PCI_SIZE];
        struct energy energy;
        uint64_t base_uj; /* its counter when it was first read */
    } * energies;
    size_t energy_count;
};

void poller_init(struct poller *poller, const struct settings *settings, int64_t interval_us);

/* While a child that has hung cannot be ended, it fails at once, and starts no second one.  Without
 * an answer the GPUs are those last seen, with no figures. */
int poller_poll(struct poller *poller, struct err *err);

/* End the child, and so let go of the driver.  The next poll starts another. */
void poller_rest(struct poller *poller);

void poller_free(struct poller *poller);

#endif
