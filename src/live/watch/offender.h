/* offender.h - ending a job's processes on one GPU, and telling its user why. */
#ifndef LIVE_WATCH_OFFENDER_H
#define LIVE_WATCH_OFFENDER_H

#include "node/process_list.h"
#include "slurm/query/command.h"

/* Write `text` as a line to the process's own stderr, or failing that to srun's.  Each try takes at
 * most a second, and a failure of both is not reported. */
void offender_tell(const struct process *offender, uint32_t job, const struct slurm_site *site,
                   const char *text);

/* Kill the process if it is still the same one, and still that job's.  Return true if it was. */
bool offender_end(const struct process *offender, uint32_t job);

#endif
