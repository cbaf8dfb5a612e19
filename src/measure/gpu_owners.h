/* gpu_owners.h - whose processes are on one of a run's GPUs. */
#ifndef MEASURE_GPU_OWNERS_H
#define MEASURE_GPU_OWNERS_H

#include "gpu/pace.h"
#include "measure/caps.h"
#include "measure/claims.h"

/* What all the GPUs of a sampler share.  Set the first three members, and zero the rest. */
struct owner_search {
    const struct sampler_plan *plan;
    struct sink *sink;
    struct claims *claims; /* NULL unless several runs share the job's GPUs */
    struct caps caps;
    struct lock_budget budget;
    bool in_container; /* a pid namespace may hide processes from us */
    bool doubt_noted;
};

/* Set the first two members, and zero the rest. */
struct gpu_owners {
    struct gpu *gpu;
    size_t place; /* in the list of GPUs */

    /* After gpu_owners_update().  Each is unknown if the driver does not tell. */
    struct reading job_processes, job_bytes, other_processes;
    struct reading job_peak_bytes; /* job_bytes, or more that was held since the list before */

    struct list_pace pace;
    uint64_t unlisted_peak_bytes; /* see follow_unlisted_peak() */
    unsigned untraced_lists;      /* in a row, that had a pid which is not in our namespace */
    int64_t unexplained_since_us; /* 0 while the listed processes explain the memory in use */
};

void owner_search_open(struct owner_search *search);

/* Update the counts, listing the GPU's processes if that is due.  `used_bytes` is its memory in use
 * now.  `is_early` is for the start of a run, when rows are frequent. */
void gpu_owners_update(struct gpu_owners *owners, struct owner_search *search,
                       struct reading used_bytes, bool is_early);

/* At the run's end: if a peak is waiting for the next list, take that list now and return true. */
bool gpu_owners_finish(struct gpu_owners *owners, struct owner_search *search,
                       struct reading used_bytes);

#endif
