/* sampler_client.h - a session's end of its samplers. */
#ifndef RUN_SAMPLER_CLIENT_H
#define RUN_SAMPLER_CLIENT_H

#include "base/child.h"
#include "base/poll.h"
#include "measure/sampler.h"
#include "record/decoder.h"

struct sampler_client {
    struct sink sink; /* takes out the acknowledgements */
    struct sampler_clients *owner;
    struct child child;
    enum poll_state polled;
    struct decoder decoder;
    enum sampler_stage stage;
};

struct sampler_clients {
    struct sink *next; /* gets what they find, and any trouble with them */
    struct sampler_client all[SAMPLER_KIND_COUNT];
    struct err refusal;       /* the user asked for what cannot be done */
    uint64_t running;         /* tasks that are being followed */
    bool leads;               /* task 0 of some step is among them */
    int64_t lingers_until_us; /* a sampler waits for a sensor until then */
    char launcher[16];        /* the command has run this, for the caller to clear */
};

/* Prepare the clients, with no sampler started.  They must stay where they are. */
void samplers_init(struct sampler_clients *samplers, struct sink *next);

/* Start the sampler that the plan names, or record a warning.  One that is never started counts as
 * gone. */
void samplers_open(struct sampler_clients *samplers, const struct sampler_plan *plan);

/* Send an order to every sampler that is still there. */
void samplers_order(struct sampler_clients *samplers, struct sampler_order order);

/* Add the samplers' sockets to the set.  After the wait, samplers_serve() passes on what they have
 * sent, and records a warning of any that has died. */
void samplers_watch(struct sampler_clients *samplers, struct poll_set *set);
void samplers_serve(struct sampler_clients *samplers);

/* Return true if each sampler has reached this stage, or gone.  One that was not ready is not
 * expected to start. */
bool samplers_reached(const struct sampler_clients *samplers, enum sampler_stage stage);

/* Kill a sampler and return true if it is still opening its sources. */
bool samplers_drop_unready(struct sampler_clients *samplers, enum sampler_kind kind);

/* Record the warning that a sampler did not answer in time. */
void samplers_note_hang(const struct sampler_clients *samplers, enum sampler_kind kind);

/* Kill the samplers, record a warning of each that had not finished, and reap them until the
 * deadline. */
void samplers_close(struct sampler_clients *samplers, int64_t deadline_us);

#endif
