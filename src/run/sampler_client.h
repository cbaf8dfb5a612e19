/* sampler_client.h - a supervisor's end of its samplers. */
#ifndef RUN_SAMPLER_CLIENT_H
#define RUN_SAMPLER_CLIENT_H

#include <poll.h>

#include "base/child.h"
#include "measure/sampler.h"
#include "record/decoder.h"

struct sampler_clients {
    struct sink *next; /* gets what they find, and any trouble with them */
    struct sampler_client {
        struct sink sink; /* takes out the acknowledgements */
        struct sampler_clients *owner;
        struct child child;
        struct decoder decoder;
        enum sampler_stage stage;
    } all[SAMPLER_KIND_COUNT];
    struct err refusal;       /* the user asked for what cannot be done */
    uint64_t running;         /* tasks that are being followed */
    int64_t lingers_until_us; /* a sampler waits for a sensor until then */
    char launcher[16];        /* the command has run this, for the caller to clear */
};

void samplers_init(struct sampler_clients *samplers, struct sink *next);

/* Start the sampler that the plan names.  One that is never started counts as gone. */
void samplers_open(struct sampler_clients *samplers, const struct sampler_plan *plan);

void samplers_order(struct sampler_clients *samplers, struct sampler_order order);

/* Poll for these, then call samplers_receive(). */
void samplers_pollfds(const struct sampler_clients *samplers,
                      struct pollfd fds[SAMPLER_KIND_COUNT]);
void samplers_receive(struct sampler_clients *samplers,
                      const struct pollfd fds[SAMPLER_KIND_COUNT]);

/* Has each reached this stage, or gone?  One that was not ready is not expected to start. */
bool samplers_reached(const struct sampler_clients *samplers, enum sampler_stage stage);

/* For a supervisor that has nothing else to do meanwhile. */
void samplers_await(struct sampler_clients *samplers, enum sampler_stage stage,
                    int64_t deadline_us);

/* Stop listening, note each that had not finished, and reap them until the deadline. */
void samplers_close(struct sampler_clients *samplers, int64_t deadline_us);

#endif
