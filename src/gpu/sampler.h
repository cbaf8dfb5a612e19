/* sampler.h - reading several GPUs over and over.  `run`, `watch` and `top` all do it here.
 *
 * The caller asks for readings of some GPUs, has the sampler make them, and looks at what is fresh.
 * pace.h keeps each reading as rare as its driver needs, and isolation.h sees that a GPU that hangs
 * costs no other GPU's figures.  Such a GPU is *away* until its call returns.  From then on it is
 * *slow*: it is read in the background, until it has answered promptly again.
 *
 * The sampler runs in a child, and is never closed.
 */
#ifndef GPU_SAMPLER_H
#define GPU_SAMPLER_H

#include "gpu/energy.h"
#include "gpu/isolation.h"
#include "gpu/pace.h"

enum gpu_reading {
    READ_OPENING = 1 << 0, /* the device is opened, or fails to be; it is asked for at the start */
    READ_POWER = 1 << 1,
    READ_STATUS = 1 << 2,    /* the metrics that are due */
    READ_MEMORY = 1 << 3,    /* that metric alone, for a MIG slice */
    READ_PROCESSES = 1 << 4, /* if a list is due and affordable; it is fresh only then */
};

struct gpu_request {
    unsigned readings;         /* of enum gpu_reading */
    enum counter_need counter; /* with READ_POWER */

    /* With READ_PROCESSES. */
    struct list_rate list_rate;
    bool list_regardless; /* even if no list is due or affordable */
    int64_t
        use_window_us; /* unless 0, also ask how busy each process has kept the GPU for so long */
};

/* A board, or the parts of it that one caller holds. */
struct sampled_gpu {
    /* These may be used at any time. */
    bool is_away;
    unsigned fresh; /* the readings that have come in; the caller clears them when it has looked */
    struct energy energy; /* every reading of power is added to it */

    /* These may not be used while it is away. */
    struct gpu_device device;
    bool is_open;
    struct err problem;     /* why it is not open, or else why `power` is unknown; or "" */
    struct gpu_power power; /* as the driver last gave it */
    int64_t power_us;       /* when that was */
    struct power_pace power_pace;
    struct status_pace status_pace;
    struct list_pace list_pace;

    /* These are the sampler's own. */
    struct gpu_sampler *sampler;
    struct gpu_request waiting, under_way;
    unsigned made;
    struct isolated_call call;
};

/* Set `options`, and zero the rest.  It must not move. */
struct gpu_sampler {
    struct gpu_options options;
    struct sampled_gpu *gpus[GPU_MAX * (1 + GPU_MAX_PARTS)];
    size_t count;
    struct lock_budget budget;
    size_t turn;
};

/* Add a device that gpu_device_init() has made, and ask for it to be opened.  Return NULL if memory
 * runs out.  Add every device before the first reading. */
struct sampled_gpu *gpu_sampler_add(struct gpu_sampler *sampler, const struct gpu_device *device);

/* Ask for readings of a GPU, besides those that it is already waiting for.  One that is not open
 * gets only readings of power, which are unknown. */
void gpu_sampler_ask(struct sampled_gpu *gpu, struct gpu_request request);

/* Take in what has come back from the background.  Then make the readings that were asked for, of
 * every GPU that is neither away nor slow. */
void gpu_sampler_read(struct gpu_sampler *sampler);

/* Start the readings that slow GPUs are waiting for, in the background.  Call it after looking at
 * what is fresh, since they are then away again. */
void gpu_sampler_start_slow(struct gpu_sampler *sampler);

/* Wait for the GPUs that are away, until each one's call has taken `patience_us`, and take in those
 * that come back. */
void gpu_sampler_await(struct gpu_sampler *sampler, int64_t patience_us);

#endif
