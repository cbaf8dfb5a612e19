/* controller.h - what a hook asks of slurmctld, and tells a job's user through it. */
#ifndef HOOK_CONTROLLER_H
#define HOOK_CONTROLLER_H

#include "base/child.h"
#include "hook/worker.h"

/* Run one of Slurm's commands, in time for the hook's deadline.  A failure is logged.  `out` may
 * be NULL. */
bool controller_ask(const struct worker *worker, const char *const *argv, struct buf *out);

/* Tell the user why the job could not start, and what happens next. */
void controller_apologise(const struct worker *worker, const struct finding *cause);

/* Tell a waiting srun `text`, unless the child is killed within a second. */
struct child controller_announce_wait(const struct worker *worker, const char *text);

#endif
