/* This file writes a plan's partitions.  Those that exist keep their names, since a job dies with
 * its partition's name. */
#include "config/plan/parts.h"

#include "config/sharing.h"

struct partition_roles {
    struct namemap cpu;          /* the partitions that get the caps */
    struct texts no_cpu, no_gpu; /* nodes that lack a partition of that kind */
};

static bool is_in(const struct conf_node *node, const struct conf_partition *partition)
{
    list_each (other, node->partitions)
        if (other == partition)
            return true;
    return false;
}

static bool has_gpus_in(const struct plan_host *host, const struct conf_partition *partition)
{
    list_each (node, host->names)
        if (node->group->gpus > 0 && is_in(node, partition))
            return true;
    return false;
}

/* Return true if the partition is where CPU jobs get at the host, so that it should be capped. */
static bool serves_cpu_jobs(const struct plan *plan, const struct plan_host *host,
                            const struct conf_partition *partition)
{
    bool guessed;

    if (strcasestr(partition->name, "cpu"))
        return true;
    if (host->names.count > 1)
        return !has_gpus_in(host, partition);

    /* A partition that is in general use, on other nodes too, is not ours to cap. */
    if (partition->has_plain_nodes)
        return false;

    struct conf_partitions candidates =
        sharing_cpu_partitions(plan->request->conf, host->node, &guessed);
    if (guessed && sharing_has_terms_of_its_own(partition, host->node))
        return false;
    list_each (candidate, candidates)
        if (candidate == partition)
            return true;
    return false;
}

/* Note in `roles` which of the host's partitions serve CPU jobs, and which kind it lacks. */
static void assign_roles(const struct plan *plan, const struct plan_host *host,
                         struct partition_roles *roles)
{
    bool has_cpu = false;
    bool has_gpu = false;

    list_each (node, host->names) {
        list_each (partition, node->partitions) {
            if (serves_cpu_jobs(plan, host, partition)) {
                namemap_claim(plan->arena, &roles->cpu, partition->name, partition);
                has_cpu = true;
            } else {
                has_gpu = true;
            }
        }
    }
    if (!has_cpu)
        list_add(plan->arena, roles->no_cpu, host->node->name);
    if (!has_gpu)
        list_add(plan->arena, roles->no_gpu, host->node->name);
}

/* Return true if the cluster or the partition says how much memory a job gets without asking.  In
 * this function and the next three, `line` is the partition's, or NULL for a new one. */
static bool has_default_memory(const struct plan *plan, const struct conf_line *line)
{
    const struct conf *conf = plan->request->conf;
    const struct conf_pair *setting = conf_setting(conf, "DefMemPerCPU");

    if (!setting)
        setting = conf_setting(conf, "DefMemPerNode");
    if (conf_number(setting, 0) > 0)
        return true;
    if (!line)
        return false;
    return conf_get(line, "DefMemPerCPU") || conf_get(line, "DefMemPerNode") ||
           conf_get(line, "DefMemPerGPU");
}

/* Return the DefMemPerCPU that holds in the partition, or 0. */
static uint64_t default_mem_per_cpu(const struct plan *plan, const struct conf_line *line)
{
    const struct conf_pair *pair = NULL;

    if (line)
        pair = conf_get(line, "DefMemPerCPU");
    if (!pair)
        pair = conf_setting(plan->request->conf, "DefMemPerCPU");
    return conf_number(pair, 0);
}

/* Return the partition's line `text` with a default for memory, if it has none. */
static const char *with_defaults(const struct plan *plan, const struct conf_line *line,
                                 const char *text)
{
    if (has_default_memory(plan, line))
        return text;
    return conf_edit_number(plan->arena, text, "DefMemPerCPU", plan->limits.mem_per_cpu);
}

/* Return the partition's line `text` with the limits of a CPU partition. */
static const char *with_caps(const struct plan *plan, const struct conf_line *line,
                             const char *text)
{
    const struct plan_limits *limits = &plan->limits;
    uint64_t mem_cap = limits->mem_per_cpu_cap;

    /* Restricted cores are a cap in themselves.  24.11 counts them against these two as well, and
     * then refuses jobs that would fit. */
    if (plan_restricts(plan))
        text = conf_edit_drop(plan->arena, text, "MaxCPUsPerNode");
    else
        text = conf_edit_number(plan->arena, text, "MaxCPUsPerNode", limits->node_cap);
    if (limits->socket_cap)
        text = conf_edit_number(plan->arena, text, "MaxCPUsPerSocket", limits->socket_cap);
    else
        text = conf_edit_drop(plan->arena, text, "MaxCPUsPerSocket");

    if (mem_cap == 0)
        return with_defaults(plan, line, text);
    text = conf_edit_drop(plan->arena, text, "MaxMemPerNode");
    text = conf_edit_number(plan->arena, text, "MaxMemPerCPU", mem_cap);
    if (!has_default_memory(plan, line) || default_mem_per_cpu(plan, line) > mem_cap)
        text =
            conf_edit_number(plan->arena, text, "DefMemPerCPU", MIN(mem_cap, limits->mem_per_cpu));
    return text;
}

static bool names_a_node_set(const struct plan *plan, const struct conf_partition *partition)
{
    const char *nodes = conf_text(conf_get(partition->line, "Nodes"), NULL);
    struct texts words = arena_split(plan->arena, nodes);

    list_each (word, words)
        if (namemap_get(&plan->request->conf->node_set_names, word))
            return true;
    return false;
}

