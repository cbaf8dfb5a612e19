/* node.h - asking the controller about nodes, and draining one.
 *
 * A function that asks returns 0, or -1 with a whole message that names the command which failed.
 */
#ifndef SLURM_QUERY_NODE_H
#define SLURM_QUERY_NODE_H

#include "slurm/query/command.h"

enum { SLURM_REASON_SIZE = 512 };

struct slurm_node_state {
    bool drained;   /* or draining */
    bool taken_out; /* in any way: drained, down, failing or due for a reboot */
    bool rebooting;
    char reason[SLURM_REASON_SIZE]; /* without the " [USER@TIME]" that Slurm adds; "" if none */
};

/* Find the node's state and the reason for it.  An answer that gives no state is a failure. */
int slurm_node_get_state(const struct slurm_site *site, const char *node, int64_t deadline_us,
                         struct slurm_node_state *state, struct err *err);

/* Fill `state` from what `scontrol show node NAME` printed.  Return false if it gives no state. */
bool slurm_node_parse_state(const char *text, struct slurm_node_state *state);

/* Drain the node for this reason, which replaces any that it had. */
int slurm_node_drain(const struct slurm_site *site, const char *node, const char *reason,
                     int64_t deadline_us, struct err *err);

/* Lift the node's drain.  A node that is also down stays down. */
int slurm_node_undrain(const struct slurm_site *site, const char *node, int64_t deadline_us,
                       struct err *err);

/* Count the cluster's nodes whose reason starts with `prefix`. */
int slurm_node_count_reasons(const struct slurm_site *site, const char *prefix, int64_t deadline_us,
                             uint64_t *count, struct err *err);

/* Return that count from what sinfo printed: rows of "NODE REASON", sorted by node. */
uint64_t slurm_node_parse_reasons(const char *text, const char *prefix);

/* Zero-initialised is empty. */
struct slurm_job_ids {
    uint64_t *ids;
    size_t count;
};

#define AUTO_SLURM_JOB_IDS __attribute__((cleanup(slurm_job_ids_free)))

/* Append the ids of the jobs that the controller has on the node, also in hidden partitions. */
int slurm_node_list_jobs(const struct slurm_site *site, const char *node, int64_t deadline_us,
                         struct slurm_job_ids *jobs, struct err *err);

/* Return true if `job` is in the list. */
bool slurm_job_ids_has(const struct slurm_job_ids *jobs, uint32_t job);

/* Release the list, and leave it empty. */
void slurm_job_ids_free(struct slurm_job_ids *jobs);

#endif
