/* The partitions of a plan.  Those that exist keep their names, since a job dies with its
 * partition's name. */
#include "config/plan/parts.h"

#include "config/sharing.h"

struct roles {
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

/* A partition that is in general use, on other nodes too, is not ours to cap. */
static bool serves_cpu_jobs(const struct plan *plan, const struct plan_host *host,
                            const struct conf_partition *partition)
{
    bool guessed, has_gpus = false;

    list_each (node, host->names)
        has_gpus |= node->group->gpus > 0 && is_in(node, partition);
    if (host->names.count > 1 || strcasestr(partition->name, "cpu"))
        return !has_gpus || strcasestr(partition->name, "cpu");

    struct conf_partitions suspects =
        sharing_cpu_partitions(plan->request->conf, host->node, &guessed);
    list_each (suspect, suspects)
        if (suspect == partition && !partition->has_plain_nodes &&
            !(guessed && sharing_has_terms_of_its_own(partition, host->node)))
            return true;
    return false;
}

static void assign_roles(const struct plan *plan, const struct plan_host *host, struct roles *roles)
{
    bool has_cpu = false, has_gpu = false;

    list_each (node, host->names) {
        list_each (partition, node->partitions) {
            bool for_cpus = serves_cpu_jobs(plan, host, partition);

            if (for_cpus)
                namemap_claim(plan->arena, &roles->cpu, partition->name, partition);
            *(for_cpus ? &has_cpu : &has_gpu) = true;
        }
    }
    if (!has_cpu)
        list_add(plan->arena, roles->no_cpu, host->node->name);
    if (!has_gpu)
        list_add(plan->arena, roles->no_gpu, host->node->name);
}

static bool has_default_memory(const struct plan *plan, const struct conf_line *line)
{
    const struct conf *conf = plan->request->conf;

    return conf_number(conf_setting(conf, "DefMemPerCPU") ?: conf_setting(conf, "DefMemPerNode"),
                       0) > 0 ||
           (line && (conf_get(line, "DefMemPerCPU") || conf_get(line, "DefMemPerNode") ||
                     conf_get(line, "DefMemPerGPU")));
}

/* `line` is NULL for a new partition. */
static const char *with_caps(const struct plan *plan, const struct conf_line *line,
                             const char *text)
{
    const struct conf_pair *usual = (line ? conf_get(line, "DefMemPerCPU") : NULL)
                                        ?: conf_setting(plan->request->conf, "DefMemPerCPU");
    uint64_t cap = plan->limits.mem_per_cpu_cap;

    /* Restricted cores are a cap in themselves.  24.11 counts them against these two as well, and
     * then refuses jobs that would fit. */
    text = plan_restricts(plan)
               ? conf_edit_drop(plan->arena, text, "MaxCPUsPerNode")
               : conf_edit_number(plan->arena, text, "MaxCPUsPerNode", plan->limits.node_cap);
    text = plan->limits.socket_cap
               ? conf_edit_number(plan->arena, text, "MaxCPUsPerSocket", plan->limits.socket_cap)
               : conf_edit_drop(plan->arena, text, "MaxCPUsPerSocket");
    if (cap)
        text = conf_edit_number(plan->arena, conf_edit_drop(plan->arena, text, "MaxMemPerNode"),
                                "MaxMemPerCPU", cap);
    if (!has_default_memory(plan, line) || (cap && conf_number(usual, 0) > cap))
        text =
            conf_edit_number(plan->arena, text, "DefMemPerCPU",
                             cap ? MIN(cap, plan->limits.mem_per_cpu) : plan->limits.mem_per_cpu);
    return text;
}

static const char *with_defaults(const struct plan *plan, const struct conf_line *line,
                                 const char *text)
{
    return has_default_memory(plan, line)
               ? text
               : conf_edit_number(plan->arena, text, "DefMemPerCPU", plan->limits.mem_per_cpu);
}

/* A node set that took in the second name by its Feature does not take in the first. */
static const char *with_heirs(const struct plan *plan, const struct conf_partition *partition,
                              const char *text)
{
    const struct conf_pair *nodes = conf_get(partition->line, "Nodes");
    struct texts words = arena_split(plan->arena, conf_text(nodes, NULL)), names = {0};
    bool by_set = false, renamed = false;

    list_each (word, words)
        by_set |= namemap_get(&plan->request->conf->node_set_names, word) != NULL;
    list_each (node, partition->nodes) {
        const struct plan_host *host = namemap_get(&plan->hosts, node->name);

        renamed |= host && !is_in(host->node, partition);
        list_add(plan->arena, names, host ? host->node->name : node->name);
    }
    return by_set && renamed
               ? conf_edit_set(plan->arena, text, "Nodes", conf_fold(plan->arena, names))
               : text;
}

static int edit_partition(struct plan *plan, const struct conf_partition *partition,
                          const struct roles *roles, struct err *err)
{
    const struct conf_line *line = partition->line;
    const struct conf_pair *rival = conf_get(line, "MaxMemPerNode");
    const char *text = with_heirs(plan, partition, conf_patch_text(&plan->patch, line));
    struct conf_nodes others = {0};

    list_each (node, partition->nodes)
        if (!namemap_get(&plan->hosts, node->name))
            list_add(plan->arena, others, node);
    if (others.count == partition->nodes.count)
        return 0;
    if (!namemap_get(&roles->cpu, partition->name)) {
        conf_patch_replace(&plan->patch, line,
                           others.count > 0 ? text : with_defaults(plan, line, text));
        return 0;
    }
    if (plan->limits.mem_per_cpu_cap && rival && rival->line != line)
        return err_set(
            err, 0,
            "partition %s inherits MaxMemPerNode from line %u, and beside that Slurm ignores the "
            "MaxMemPerCPU that keeps the floor; move it to the partitions that need it",
            partition->name, rival->row);
    if (others.count > 0)
        plan_caveat(plan,
                    "The limits of partition %s also change for its other nodes, %.200s. If that "
                    "does not suit them, give the GPU nodes a CPU partition of their own.",
                    partition->name, conf_fold_nodes(plan->arena, others));
    list_add(plan->arena, plan->cpu_partitions, partition->name);
    conf_patch_replace(&plan->patch, line, with_caps(plan, line, text));
    return 0;
}

static const char *free_name(const struct plan *plan, const char *name)
{
    const char *chosen = name;

    for (unsigned n = 2; conf_find_partition(plan->request->conf, chosen); n++)
        chosen = plan_text(plan, "%s%u", name, n);
    return chosen;
}

static void add_partitions(struct plan *plan, const struct roles *roles)
{
    const struct conf *conf = plan->request->conf;
    const char *gpu_nodes = conf_fold(plan->arena, roles->no_gpu),
               *cpu_nodes = conf_fold(plan->arena, roles->no_cpu), *name = free_name(plan, "cpu");
    bool has_default = false;

    list_each (partition, conf->partitions)
        has_default |= conf_number(conf_get(partition->line, "Default"), 0) > 0;
    list_each (split, plan->splits) {
        gpu_nodes =
            conf_list_with(plan->arena, gpu_nodes, split->nodes.count == 0 ? split->names : "");
        cpu_nodes =
            conf_list_with(plan->arena, cpu_nodes, split->nodes.count == 0 ? split->names : "");
    }
    if (*gpu_nodes) {
        conf_patch_comment(&plan->patch, SLURM_CONF,
                           "GPU jobs may use any core and any memory that is free.");
        conf_patch_add(&plan->patch, SLURM_CONF,
                       with_defaults(plan, NULL,
                                     plan_text(plan, "PartitionName=%s Nodes=%s",
                                               free_name(plan, "gpu"), gpu_nodes)));
    }
    if (*cpu_nodes) {
        list_add(plan->arena, plan->cpu_partitions, name);
        conf_patch_comment(
            &plan->patch, SLURM_CONF,
            plan_text(
                plan,
                "CPU jobs together stop at %" PRIu64 " CPUs%s. The rest is kept for the GPUs.",
                plan->limits.node_cap,
                plan->limits.mem_per_cpu_cap ? ", and so at that many times MaxMemPerCPU" : ""));
        conf_patch_add(&plan->patch, SLURM_CONF,
                       with_caps(plan, NULL,
                                 plan_text(plan, "PartitionName=%s Nodes=%s%s", name, cpu_nodes,
                                           has_default ? "" : " Default=YES")));
    }
}

int plan_partitions(struct plan *plan, struct err *err)
{
    struct roles roles = {0};

    list_each (split, plan->splits)
        list_each (node, split->nodes)
            assign_roles(plan, namemap_get(&plan->hosts, node->name), &roles);
    list_each (partition, plan->request->conf->partitions)
        if (edit_partition(plan, partition, &roles, err) != 0)
            return -1;
    add_partitions(plan, &roles);
    return 0;
}
