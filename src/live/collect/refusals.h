/* refusals.h - how often the preloaded library has refused each job memory.
 *
 * The counts are in ledgers that the job's user can write, so they are that user's word.  Root
 * reads none: a child opens them, gives up its privileges, and sends back only numbers.
 */
#ifndef LIVE_COLLECT_REFUSALS_H
#define LIVE_COLLECT_REFUSALS_H

#include "live/view.h"

/* Zero-initialised is empty. */
struct refusals {
    struct refusal {
        uint32_t job;
        bool on_gpu;
        size_t gpu; /* of the view, if `on_gpu`; otherwise this only says that it has a ledger */
        uint64_t count;
    } * all;
    size_t count;
    uint64_t refused_jobs; /* ever seen here; unlike a sum, no user can inflate it */
};

/* Read the ledgers in the store, for the GPUs of the view.  If that fails, the counts stay as they
 * were.  With `tidy`, the ledgers of jobs that have ended are counted too, and then removed. */
void refusals_read(struct refusals *refusals, const struct cap_store *store,
                   const struct view *view, bool tidy);

/* Release the counts, and leave them empty. */
void refusals_free(struct refusals *refusals);

/* Return the job's count on one GPU of the view.  It is unknown if the job has no ledger that we
 * may read. */
struct reading refusals_of(const struct refusals *refusals, uint32_t job, size_t gpu);

#endif
