/* remote_recorders.h - a supervisor's end of its agent, and through that of the recorders on the
 * job's nodes.
 */
#ifndef RUN_REMOTE_REMOTE_RECORDERS_H
#define RUN_REMOTE_REMOTE_RECORDERS_H

#include "base/child.h"
#include "record/decoder.h"
#include "run/remote/srun_launcher.h"
#include "run/remote/wire.h"

struct remote_recorders_owner {
    struct sink *sink; /* for what the agent learns */
    /* A recorder has answered: where its events go, or NULL. */
    struct sink *(*add_node)(const char *node, void *arg);
    void (*mark)(const char *name, void *arg); /* NULL unless remote marks count */
    void *arg;
};

struct remote_recorders {
    struct child child;
    bool decided; /* whether to launch at once */
    bool launching, asking;
    size_t expected, ready;

    struct remote_recorders_owner owner;
    struct remote_recorder {
        struct sink sink;
        struct remote_recorders *remotes;
        struct sink *next;
        struct decoder decoder;
        char node[HOST_NAME_MAX + 1];
    } agent;
    struct remote_recorder **members;
    size_t member_count;
    json_t *numbers; /* of the members, by name */
    const struct remote_recorder *marker;
    struct buf inbox;
    int64_t start_us;
    bool late_noted;
};

/* With a NULL plan there is no agent, and all else does nothing. */
void remote_recorders_open(struct remote_recorders *remotes, const struct srun_launcher_plan *plan,
                           const struct remote_recorders_owner *owner);

void remote_recorders_order(struct remote_recorders *remotes, enum wire_order order);

/* Call when ->child.fd is readable.  It is closed once the agent has gone. */
void remote_recorders_receive(struct remote_recorders *remotes);

/* Is every recorder that will start waiting for the command? */
bool remote_recorders_ready(const struct remote_recorders *remotes);

void remote_recorders_close(struct remote_recorders *remotes);

#endif
