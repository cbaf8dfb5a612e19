/* This file finds what stays in the planned files, because the site has chosen it, and yet keeps
 * the plan from delivering what its picture shows. */
#include "config/plan/parts.h"

#include "config/confinement.h"
#include "config/sharing.h"

/* Say what jobs are not held to, and what would hold them. */
static void check_confinement(struct plan *plan)
{
    const struct conf *result = plan->result;
    const char *obstacle = confinement_obstacle(result);
    const char *gathering = conf_text(conf_setting(result, "JobAcctGatherParams"), "");
    bool is_loaded = confinement_is_loaded(result);

    if (!is_loaded && obstacle) {
        plan_caveat(plan,
                    "Without task/cgroup in TaskPlugin, a job can use any GPU and any core. %s",
                    obstacle);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(plan_constraints); i++) {
        const struct plan_constraint *row = &plan_constraints[i];
        const char *plugin = "";

        if (is_loaded && conf_number(conf_setting(result, row->key), 0))
            continue;
        if (row->is_memory && conf_list_has(gathering, "OverMemoryKill"))
            continue;
        if (!is_loaded)
            plugin = " and task/cgroup in TaskPlugin";
        plan_caveat(plan, "%s To stop that on all nodes, have %s=yes in cgroup.conf%s.", row->risk,
                    row->key, plugin);
    }
}

/* Return the partition's nodes, in the planned files, that the plan is for. */
static struct conf_nodes planned_nodes(const struct plan *plan,
                                       const struct conf_partition *partition)
{
    struct conf_nodes nodes = {0};

    list_each (node, partition->nodes)
        if (plan_covers(plan, node) || !conf_find_node(plan->request->conf, node->name))
            list_add(plan->arena, nodes, node);
    return nodes;
}

/* Return true if each of the nodes has a GPU partition with a higher tier than this CPU one. */
static bool is_outranked(const struct plan *plan, const struct conf_partition *partition,
                         struct conf_nodes nodes)
{
    list_each (node, nodes) {
        uint64_t highest = 0;

        list_each (other, node->partitions)
            if (!plan_has_limits(plan, other))
                highest = MAX(highest, sharing_tier(other->line));
        if (highest <= sharing_tier(partition->line))
            return false;
    }
    return true;
}

/* Return true if the partition's OverSubscribe keeps it from sharing one of these nodes. */
static bool is_odd(const struct conf_partition *partition, struct conf_nodes nodes)
{
    list_each (node, nodes)
        if (sharing_odd_partition(node) == partition)
            return true;
    return false;
}

/* Say how the partition's own settings defeat the plan. */
static void check_partition(struct plan *plan, const struct conf_partition *partition)
{
    const struct conf_line *line = partition->line;
    struct conf_nodes nodes = planned_nodes(plan, partition);
    const char *sharing = conf_text(conf_get_either(line, "OverSubscribe", "Shared"), "");
    bool is_default = conf_number(conf_get(line, "Default"), 0) > 0;
    bool is_general = partition->has_plain_nodes || is_default;
    bool needs_limits = !plan_restricts(plan) || plan->request->mem_per_gpu_mib > 0;

    if (nodes.count == 0)
        return;
    if (plan_has_limits(plan, partition) && !is_outranked(plan, partition, nodes))
        plan_caveat(plan,
                    "While a job waits in %s, later GPU jobs can wait behind it. A higher "
                    "PriorityTier for the GPU partition stops that, but with "
                    "preempt/partition_prio or GANG it also lets GPU jobs preempt CPU jobs.",
                    partition->name);
    if (is_general && needs_limits && !plan_has_limits(plan, partition))
        plan_caveat(
            plan,
            "Partition %s gets no limits, since they would hold its GPU jobs too. So CPU "
            "jobs that go there, and not to a CPU partition, can take what is kept on %.200s.",
            partition->name, conf_fold_nodes(plan->arena, nodes));
    if (is_odd(partition, nodes))
        plan_caveat(
            plan,
            "Partition %s has OverSubscribe=FORCE, so its jobs do not share a node with those of a "
            "partition without it. Take that setting off its line to share the node.",
            partition->name);
    if (strcasecmp(sharing, "EXCLUSIVE") == 0 || conf_number(conf_get(line, "ExclusiveUser"), 0) ||
        conf_list_has("node,user", conf_text(conf_get(line, "Exclusive"), "")))
        plan_caveat(plan,
                    "Partition %s gives a whole node to one job or user, so no other runs beside "
                    "it. Take that setting off its line to share the node.",
                    partition->name);
    else if (!sharing_has_default_memory(plan->result, line))
        plan_caveat(plan,
                    "In partition %s a job without --mem books all of a node's memory, so no other "
                    "runs beside it. Give it a DefMemPerCPU that suits its other nodes too.",
                    partition->name);
}

void plan_obstacles(struct plan *plan)
{
    check_confinement(plan);
    list_each (partition, plan->result->partitions)
        check_partition(plan, partition);
}
