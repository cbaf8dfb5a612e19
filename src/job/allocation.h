/* allocation.h - what the controller says of the user's own job.
 *
 * A job's name can forge lines of this text, so it too is never a basis for a limit.
 */
#ifndef JOB_ALLOCATION_H
#define JOB_ALLOCATION_H

#include "base/json.h"
#include "job/place.h"
#include "slurm/query/command.h"

/* Nodes that were each given the same. */
struct allocation_share {
    char *nodes;
    uint64_t node_count, component;
    uint64_t cpus, memory_bytes;
    char gres[16]; /* "gpu", "shard" or "mps"; "" if none */
    uint64_t gres_count;
};

/* Zero-initialised is empty. */
struct allocation {
    struct allocation_share *shares;
    size_t share_count, component_count;
    char name[256], partition[128];
    struct reading time_limit_s, run_time_s;
    uint64_t start_unix_s, end_unix_s, restarts;
    const char *ended_by; /* as in a report; NULL while it runs */
};

#define AUTO_ALLOCATION __attribute__((cleanup(allocation_free)))

int allocation_ask(const struct slurm_site *site, const struct job_place *place,
                   int64_t deadline_us, struct allocation *allocation, struct err *err);

/* From what `scontrol -d show job` printed. */
int allocation_parse(const char *text, const struct job_place *place, struct allocation *allocation,
                     struct err *err);

/* The body of a FRAME_JOB. */
json_t *allocation_facts(const struct allocation *allocation);

void allocation_free(struct allocation *allocation);

#endif
