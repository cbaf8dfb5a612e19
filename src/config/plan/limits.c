/* This file writes limits and defaults onto a partition's line.  A limit holds on all of a
 * partition's nodes, so only nodes that need the same limits share a CPU partition. */
#include "config/plan/parts.h"

#include "config/sharing.h"

/* Return true if two limits on memory differ by at most a twentieth, as on machines of one model.
 */
static bool are_close(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b) <= MAX(a, b) / 20;
}

/* Return the limits that the split needs by itself. */
static struct plan_limits own_limits(const struct plan *plan, const struct plan_split *split)
{
    struct plan_limits limits = {
        .socket_cap = split->socket_cap,
        .mem_per_cpu_cap = split->mem_per_cpu_cap,
        .most_mem_per_cpu_cap = split->mem_per_cpu_cap,
    };

    /* Restricted cores are a cap in themselves.  24.11 counts them against a partition's caps as
     * well, and then refuses jobs that would fit. */
    if (!plan_restricts(plan))
        limits.node_cap = split->node_cap;
    return limits;
}

/* If one partition can serve for both, widen `limits` to take in `own` and return true. */
static bool take_in(struct plan_limits *limits, const struct plan_limits *own)
{
    uint64_t least = MIN(limits->mem_per_cpu_cap, own->mem_per_cpu_cap);
    uint64_t most = MAX(limits->most_mem_per_cpu_cap, own->mem_per_cpu_cap);

    if (limits->node_cap != own->node_cap || limits->socket_cap != own->socket_cap ||
        !are_close(least, most))
        return false;
    limits->mem_per_cpu_cap = least;
    limits->most_mem_per_cpu_cap = most;
    return true;
}

void plan_share_limits(struct plan *plan)
{
    list_each (split, plan->splits) {
        struct plan_limits own = own_limits(plan, split);

        list_each (limits, plan->limits)
            if (!split->limits && take_in(limits, &own))
                split->limits = limits;
        if (split->limits)
            continue;

        struct plan_limits *limits = ARENA_NEW(plan->arena, struct plan_limits);
        *limits = own;
        split->limits = limits;
        list_add(plan->arena, plan->limits, limits);
    }
}

/* Return true if the CPU partition of `line` needs a lower PriorityTier than it has. */
static bool is_tier_too_high(const struct plan *plan, const struct conf_line *line)
{
    return plan->cpu_tier.known && sharing_tier(line) > plan->cpu_tier.value &&
           !sharing_outranks_by_choice(line, plan->cpu_tier.value + 1);
}

bool plan_limits_spare(const struct plan *plan, const struct plan_limits *limits,
                       const struct conf_partition *partition, const struct conf_node *node)
{
    const struct conf_group *group = node->group;
    uint64_t mem_cap = conf_number(conf_get(partition->line, "MaxMemPerCPU"), 0);
    uint64_t cpus = group->cpus;

    if (node->partitions.count > 1 && is_tier_too_high(plan, partition->line))
        return false;
    if (limits->node_cap)
        cpus = MIN(cpus, limits->node_cap);
    if (limits->socket_cap)
        cpus = MIN(cpus, limits->socket_cap * group->sockets);
    if (cpus != sharing_cap(partition, group))
        return false;
    return limits->mem_per_cpu_cap == 0 || limits->mem_per_cpu_cap == mem_cap;
}

/* Return true if a job in the partition of `line` gets some memory without asking, and not all. */
static bool has_default_memory(const struct plan *plan, const struct conf_line *line, bool for_gpus)
{
    static const char *const keys[] = {"DefMemPerCPU", "DefMemPerNode"};
    const struct conf *conf = plan->request->conf;

    if (for_gpus)
        return sharing_has_default_memory(conf, line);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (conf_number(conf_get(line, keys[i]), 0) || conf_number(conf_setting(conf, keys[i]), 0))
            return true;
    return false;
}

const char *plan_with_default(const struct plan *plan, const struct conf_line *line,
                              const char *text, uint64_t mib_per_cpu, bool for_gpus)
{
    if (has_default_memory(plan, line, for_gpus))
        return text;
    return conf_edit_number(plan->arena, text, "DefMemPerCPU", mib_per_cpu);
}

/* Return `text` with this cap, or with none if `cap` is 0, whatever `line` inherits. */
static const char *with_cap(const struct plan *plan, const struct conf_line *line, const char *text,
                            const char *key, uint64_t cap)
{
    if (cap)
        return conf_edit_number(plan->arena, text, key, cap);
    if (conf_inherited(line, key))
        return conf_edit_set(plan->arena, text, key, "UNLIMITED");
    return conf_edit_drop(plan->arena, text, key);
}

const char *plan_with_limits(const struct plan *plan, const struct conf_line *line,
                             const char *text, const struct plan_limits *limits,
                             uint64_t mib_per_cpu)
{
    const struct conf_pair *usual = conf_get(line, "DefMemPerCPU");
    uint64_t mem_cap = limits->mem_per_cpu_cap;

    text = with_cap(plan, line, text, "MaxCPUsPerNode", limits->node_cap);
    text = with_cap(plan, line, text, "MaxCPUsPerSocket", limits->socket_cap);
    if (is_tier_too_high(plan, line))
        text = conf_edit_number(plan->arena, text, sharing_tier_key(line), plan->cpu_tier.value);
    if (mem_cap > 0) {
        text = conf_edit_drop(plan->arena, text, "MaxMemPerNode");
        text = conf_edit_number(plan->arena, text, "MaxMemPerCPU", mem_cap);
        mib_per_cpu = MIN(mib_per_cpu, mem_cap);
        if (!usual)
            usual = conf_setting(plan->request->conf, "DefMemPerCPU");
        if (conf_number(usual, 0) > mem_cap)
            return conf_edit_number(plan->arena, text, "DefMemPerCPU", mem_cap);
    }
    if (mib_per_cpu == 0)
        return text;
    return plan_with_default(plan, line, text, mib_per_cpu, false);
}
