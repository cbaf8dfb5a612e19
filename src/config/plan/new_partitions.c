/* This file adds a GPU partition and CPU partitions for the planned nodes that lack them. */
#include "config/plan/parts.h"

static bool has_default_partition(const struct conf *conf)
{
    list_each (partition, conf->partitions)
        if (conf_number(conf_get(partition->line, "Default"), 0) > 0)
            return true;
    return false;
}

/* The nodes of a partition that the plan adds. */
struct new_partition {
    const char *nodes; /* a host list */
    uint64_t mib_per_cpu;
    const struct conf_partition *model; /* one that they are in already, or NULL */
};

/* Return the partition that `nodes` need, together with the new nodes that have these limits.  With
 * NULL `limits` that is all new nodes. */
static struct new_partition gather(const struct plan *plan, struct conf_nodes nodes,
                                   const struct plan_limits *limits)
{
    struct new_partition partition = {
        .nodes = conf_fold_nodes(plan->arena, nodes),
        .mib_per_cpu = plan_least_mib_per_cpu(plan, nodes),
    };

    list_each (node, nodes) {
        const struct plan_host *host = namemap_get(&plan->hosts, node->name);

        list_each (name, host->names)
            if (!partition.model && name->partitions.count > 0)
                partition.model = name->partitions.items[0];
    }
    list_each (split, plan->splits) {
        if (split->nodes.count > 0 || (limits && split->limits != limits))
            continue;
        partition.nodes = conf_list_with(plan->arena, partition.nodes, split->names);
        if (partition.mib_per_cpu == 0 || plan_mib_per_cpu(split) < partition.mib_per_cpu)
            partition.mib_per_cpu = plan_mib_per_cpu(split);
    }
    return partition;
}

/* Return the start of a new partition's line.  It takes over its model's terms, so that it is no
 * way round them. */
static const char *new_line(const struct plan *plan, const char *name,
                            const struct new_partition *partition)
{
    static const char *const terms[] = {
        "AllowGroups", "AllowAccounts", "DenyAccounts", "AllowQos", "DenyQos",     "AllocNodes",
        "RootOnly",    "ReqResv",       "QOS",          "MaxTime",  "DefaultTime",
    };
    const char *text = plan_text(plan, "PartitionName=%s Nodes=%s", name, partition->nodes);

    for (size_t i = 0; partition->model && i < COUNT_OF(terms); i++) {
        const struct conf_pair *pair = conf_get(partition->model->line, terms[i]);

        if (pair)
            text = conf_edit_set(plan->arena, text, terms[i], pair->value);
    }
    return text;
}

static void add_gpu_partition(struct plan *plan, struct conf_nodes nodes,
                              const struct conf_line *defaults)
{
    struct new_partition partition = gather(plan, nodes, NULL);

    if (!*partition.nodes)
        return;

    const char *text = new_line(plan, plan_unused_name(plan, "gpu"), &partition);
    conf_patch_comment(&plan->patch, SLURM_CONF,
                       "GPU jobs may use any core and any memory that is free.");
    conf_patch_add(&plan->patch, SLURM_CONF,
                   plan_with_default(plan, defaults, text, partition.mib_per_cpu, true));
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

/* Add a CPU partition for each set of limits whose nodes lack one.  Fail if its memory cannot be
 * capped. */
static int add_cpu_partitions(struct plan *plan, struct conf_nodes nodes,
                              const struct conf_line *defaults, struct err *err)
{
    bool has_default = has_default_partition(plan->request->conf);

    list_each (limits, plan->limits) {
        struct new_partition partition = gather(plan, plan_nodes_with(plan, nodes, limits), limits);

        if (!*partition.nodes)
            continue;
        if (plan_check_floor(plan, defaults, err) != 0)
            return -1;

        const char *name = plan_unused_name(plan, "cpu");
        const char *text = new_line(plan, name, &partition);
        if (!has_default)
            text = plan_text(plan, "%s Default=YES", text);
        has_default = true;
        namemap_claim(plan->arena, &plan->cpu_partitions, name, name);
        conf_patch_comment(&plan->patch, SLURM_CONF, cpu_comment(plan, limits));
        conf_patch_add(&plan->patch, SLURM_CONF,
                       plan_with_limits(plan, defaults, text, limits, partition.mib_per_cpu));
    }
    return 0;
}

int plan_new_partitions(struct plan *plan, const struct conf_line *defaults,
                        struct conf_nodes no_gpu, struct conf_nodes no_cpu, struct err *err)
{
    add_gpu_partition(plan, no_gpu, defaults);
    return add_cpu_partitions(plan, no_cpu, defaults, err);
}
