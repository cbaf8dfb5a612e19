/* This file adds GPU and CPU partitions for the planned nodes that lack them. */
#include "config/plan/parts.h"

#include "config/sharing.h"

static bool has_default_partition(const struct conf *conf)
{
    list_each (partition, conf->partitions)
        if (conf_number(conf_get(partition->line, "Default"), 0) > 0)
            return true;
    return false;
}

/* A partition that the plan adds. */
struct new_partition {
    struct conf_nodes members; /* those of its nodes that are declared already */
    const char *nodes;         /* all of them, as a host list */
    uint64_t mib_per_cpu;
    const char *terms; /* what it takes over from the members' partitions, each after a blank */
    const char *qos;   /* what it does not take over; or NULL */
};

struct new_partitions LIST_OF(struct new_partition);

/* Return the first partition that the node's machine is in, or NULL. */
static const struct conf_partition *model_for(const struct plan *plan, const struct conf_node *node)
{
    const struct plan_host *host = namemap_get(&plan->hosts, node->name);

    list_each (name, host->names)
        if (name->partitions.count > 0)
            return name->partitions.items[0];
    return NULL;
}

/* Return the terms of a new partition for the node, so that it is no way round those of `model` and
 * preempts no job there. */
static const char *terms_for(const struct plan *plan, const struct conf_node *node,
                             const struct conf_partition *model, const struct conf_line *defaults)
{
    static const char *const keys[] = {
        "AllowGroups", "AllowAccounts", "DenyAccounts", "AllowQos", "DenyQos",
        "AllocNodes",  "RootOnly",      "ReqResv",      "MaxTime",  "DefaultTime",
    };
    const char *state = conf_text(conf_get(model->line, "State"), "UP");
    const char *terms = "";
    uint64_t tier = sharing_tier(defaults);

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct conf_pair *pair = conf_get(model->line, keys[i]);

        if (pair)
            terms = plan_text(plan, "%s %s", terms,
                              conf_edit_set(plan->arena, "", keys[i], pair->value));
    }
    if (strcasecmp(state, "UP") != 0)
        terms = plan_text(plan, "%s State=%s", terms, state);
    list_each (partition, node->partitions)
        tier = MIN(tier, sharing_tier(partition->line));
    if (sharing_tiers_preempt(plan->request->conf) && tier < sharing_tier(defaults))
        terms = plan_text(plan, "%s %s=%" PRIu64, terms, sharing_tier_key(defaults), tier);
    return terms;
}

/* Return the partition with these terms, which is added to the list if it is new. */
static struct new_partition *partition_with(const struct plan *plan,
                                            struct new_partitions *partitions, const char *terms)
{
    list_each (partition, *partitions)
        if (strcmp(partition->terms, terms) == 0)
            return partition;

    struct new_partition *added = ARENA_NEW(plan->arena, struct new_partition);
    *added = (struct new_partition){.nodes = "", .terms = terms};
    list_add(plan->arena, *partitions, added);
    return added;
}

/* Return the partitions that `nodes` need, one for each set of terms.  The first also has the new
 * nodes with these limits, or with NULL `limits` all new nodes. */
static struct new_partitions gather(const struct plan *plan, struct conf_nodes nodes,
                                    const struct plan_limits *limits,
                                    const struct conf_line *defaults)
{
    struct new_partitions partitions = {0};

    list_each (node, nodes) {
        const struct conf_partition *model = model_for(plan, node);
        const char *terms = "";

        if (model)
            terms = terms_for(plan, node, model, defaults);

        struct new_partition *partition = partition_with(plan, &partitions, terms);
        list_add(plan->arena, partition->members, node);
        if (model && !partition->qos)
            partition->qos = conf_text(conf_own(model->line, "QOS"), NULL);
    }
    list_each (partition, partitions) {
        partition->nodes = conf_fold_nodes(plan->arena, partition->members);
        partition->mib_per_cpu = plan_least_mib_per_cpu(plan, partition->members);
    }
    list_each (split, plan->splits) {
        if (split->nodes.count > 0 || (limits && split->limits != limits))
            continue;
        if (partitions.count == 0)
            partition_with(plan, &partitions, "");

        struct new_partition *first = partitions.items[0];
        first->nodes = conf_list_with(plan->arena, first->nodes, split->names);
        if (first->mib_per_cpu == 0 || plan_mib_per_cpu(split) < first->mib_per_cpu)
            first->mib_per_cpu = plan_mib_per_cpu(split);
    }
    return partitions;
}