/* Return the partition's line `text` with its nodes spelled out, if it would otherwise lose a
 * machine: a node set that took in the second name by its Feature does not take in the first. */
static const char *with_kept_names(const struct plan *plan, const struct conf_partition *partition,
                                   const char *text)
{
    struct texts names = {0};
    bool loses_a_machine = false;

    if (!names_a_node_set(plan, partition))
        return text;
    list_each (node, partition->nodes) {
        const struct plan_host *host = namemap_get(&plan->hosts, node->name);

        if (!host) {
            list_add(plan->arena, names, node->name);
            continue;
        }
        list_add(plan->arena, names, host->node->name);
        if (!is_in(host->node, partition))
            loses_a_machine = true;
    }
    if (!loses_a_machine)
        return text;
    return conf_edit_set(plan->arena, text, "Nodes", conf_fold(plan->arena, names));
}

/* Edit the partition's line if it has a planned node.  Fail if its memory cannot be capped. */
static int edit_partition(struct plan *plan, const struct conf_partition *partition,
                          const struct partition_roles *roles, struct err *err)
{
    const struct conf_line *line = partition->line;
    const struct conf_pair *per_node = conf_get(line, "MaxMemPerNode");
    const char *text = with_kept_names(plan, partition, conf_patch_text(&plan->patch, line));
    struct conf_nodes others = {0};

    list_each (node, partition->nodes)
        if (!plan_covers(plan, node))
            list_add(plan->arena, others, node);
    if (others.count == partition->nodes.count)
        return 0;
    if (!namemap_get(&roles->cpu, partition->name)) {
        if (others.count == 0)
            text = with_defaults(plan, line, text);
        conf_patch_replace(&plan->patch, line, text);
        return 0;
    }
    if (plan->limits.mem_per_cpu_cap && per_node && per_node->line != line)
        return err_set(
            err, 0,
            "partition %s inherits MaxMemPerNode from line %u, and beside that Slurm ignores the "
            "MaxMemPerCPU that keeps the floor; move it to the partitions that need it",
            partition->name, per_node->row);
    if (others.count > 0)
        plan_caveat(plan,
                    "The limits of partition %s also change for its other nodes, %.200s. If that "
                    "does not suit them, give the GPU nodes a CPU partition of their own.",
                    partition->name, conf_fold_nodes(plan->arena, others));
    list_add(plan->arena, plan->cpu_partitions, partition->name);
    conf_patch_replace(&plan->patch, line, with_caps(plan, line, text));
    return 0;
}

/* Return `name`, with a number after it if a partition has that name already. */
static const char *unused_name(const struct plan *plan, const char *name)
{
    const char *chosen = name;

    for (unsigned n = 2; conf_find_partition(plan->request->conf, chosen); n++)
        chosen = plan_text(plan, "%s%u", name, n);
    return chosen;
}

/* Return a host list of `names` and of all the nodes that are new. */
static const char *with_new_nodes(const struct plan *plan, struct texts names)
{
    const char *list = conf_fold(plan->arena, names);

    list_each (split, plan->splits)
        if (split->nodes.count == 0)
            list = conf_list_with(plan->arena, list, split->names);
    return list;
}

static bool has_default_partition(const struct conf *conf)
{
    list_each (partition, conf->partitions)
        if (conf_number(conf_get(partition->line, "Default"), 0) > 0)
            return true;
    return false;
}

static void add_gpu_partition(struct plan *plan, const char *nodes)
{
    const char *name = unused_name(plan, "gpu");
    const char *text = plan_text(plan, "PartitionName=%s Nodes=%s", name, nodes);

    conf_patch_comment(&plan->patch, SLURM_CONF,
                       "GPU jobs may use any core and any memory that is free.");
    conf_patch_add(&plan->patch, SLURM_CONF, with_defaults(plan, NULL, text));
}

static void add_cpu_partition(struct plan *plan, const char *nodes)
{
    const char *name = unused_name(plan, "cpu");
    const char *text = plan_text(plan, "PartitionName=%s Nodes=%s", name, nodes);
    const char *memory = "";

    if (!has_default_partition(plan->request->conf))
        text = plan_text(plan, "%s Default=YES", text);
    if (plan->limits.mem_per_cpu_cap)
        memory = ", and so at that many times MaxMemPerCPU";

    const char *comment = plan_text(
        plan, "CPU jobs together stop at %" PRIu64 " CPUs%s. The rest is kept for the GPUs.",
        plan->limits.node_cap, memory);
    list_add(plan->arena, plan->cpu_partitions, name);
    conf_patch_comment(&plan->patch, SLURM_CONF, comment);
    conf_patch_add(&plan->patch, SLURM_CONF, with_caps(plan, NULL, text));
}

int plan_partitions(struct plan *plan, struct err *err)
{
    struct partition_roles roles = {0};

    list_each (split, plan->splits)
        list_each (node, split->nodes)
            assign_roles(plan, namemap_get(&plan->hosts, node->name), &roles);
    list_each (partition, plan->request->conf->partitions)
        if (edit_partition(plan, partition, &roles, err) != 0)
            return -1;

    const char *gpu_nodes = with_new_nodes(plan, roles.no_gpu);
    const char *cpu_nodes = with_new_nodes(plan, roles.no_cpu);
    if (gpu_nodes[0] != '\0')
        add_gpu_partition(plan, gpu_nodes);
    if (cpu_nodes[0] != '\0')
        add_cpu_partition(plan, cpu_nodes);
    return 0;
}
