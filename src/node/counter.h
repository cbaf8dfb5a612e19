/* counter.h - turn a hardware counter that wraps, resets or fails into a total that only rises.
 * No I/O happens here. */
#ifndef NODE_COUNTER_H
#define NODE_COUNTER_H

#include "base/plausible.h"

struct counter {
    /* How to take the readings; zero-initialised is a plain counter. */
    uint64_t wraps_at;      /* 0 if unknown: a fall then makes that interval unknown */
    int64_t longest_gap_us; /* past this, wraps could be missed; 0 for no limit */
    double most_per_second; /* beyond which a reading is a fault; 0 for no limit */
    bool is_rate;           /* readings are per second, and are integrated */

    uint64_t total;
    int64_t unknown_us; /* time whose share is missing from the total */

    bool started;
    struct counter_state state;
    int64_t last_us;
};

/* Take the next reading.  What it adds goes to `total`.  If that cannot be known, the time since
 * the last reading goes to `unknown_us`. */
void counter_update(struct counter *counter, struct reading now, int64_t now_us);

#endif
