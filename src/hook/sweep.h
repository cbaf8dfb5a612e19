/* sweep.h - making up for an epilog that never ran. */
#ifndef HOOK_SWEEP_H
#define HOOK_SWEEP_H

#include "hook/worker.h"

/* Take the jobs that are over out of the list of active jobs.  An allocation may rest between its
 * steps, so the controller is asked, but only if some job has nothing running here. */
void sweep_active_jobs(const struct worker *worker);

#endif
