/* remote_recorders.h - a supervisor's end of its agent, and through that of the recorders on the
 * job's nodes.
 */
#ifndef RUN_REMOTE_REMOTE_RECORDERS_H
#define RUN_REMOTE_REMOTE_RECORDERS_H

#include "base/child.h"
#include "record/decoder.h"
#include "run/remote/srun_launcher.h"
#include "run/remote/wire.h"

struct fleet_owner {
    struct sink *sink; /* for what the agent learns */
    /* A recorder has answered: where its events go, or NULL. */
    struct sink *(*add_node)(const char *node, void *arg);
    void (*mark)(const char *name, void *arg); /* NULL unless remote marks count */
    void *arg;
};

struct fleet {
    struct child child;
    bool decided; /* whether to launch at once */
    bool launching, asking;
    size_t expected, ready;

    struct fleet_owner owner;
    struct fleet_member {
        struct sink sink;
        struct fleet *fleet;
        struct sink *next;
        struct decoder decoder;
        char node[HOST_NAME_MAX + 1];
    } agent;
    struct fleet_member **members;
    size_t member_count;
    json_t *numbers; /* of the members, by name */
    const struct fleet_member *marker;
    struct buf inbox;
    int64_t start_us;
    bool late_noted;
};

/* With a NULL plan there is no agent, and all else does nothing. */
void fleet_open(struct fleet *fleet, const struct agent_plan *plan,
                const struct fleet_owner *owner);

void fleet_order(struct fleet *fleet, enum wire_order order);

/* Call when ->child.fd is readable.  It is closed once the agent has gone. */
void fleet_receive(struct fleet *fleet);

/* Is every recorder that will start waiting for the command? */
bool fleet_ready(const struct fleet *fleet);

void fleet_close(struct fleet *fleet);

#endif
