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

/* How one attempt at a job has gone so far. */
struct job_outcome {
    bool is_pending, is_suspended, is_over, succeeded;
    const char *ended_by; /* as a report spells it; NULL if it runs, or ended by itself */
    struct reading run_time_s, time_limit_s;
    uint64_t start_unix_s, end_unix_s;
};

/* What a job asked of generic resources, each as Slurm spells it, such as "gres:gpu:a100:2"; "" for
 * none. */
struct gres_request {
    char per_node[256], per_job[256];
    bool has_other_forms; /* it also asked for some for each task or socket */
    bool scales_others;   /* its CPUs or its memory go with its number of GPUs */
};

/* Zero-initialised is empty.  All but the shares is that of the job's first component. */
struct allocation {
    struct allocation_share *shares;
    size_t share_count, component_count;
    char name[256], partition[128];
    struct gres_request gres;
    bool is_exclusive, is_interactive; /* it has its nodes whole; it has no batch script */
    uint64_t restarts;
    struct job_outcome outcome;
};

#define AUTO_ALLOCATION __attribute__((cleanup(allocation_free)))

/* Fill an empty `allocation` for the job with this id.  `restarts` is how often the job had been
 * requeued when the run in question began; if the controller counts more, that run has ended.
 * Return 0, or -1 if scontrol fails or does not show the job. */
int allocation_ask(const struct slurm_site *site, const char *job, uint64_t restarts,
                   int64_t deadline_us, struct allocation *allocation, struct err *err);

/* The two halves of that: replace `answer` with what `scontrol -d show job` prints, and read it. */
int allocation_fetch(const struct slurm_site *site, const char *job, int64_t deadline_us,
                     struct buf *answer, struct err *err);
int allocation_parse(const char *text, const char *job, uint64_t restarts,
                     struct allocation *allocation, struct err *err);

/* Release the shares, and leave the allocation empty. */
void allocation_free(struct allocation *allocation);

#endif
