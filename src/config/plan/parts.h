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

/* Choose the machines, and give each its split. */
int plan_hosts(struct plan *plan, struct err *err);

/* Settle the GPUs of split->machine.  `host` is NULL for a new node. */
int plan_gpus(const struct plan *plan, const struct plan_host *host, struct plan_split *split,
              struct err *err);

/* The arithmetic. */
int plan_split(const struct plan *plan, struct plan_split *split, struct err *err);
struct plan_limits plan_least_limits(const struct plan *plan);

/* The CPUs that CPU jobs get under plan->limits, which other nodes may have lowered. */
unsigned plan_shared_cpus(const struct plan *plan, const struct plan_split *split);

/* These edit plan->patch. */
void plan_settings(struct plan *plan);
void plan_nodes(struct plan *plan);
int plan_partitions(struct plan *plan, struct err *err);
void plan_gres(struct plan *plan);

void plan_caveats(struct plan *plan);

/* The split as a picture, a line each. */
struct texts plan_diagram(const struct plan *plan, const struct plan_split *split);

/* The split of a name that stays, or NULL. */
static inline struct plan_split *plan_split_of(const struct plan *plan,
                                               const struct conf_node *node)
{
    const struct plan_host *host = namemap_get(&plan->hosts, node->name);

    return host && host->node == node ? host->split : NULL;
}

static inline bool plan_restricts(const struct plan *plan)
{
    return plan->release >= 2405;
}

static inline unsigned plan_cpus(const struct plan_split *split)
{
    return split->machine.sockets * split->machine.cores * split->cpus_per_core;
}

#endif
