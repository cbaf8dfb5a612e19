/* controller.h - what a hook asks of slurmctld, and tells a job's user through it.
 *
 * Each call ends in time for the hook's deadline.  One that fails logs why, and if it returns a
 * truth value, returns false.
 */
#ifndef HOOK_CONTROLLER_H
#define HOOK_CONTROLLER_H

#include "base/child.h"
#include "hook/worker.h"
#include "slurm/query/node.h"

/* Find this node's state, and the reason for it. */
bool controller_get_state(const struct worker *worker, struct slurm_node_state *state);

/* Drain this node for `reason`. */
bool controller_drain(const struct worker *worker, const char *reason);

/* Lift this node's drain. */
bool controller_undrain(const struct worker *worker);

/* Count the cluster's nodes that carry our reason for the finding with this id. */
bool controller_count_drained(const struct worker *worker, const char *id, uint64_t *count);

/* Append the jobs that the controller has on this node. */
bool controller_list_jobs(const struct worker *worker, struct slurm_job_ids *jobs);

/* Tell the user why the job could not start, and what happens next. */
void controller_explain_refusal(const struct worker *worker, const struct health_finding *cause);

/* Start a child that tells `text` to a waiting srun, unless it is killed within a second.  Return
 * the child, which is CHILD_NONE if it could not start. */
struct child controller_announce_wait(const struct worker *worker, const char *text);

#endif
