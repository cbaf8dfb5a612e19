/* sampler_client.h - a supervisor's end of its samplers. */
#ifndef RUN_SAMPLER_CLIENT_H
#define RUN_SAMPLER_CLIENT_H

#include <poll.h>

#include "base/child.h"
#include "measure/sampler.h"
#include "record/decoder.h"

struct lanes {
    struct sink *next; /* gets what they find, and any trouble with them */
    struct lane {
        struct sink sink; /* takes out the acknowledgements */
        struct lanes *owner;
        struct child child;
        struct decoder decoder;
        enum sampler_stage stage;
    } all[LANE_COUNT];
    struct err refusal;       /* the user asked for what cannot be done */
    uint64_t running;         /* tasks that are being followed */
    int64_t lingers_until_us; /* a sampler waits for a sensor until then */
    char launcher[16];        /* the command has run this, for the caller to clear */
};

void lanes_init(struct lanes *lanes, struct sink *next);

/* Start the sampler that the plan names.  One that is never started counts as gone. */
void lanes_open(struct lanes *lanes, const struct sampler_plan *plan);

void lanes_order(struct lanes *lanes, struct sampler_order order);

/* Poll for these, then call lanes_receive(). */
void lanes_pollfds(const struct lanes *lanes, struct pollfd fds[LANE_COUNT]);
void lanes_receive(struct lanes *lanes, const struct pollfd fds[LANE_COUNT]);

/* Has each reached this stage, or gone?  One that was not ready is not expected to start. */
bool lanes_reached(const struct lanes *lanes, enum sampler_stage stage);

/* For a supervisor that has nothing else to do meanwhile. */
void lanes_await(struct lanes *lanes, enum sampler_stage stage, int64_t deadline_us);

/* Stop listening, note each that had not finished, and reap them until the deadline. */
void lanes_close(struct lanes *lanes, int64_t deadline_us);

#endif
