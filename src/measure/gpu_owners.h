/* gpu_owners.h - whose processes are on one of a run's GPUs. */
#ifndef MEASURE_GPU_OWNERS_H
#define MEASURE_GPU_OWNERS_H

#include "gpu/sampler.h"
#include "job/classify.h"
#include "measure/caps.h"
#include "measure/claims.h"
#include "measure/other_work.h"

/* What all the GPUs of a sampler share.  Set the first three members, and zero the rest. */
struct owner_search {
    const struct sampler_plan *plan;
    struct sink *sink;
    struct claims *claims; /* NULL unless several runs share the job's GPUs */
    struct caps caps;
    struct other_work other_work;
    struct classifier classifier;
    bool in_container; /* a pid namespace may hide processes from us */
    bool doubt_noted;
};

/* Set the first two members, and zero the rest. */
struct gpu_owners {
    struct sampled_gpu *gpu;
    size_t place; /* in the inventory */

    /* After gpu_owners_update().  Each is unknown if the driver does not tell. */
    struct reading job_processes, job_bytes, other_processes;
    struct reading job_peak_bytes; /* job_bytes, or more that was held since the list before */

    bool has_listed;
    uint64_t unlisted_peak_bytes; /* see follow_unlisted_peak() */
    unsigned untraced_lists;      /* in a row, that had a pid which is not in our namespace */
    int64_t unexplained_since_us; /* 0 while the listed processes explain the memory in use */
};

/* Find out what the search needs to know of this process and of the command's caps. */
void owner_search_open(struct owner_search *search);

/* Update the counts after a reading of the GPU's memory or, with `is_new_list`, of its processes.
 */
void gpu_owners_update(struct gpu_owners *owners, struct owner_search *search, bool is_new_list);

/* Return true if a peak of memory is waiting for the next list to say whose it was. */
bool gpu_owners_awaits_list(const struct gpu_owners *owners);

#endif
