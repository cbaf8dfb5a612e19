/* steps.h - the slurmstepds of this node, followed without reading all of /proc at each look. */
#ifndef LIVE_COLLECT_STEPS_H
#define LIVE_COLLECT_STEPS_H

#include "job/owner.h"
#include "node/new_pids.h"

struct steps {
    struct live_step {
        struct process daemon;
        uint32_t job;
    } * all;
    size_t count;
    struct new_pids new_pids;
};

/* Start with no steps.  Call this soon after our own start, as new_pids_open() requires. */
void steps_open(struct steps *steps);

/* Release the list, and close its file. */
void steps_close(struct steps *steps);

/* Add the daemons that have started, and drop those that have gone.  Only a `thorough` look notices
 * that a daemon has gone if its pid is in use again. */
void steps_look(struct steps *steps, bool thorough);

#endif
