/* plausible.h - telling what a sensor can have measured from what it cannot.  No I/O happens here.
 *
 * GPUs, the node's meters and imported logs all pass their readings through these tests.
 */
#ifndef BASE_PLAUSIBLE_H
#define BASE_PLAUSIBLE_H

#include "base/util.h"

/* Taken as the power limit of a GPU that does not give its own.  No board has a higher one. */
#define ANY_GPU_LIMIT_W 2500.0

/* The same for a whole node. */
#define ANY_NODE_LIMIT_W 40000.0

/* A limiter holds the mean over a second or so.  Single readings overshoot it by up to this factor.
 */
#define POWER_OVERSHOOT 1.5

/* Return true if a running device whose limit is at most `limit_w` can draw `watts` for a
 * moment. */
static inline bool power_is_plausible(double watts, double limit_w)
{
    return watts > 0 && watts <= POWER_OVERSHOOT * limit_w;
}

/* Over a whole run, readings have been up to SUSTAINED_OVERSHOOT times a board's limit.  For
 * BURST_S they have been twice the limit. */
#define SUSTAINED_OVERSHOOT 1.2
#define BURST_S 0.3

/* Return true if a device whose limit is at most `limit_w` can draw `joules` in `seconds`, or if
 * the limit is NaN. */
static inline bool energy_is_plausible(double joules, double seconds, double limit_w)
{
    return !(joules > limit_w * (SUSTAINED_OVERSHOOT * seconds + BURST_S));
}

/* What is remembered of a hardware counter from one reading to the next.  Zero-initialised is one
 * that has not been read. */
struct counter_state {
    struct reading last;
    uint64_t last_rise;
    uint64_t dip; /* how far it fell, until it has made that up */
};

struct counter_step {
    enum {
        COUNTER_FIRST, /* there is no earlier reading */
        COUNTER_ROSE,  /* by `rise`, perhaps past the end of its range */
        COUNTER_RESTARTED,
        COUNTER_DIPPED,
        COUNTER_JUMPED, /* by more than is possible, or to make up for a dip */
    } kind;
    uint64_t rise; /* 0 unless the kind is COUNTER_ROSE */
};

/* Take a counter's next value, and say what it did.  `most` is how far it can have risen since the
 * last.  `wraps_at` is the end of its range, or 0 if that is unknown. */
struct counter_step counter_take(struct counter_state *state, uint64_t value, uint64_t most,
                                 uint64_t wraps_at);

#endif
