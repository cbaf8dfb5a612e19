/* footprint.h - a lower bound on a tree's peak memory, for when it has no cgroup to itself.
 *
 * The largest process's high-water mark catches a spike between samples.  Summed PSS catches many
 * processes together, and counts a page that they share once.  PSS costs about 9 ms per GiB to
 * read, so it is read only when it could raise the bound, and within a budget of CPU time.
 */
#ifndef NODE_FOOTPRINT_H
#define NODE_FOOTPRINT_H

#include "node/tree.h"

/* Zero-initialised is ready. */
struct footprint {
    bool without_pss; /* for when a cgroup says it better */
    uint64_t largest_kib;
    uint64_t peak_pss_kib;

    int64_t high_water_read_us;
    struct {
        int64_t time_us;
        uint64_t pss_kib, rss_kib, faults;
    } last; /* when PSS was last read */
    int64_t fault_wait_us;
    int64_t paid_off_us; /* when the budget will have covered the reads so far */
};

/* Bring the bound up to date, after each tree_refresh().  Return the summed PSS if it was read this
 * time. */
struct reading footprint_update(struct footprint *footprint, struct tree *tree, int64_t now_us,
                                bool last_time);

#endif
