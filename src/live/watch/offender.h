/* offender.h - ending a job's processes on one GPU, and telling its user why. */
#ifndef LIVE_WATCH_OFFENDER_H
#define LIVE_WATCH_OFFENDER_H

#include "node/process_list.h"
#include "slurm/query/command.h"

/* Put a line in the process's own stderr, or failing that in srun's. */
void offender_tell(const struct process *offender, uint32_t job, const struct slurm_site *site,
                   const char *text);

/* Kill it, if it is still that process, and still that job's. */
bool offender_end(const struct process *offender, uint32_t job);

#endif
