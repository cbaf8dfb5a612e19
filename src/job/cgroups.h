/* cgroups.h - the cgroups of a task, its step and its job.
 *
 * They are found upwards from the process.  Only the last parts of the path are the same
 * everywhere: it may carry a node's name, and from 26.05 the job's folder is named by an opaque id.
 */
#ifndef JOB_CGROUPS_H
#define JOB_CGROUPS_H

#include "node/cgroup.h"

enum job_level { JOB_LEVEL_TASK, JOB_LEVEL_STEP, JOB_LEVEL_JOB };

/* Move `cgroup` up to that level.  Return false if Slurm made none; `cgroup` may then have moved to
 * any level. */
bool job_cgroup_climb(struct cgroup *cgroup, enum job_level level);

/* Return true if the job's cgroup holds just one step. */
bool job_cgroup_has_one_step(const struct cgroup *job);

/* Open the file by which Slurm freezes the step of a process.  Return -1 if it has none. */
int job_cgroup_open_freezer(pid_t pid);

#endif
