/* allocation.h - what the controller says that the user's own job was given, and how it ended.
 *
 * This comes from `scontrol show job`, in which a job's name can forge lines.  So it serves the
 * user's own report, and is never a basis for a limit; for that, see grant.h.
 */
#ifndef SLURM_QUERY_ALLOCATION_H
#define SLURM_QUERY_ALLOCATION_H

#include "slurm/query/command.h"

/* Nodes that were each given the same. */
struct allocation_share {
    char *nodes;
    uint64_t node_count;
    uint64_t component; /* of a heterogeneous job, from 0 */
    uint64_t cpus, memory_bytes;
    char gres[16]; /* "gpu", "shard" or "mps"; "" if none */
    uint64_t gres_count;
};

/* Zero-initialised is empty.  All but the shares is that of the job's first component. */
struct allocation {
    struct allocation_share *shares;
    size_t share_count, component_count;
    char name[256], partition[128];
    struct reading time_limit_s, run_time_s;
    uint64_t start_unix_s, end_unix_s, restarts;
    const char *ended_by; /* as a report spells it; NULL while the job runs */
};

#define AUTO_ALLOCATION __attribute__((cleanup(allocation_free)))

/* Fill an empty `allocation` for the job with this id.  `restarts` is how often the job had been
 * requeued when the run in question began; if the controller counts more, that run has ended.
 * Return 0, or -1 if scontrol fails or does not show the job. */
int allocation_ask(const struct slurm_site *site, const char *job, uint64_t restarts,
                   int64_t deadline_us, struct allocation *allocation, struct err *err);

/* Do the same from what `scontrol -d show job` printed. */
int allocation_parse(const char *text, const char *job, uint64_t restarts,
                     struct allocation *allocation, struct err *err);

/* Release the shares, and leave the allocation empty. */
void allocation_free(struct allocation *allocation);

#endif
