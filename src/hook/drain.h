/* drain.h - taking the node out of service and putting it back, but never over anyone's head. */
#ifndef HOOK_DRAIN_H
#define HOOK_DRAIN_H

#include "hook/worker.h"

/* Drain the node for this cause, unless it is drained already.  `hook_fails` says that our exit
 * status will have Slurm drain it too.  False if the site's settings say to leave it in service. */
bool drain_for(const struct worker *worker, const struct finding *cause, bool hook_fails);

/* The node was just found healthy.  Resume it if the drain is ours and that has lasted. */
void drain_lift(const struct worker *worker, bool tried_cuda);

/* Its health could not be told, so the wait starts again. */
void drain_doubt(const struct worker *worker);

#endif
