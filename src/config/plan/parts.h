/* parts.h - the steps of plan_make(), each in the file of its name. */
#ifndef CONFIG_PLAN_PARTS_H
#define CONFIG_PLAN_PARTS_H

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/plan/plan.h"
#include "slurm/conf/edit.h"

#define plan_text(plan, ...) arena_format((plan)->arena, __VA_ARGS__)
#define plan_caveat(plan, ...)                                                                     \
    list_add((plan)->arena, (plan)->caveats, plan_text(plan, __VA_ARGS__))

/* Choose the machines to plan, and give each its split.  Return -1 if there is none, or if too
 * little is known of one. */
int plan_hosts(struct plan *plan, struct err *err);

/* Settle the GPUs of split->machine.  `host` is NULL for a new node.  Return -1 if there are none,
 * or if the request does not fit those that there are. */
int plan_gpus(const struct plan *plan, const struct plan_host *host, struct plan_split *split,
              struct err *err);

/* Work out the split's kept cores, caps and shards.  Return -1 if the machine is too small for the
 * request. */
int plan_split(const struct plan *plan, struct plan_split *split, struct err *err);

/* Return the limits that suit every split. */
struct plan_limits plan_least_limits(const struct plan *plan);

/* Return the CPUs that CPU jobs get under plan->limits, which other nodes may have lowered. */
unsigned plan_shared_cpus(const struct plan *plan, const struct plan_split *split);

/* Each of these writes its part of the configuration into plan->patch.  plan_partitions() returns
 * -1 if a partition inherits a limit that would defeat the plan. */
void plan_settings(struct plan *plan);
void plan_nodes(struct plan *plan);
int plan_partitions(struct plan *plan, struct err *err);
void plan_gres(struct plan *plan);

/* Add to plan->caveats what the plan assumes, and what it cannot guarantee. */
void plan_caveats(struct plan *plan);

/* Return the lines of a picture of the split. */
struct texts plan_diagram(const struct plan *plan, const struct plan_split *split);

/* Return the node's split, or NULL if the node is not planned or is a second name that goes. */
static inline struct plan_split *plan_split_of(const struct plan *plan,
                                               const struct conf_node *node)
{
    const struct plan_host *host = namemap_get(&plan->hosts, node->name);

    if (!host || host->node != node)
        return NULL;
    return host->split;
}

/* Return true if the node is a name of a planned machine, whether that name stays or goes. */
static inline bool plan_covers(const struct plan *plan, const struct conf_node *node)
{
    return namemap_get(&plan->hosts, node->name) != NULL;
}

/* Return true if the plan's release of Slurm has RestrictedCoresPerGPU. */
static inline bool plan_restricts(const struct plan *plan)
{
    return plan->release >= 2405;
}

/* Return the CPUs that Slurm counts on one of the split's nodes. */
static inline unsigned plan_cpus(const struct plan_split *split)
{
    return split->machine.sockets * split->machine.cores * split->cpus_per_core;
}

/* Return how many of the split's GPUs are on this socket. */
static inline unsigned plan_gpus_on_socket(const struct plan_split *split, unsigned socket)
{
    unsigned count = 0;

    list_each (gpu, split->machine.gpus)
        if (gpu->socket.value == socket)
            count++;
    return count;
}

/* Return true if two GPUs have the same type, or if neither has one. */
static inline bool plan_same_type(const struct machine_gpu *gpu, const struct machine_gpu *other)
{
    return strcmp(text_or(gpu->type, ""), text_or(other->type, "")) == 0;
}

/* Return true if `group` declares the sockets, cores and threads that the machine has. */
static inline bool plan_same_shape(const struct conf_group *group, const struct machine *machine)
{
    return group->sockets == machine->sockets && group->cores == machine->cores &&
           group->threads == machine->threads;
}

#endif
