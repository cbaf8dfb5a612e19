/* devices.h - the GPUs that we can open, under Slurm's indexes.  All of it may block for ever. */
#ifndef LIVE_COLLECT_DEVICES_H
#define LIVE_COLLECT_DEVICES_H

#include "cap/allowance.h"
#include "settings/settings.h"

struct devices {
    struct gpu_list list;
    struct cap_device of[NODE_GRES_MAX];
    struct gpu *gpus[NODE_GRES_MAX]; /* beside those */
    uint32_t slices[NODE_GRES_MAX];  /* a bit for a slice's part; 0 for a whole board */
    size_t count;
};

void devices_open(struct devices *devices, const struct settings *settings);

/* Make the memory and processes that are read of its GPU those of this device. */
void devices_select(struct devices *devices, size_t which);

#endif