/* Return the start of a new partition's line.  A QOS is not copied: it may ask each job for a GPU,
 * and slurmctld does not start if two partitions share a relative one. */
static const char *new_line(struct plan *plan, const char *name,
                            const struct new_partition *partition)
{
    if (partition->qos)
        plan_effect(plan,
                    "Partition %s does not get QOS=%.60s, which may not suit it. Give it a QOS of "
                    "its own if such limits should hold there.",
                    name, partition->qos);
    return plan_text(plan, "PartitionName=%s Nodes=%s%s", name, partition->nodes, partition->terms);
}

static void add_gpu_partitions(struct plan *plan, struct conf_nodes nodes,
                               const struct conf_line *defaults)
{
    struct new_partitions partitions = gather(plan, nodes, NULL, defaults);

    list_each (partition, partitions) {
        const char *text = new_line(plan, plan_unused_name(plan, "gpu"), partition);

        conf_patch_comment(&plan->patch, SLURM_CONF,
                           "GPU jobs may use any core and any memory that is free.");
        conf_patch_add(&plan->patch, SLURM_CONF,
                       plan_with_default(plan, defaults, text, partition->mib_per_cpu, true));
    }
}

/* Return the comment above a new CPU partition. */
static const char *cpu_comment(const struct plan *plan, const struct plan_limits *limits)
{
    const char *cpus = "the cores that are not restricted";
    const char *memory = "";
    const char *tier = "";

    if (limits->node_cap)
        cpus = plan_text(plan, "%" PRIu64 " CPUs", limits->node_cap);
    if (limits->mem_per_cpu_cap)
        memory = ", and so at that many times MaxMemPerCPU";
    if (plan->cpu_tier.known)
        tier = " With the lower PriorityTier, a queue here holds up no GPU job.";
    return plan_text(plan, "CPU jobs together stop at %s%s. The rest is kept for the GPUs.%s", cpus,
                     memory, tier);
}

/* Add CPU partitions for each set of limits whose nodes lack one.  Fail if its memory cannot be
 * capped. */
static int add_cpu_partitions(struct plan *plan, struct conf_nodes nodes,
                              const struct conf_line *defaults, struct err *err)
{
    bool has_default = has_default_partition(plan->request->conf);

    list_each (limits, plan->limits) {
        struct new_partitions partitions =
            gather(plan, plan_nodes_with(plan, nodes, limits), limits, defaults);

        if (partitions.count > 0 && plan_check_floor(plan, defaults, err) != 0)
            return -1;
        list_each (partition, partitions) {
            const char *name = plan_unused_name(plan, "cpu");
            const char *text = new_line(plan, name, partition);

            if (!has_default)
                text = plan_text(plan, "%s Default=YES", text);
            has_default = true;
            namemap_claim(plan->arena, &plan->cpu_partitions, name, name);
            conf_patch_comment(&plan->patch, SLURM_CONF, cpu_comment(plan, limits));
            conf_patch_add(&plan->patch, SLURM_CONF,
                           plan_with_limits(plan, defaults, text, limits, partition->mib_per_cpu));
        }
    }
    return 0;
}

int plan_new_partitions(struct plan *plan, const struct conf_line *defaults,
                        struct conf_nodes no_gpu, struct conf_nodes no_cpu, struct err *err)
{
    add_gpu_partitions(plan, no_gpu, defaults);
    return add_cpu_partitions(plan, no_cpu, defaults, err);
}
