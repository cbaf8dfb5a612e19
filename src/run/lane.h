/* lane.h - the supervisor's end of one sampler. */
#ifndef RUN_LANE_H
#define RUN_LANE_H

#include "base/child.h"
#include "measure/sampler.h"
#include "record/decoder.h"

struct lane {
    struct sink sink; /* takes out the acknowledgements */
    struct sink *next;
    enum sampler_lane kind;
    struct child child;
    struct decoder decoder;
    enum sampler_stage stage;
    struct err refusal; /* the user asked for what cannot be done */
};

/* Start the sampler.  What it finds, and any trouble with it, goes to `next`. */
void lane_open(struct lane *lane, const struct sampler_plan *plan, struct sink *next);

void lane_order(struct lane *lane, enum sampler_order order);

/* Call when ->child.fd is readable.  It is closed once the sampler has gone. */
void lane_receive(struct lane *lane);

/* Has it reached this stage, or gone? */
bool lane_reached(const struct lane *lane, enum sampler_stage stage);

/* Stop listening, and note it if the sampler had not finished. */
void lane_close(struct lane *lane);

#endif
