/* allocation.h - a job's allocation, as a recording stores it. */
#ifndef JOB_ALLOCATION_H
#define JOB_ALLOCATION_H

#include "base/json.h"
#include "slurm/query/allocation.h"

/* Return the body of a FRAME_JOB: the job's totals over all nodes, its shares, and how it ended.
 * The caller owns it. */
json_t *allocation_facts(const struct allocation *allocation);

#endif
