/* drain.h - taking the node out of service and putting it back, never against an administrator. */
#ifndef HOOK_DRAIN_H
#define HOOK_DRAIN_H

#include "hook/worker.h"

/* Drain the node for this cause, unless it is drained already.  `hook_fails` says that our exit
 * status will have Slurm drain it too.  Return false if the site's settings say to leave it in
 * service. */
bool drain_for(const struct worker *worker, const struct health_finding *cause, bool hook_fails);

/* Note that the node was just found healthy, and resume it if the drain is ours and it has been
 * healthy for long enough.  `tried_cuda` says that the check ran CUDA on the GPUs. */
void drain_lift(const struct worker *worker, bool tried_cuda);

/* Note that the node's health could not be told, so that the wait for a resume starts again. */
void drain_doubt(const struct worker *worker);

#endif
