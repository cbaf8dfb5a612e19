/* grant.h - what the controller gave a job of this node's GPUs.
 *
 * It comes from `squeue --json` and from nowhere else.  A user can set any variable, and a job's
 * name can forge any line of `scontrol show job`.
 */
#ifndef SLURM_QUERY_GRANT_H
#define SLURM_QUERY_GRANT_H

#include "slurm/conf/node_sharing.h"
#include "slurm/query/command.h"

struct grant {
    bool shared;
    enum node_sharing_kind kind; /* if it is */
    /* By Slurm's index of the GPU.  A whole one is 1 of 1.  Before 23.11 `of` is not given, and 0.
     */
    uint64_t parts[NODE_GRES_MAX], of[NODE_GRES_MAX];
};

/* For a job that is ending, or has not begun, it fails with the code ESRCH. */
int grant_ask(const struct slurm_site *site, uint32_t job, const char *node, int64_t deadline_us,
              struct grant *grant, struct err *err);

/* From what squeue printed. */
int grant_parse(const char *json, uint32_t job, const char *node, struct grant *grant,
                struct err *err);

bool grant_has_any(const struct grant *grant);

#endif
