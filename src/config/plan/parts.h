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
#define plan_effect(plan, ...)                                                                     \
    list_add((plan)->arena, (plan)->effects, plan_text(plan, __VA_ARGS__))

/* The settings of cgroup.conf that hold a job to what it was given. */
struct plan_constraint {
    const char *key;
    const char *promise, *risk; /* what is so with it, and without it */
    bool is_devices, is_memory;
};

extern const struct plan_constraint plan_constraints[3];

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

/* Give each split its limits, which it shares with the others that need the same. */
void plan_share_limits(struct plan *plan);

/* Return true if these limits on the partition would change nothing for `node`. */
bool plan_limits_spare(const struct plan *plan, const struct plan_limits *limits,
                       const struct conf_partition *partition, const struct conf_node *node);

/* Return a partition's line `text` with this DefMemPerCPU, unless it has a default for memory.
 * `line` is what `text` comes from, or inherits from.  DefMemPerGPU counts only `for_gpus`. */
const char *plan_with_default(const struct plan *plan, const struct conf_line *line,
                              const char *text, uint64_t mib_per_cpu, bool for_gpus);

/* Return a CPU partition's line `text` with these limits, and with a default for memory unless
 * `mib_per_cpu` is 0.  `line` is as for plan_with_default(). */
const char *plan_with_limits(const struct plan *plan, const struct conf_line *line,
                             const char *text, const struct plan_limits *limits,
                             uint64_t mib_per_cpu);

/* Each of these writes its part of the configuration into plan->patch.  plan_partitions() returns
 * -1 if a partition inherits a limit that would defeat the plan. */
void plan_settings(struct plan *plan);
void plan_nodes(struct plan *plan);
int plan_partitions(struct plan *plan, struct err *err);
void plan_gres(struct plan *plan);

/* Return those of `nodes` that need these limits or, with NULL `limits`, that are not planned. */
struct conf_nodes plan_nodes_with(const struct plan *plan, struct conf_nodes nodes,
                                  const struct plan_limits *limits);

/* Return the least memory that one of the nodes has for each CPU, or 0 if there are none. */
uint64_t plan_least_mib_per_cpu(const struct plan *plan, struct conf_nodes nodes);

/* Return `name`, with a number after it if a partition has that name already. */
const char *plan_unused_name(struct plan *plan, const char *name);

/* Fail if a CPU partition that inherits from `line` could not keep the floor of memory. */
int plan_check_floor(const struct plan *plan, const struct conf_line *line, struct err *err);

/* Add the partitions that these nodes and the new ones lack.  They will inherit from `defaults`.
 * Return -1 as plan_partitions() does. */
int plan_new_partitions(struct plan *plan, const struct conf_line *defaults,
                        struct conf_nodes no_gpu, struct conf_nodes no_cpu, struct err *err);

/* Add to plan->caveats what the plan assumes, and what it cannot guarantee. */
void plan_caveats(struct plan *plan);

/* Add to plan->caveats the settings in plan->result that keep the plan from working. */
void plan_obstacles(struct plan *plan);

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

/* Return true if this is one of the plan's CPU partitions. */
static inline bool plan_has_limits(const struct plan *plan, const struct conf_partition *partition)
{
    return namemap_get(&plan->cpu_partitions, partition->name) != NULL;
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

/* Return the memory that jobs can have for each CPU of one of the split's nodes. */
static inline uint64_t plan_mib_per_cpu(const struct plan_split *split)
{
    return MAX(split->usable_mib / plan_cpus(split), 1);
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
