/* grant.h - what the controller gave a job of one node's GPUs.
 *
 * Limits rest on this, so it comes from `squeue --json` and from nowhere else.  A user can set any
 * variable, and a job's name can forge any line of `scontrol show job`.
 */
#ifndef SLURM_QUERY_GRANT_H
#define SLURM_QUERY_GRANT_H

#include "slurm/conf/node_sharing.h"
#include "slurm/query/command.h"

struct grant {
    bool shared;                 /* the job has shards or MPS shares, and not whole GPUs */
    enum node_sharing_kind kind; /* which of the two, if it is shared */

    /* The job has parts[i] of the of[i] parts of the GPU with Slurm's index i.  A whole GPU is 1
     * of 1.  Before 23.11 Slurm does not say how many parts a shared GPU has, and of[i] is 0. */
    uint64_t parts[NODE_GRES_MAX], of[NODE_GRES_MAX];
};

/* Ask what the job was given on this node.  Return 0, or -1 if squeue fails or its answer does not
 * settle that.  For a job that is ending, or has not begun, the error's code is ESRCH. */
int grant_ask(const struct slurm_site *site, uint32_t job, const char *node, int64_t deadline_us,
              struct grant *grant, struct err *err);

/* Do the same from what squeue printed. */
int grant_parse(const char *json, uint32_t job, const char *node, struct grant *grant,
                struct err *err);

/* Return true if the job was given any GPU, or any part of one. */
bool grant_has_any(const struct grant *grant);

#endif
