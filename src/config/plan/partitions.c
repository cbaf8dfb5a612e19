/* This file edits the partitions that exist.  They keep their names, since a job dies with
 * its partition's name. */
#include "config/plan/parts.h"

#include "config/sharing.h"

struct partition_roles {
    struct conf_nodes no_cpu, no_gpu; /* nodes that lack a partition of that kind */
    const char *defaulted;            /* the partitions that gain a DefMemPerCPU, with commas */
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

/* Keep the CPU partitions' tier below that of the GPU partition on `line`, so that a queue of CPU
 * jobs holds up none of its jobs. */
static void stay_below(struct plan *plan, const struct conf_line *line)
{
    uint64_t tier = sharing_tier(line);

    if (tier == 0 || sharing_tiers_preempt(plan->request->conf))
        return;
    if (!plan->cpu_tier.known || plan->cpu_tier.value >= tier)
        plan->cpu_tier = reading_of(tier - 1);
}

/* Note which of the host's partitions serve CPU jobs, and in `roles` which kind it lacks. */
static void assign_roles(struct plan *plan, const struct plan_host *host,
                         struct partition_roles *roles)
{
    bool has_cpu = false;
    bool has_gpu = false;

    list_each (node, host->names) {
        list_each (partition, node->partitions) {
            if (serves_cpu_jobs(plan, host, partition)) {
                namemap_claim(plan->arena, &plan->cpu_partitions, partition->name, partition);
                has_cpu = true;
            } else {
                has_gpu = true;
                stay_below(plan, partition->line);
            }
        }
    }
    if (!has_cpu)
        list_add(plan->arena, roles->no_cpu, host->node);
    if (!has_gpu)
        list_add(plan->arena, roles->no_gpu, host->node);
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

/* Return the partition's nodes, with each planned machine once and under the name that stays. */
static struct conf_nodes staying_nodes(const struct plan *plan,
                                       const struct conf_partition *partition)
{
    struct conf_nodes nodes = {0};
    struct namemap seen = {0};

    list_each (node, partition->nodes) {
        const struct plan_host *host = namemap_get(&plan->hosts, node->name);

        if (!host)
            list_add(plan->arena, nodes, node);
        else if (!namemap_claim(plan->arena, &seen, host->node->name, host))
            list_add(plan->arena, nodes, host->node);
    }
    return nodes;
}

struct conf_nodes plan_nodes_with(const struct plan *plan, struct conf_nodes nodes,
                                  const struct plan_limits *limits)
{
    struct conf_nodes chosen = {0};

    list_each (node, nodes) {
        const struct plan_split *split = plan_split_of(plan, node);

        if ((split && split->limits == limits) || (!split && !limits))
            list_add(plan->arena, chosen, node);
    }
    return chosen;
}

uint64_t plan_least_mib_per_cpu(const struct plan *plan, struct conf_nodes nodes)
{
    struct sharing_range mib = {0};

    list_each (node, nodes) {
        const struct plan_split *split = plan_split_of(plan, node);
        const struct conf_group *group = node->group;

        if (split)
            mib = sharing_widen(mib, plan_mib_per_cpu(split));
        else
            mib =
                sharing_widen(mib, MAX((group->memory_mib - group->reserved_mib) / group->cpus, 1));
    }
    return mib.least;
}

/* Return the DefMemPerCPU for a partition of these nodes that has none.  That is 0 if it has other
 * nodes than planned ones, whose jobs would lose memory that they get today. */
static uint64_t default_for(const struct plan *plan, struct conf_nodes nodes)
{
    if (!plan->books_memory_anew && plan_nodes_with(plan, nodes, NULL).count > 0)
        return 0;
    return plan_least_mib_per_cpu(plan, nodes);
}

const char *plan_unused_name(struct plan *plan, const char *name)
{
    const char *chosen = name;

    for (unsigned n = 2; conf_find_partition(plan->request->conf, chosen) ||
                         namemap_get(&plan->new_partitions, chosen);
         n++)
        chosen = plan_text(plan, "%s%u", name, n);
    namemap_claim(plan->arena, &plan->new_partitions, chosen, chosen);
    return chosen;
}

/* Return the limits that the CPU partition of `nodes` gets: those of its first planned node that
 * change nothing for the nodes that are not planned.  Return NULL if there are none such. */
static const struct plan_limits *
limits_for(const struct plan *plan, const struct conf_partition *partition, struct conf_nodes nodes)
{
    struct conf_nodes others = plan_nodes_with(plan, nodes, NULL);

    list_each (limits, plan->limits) {
        bool suits = plan_nodes_with(plan, nodes, limits).count > 0;

        list_each (other, others)
            if (!plan_limits_spare(plan, limits, partition, other))
                suits = false;
        if (suits)
            return limits;
    }
    return NULL;
}

/* If the partition keeps its nodes from being powered down, have the one called `sibling` do so
 * too. */
static void keep_powered(struct plan *plan, const struct conf_partition *partition,
                         const char *sibling)
{
    const struct conf_pair *pair = conf_setting(plan->request->conf, "SuspendExcParts");

    if (!pair || !conf_list_has(pair->value, partition->name))
        return;
    plan->powered = conf_list_with(plan->arena, text_or(plan->powered, pair->value), sibling);
    conf_patch_replace(&plan->patch, pair->line,
                       conf_edit_set(plan->arena, pair->line->text, pair->name, plan->powered));
}

/* Return a copy of the partition's line, under a new name, for `nodes` and their limits. */
static const char *sibling_line(struct plan *plan, const struct conf_partition *partition,
                                struct conf_nodes nodes, const struct plan_limits *limits)
{
    const struct conf_line *line = partition->line;
    const char *name = plan_unused_name(plan, partition->name);
    const char *names = conf_fold_nodes(plan->arena, nodes);
    const char *text = conf_edit_set(plan->arena, line->text, "PartitionName", name);

    text = conf_edit_set(plan->arena, text, "Nodes", names);
    if (conf_get(line, "Default"))
        text = conf_edit_set(plan->arena, text, "Default", "NO");
    namemap_claim(plan->arena, &plan->cpu_partitions, name, name);
    keep_powered(plan, partition, name);
    plan_effect(
        plan,
        "The limits for %.200s do not suit the other nodes of partition %s, so CPU jobs get "
        "there through a new one, %s. With -p %s,%s a job takes either.",
        names, partition->name, name, partition->name, name);
    return plan_with_limits(plan, line, text, limits, plan_least_mib_per_cpu(plan, nodes));
}

/* Return the line `text` of a CPU partition with its limits.  Planned nodes that need other limits
 * leave it, and the lines of their new partitions follow. */
static const char *cpu_partition_lines(struct plan *plan, struct partition_roles *roles,
                                       const struct conf_partition *partition, const char *text)
{
    struct conf_nodes nodes = staying_nodes(plan, partition);
    struct conf_nodes kept = plan_nodes_with(plan, nodes, NULL);
    const struct plan_limits *own = limits_for(plan, partition, nodes);
    const char *siblings = "";

    list_each (limits, plan->limits) {
        struct conf_nodes alike = plan_nodes_with(plan, nodes, limits);

        if (limits == own)
            list_each (node, alike)
                list_add(plan->arena, kept, node);
        else if (alike.count > 0)
            siblings =
                plan_text(plan, "%s\n%s", siblings, sibling_line(plan, partition, alike, limits));
    }
    if (kept.count < nodes.count)
        text = conf_edit_set(plan->arena, text, "Nodes", conf_fold_nodes(plan->arena, kept));

    uint64_t mib = default_for(plan, kept);
    if (own)
        text = plan_with_limits(plan, partition->line, text, own, mib);
    else if (mib > 0)
        text = plan_with_default(plan, partition->line, text, mib, false);
    if (mib > 0 && !sharing_has_default_memory(plan->request->conf, partition->line))
        roles->defaulted = conf_list_with(plan->arena, roles->defaulted, partition->name);
    return plan_text(plan, "%s%s", text, siblings);
}

int plan_check_floor(const struct plan *plan, const struct conf_line *line, struct err *err)
{
    const struct conf_pair *per_node = conf_inherited(line, "MaxMemPerNode");

    if (plan->request->mem_per_gpu_mib == 0 || !per_node)
        return 0;
    return err_set(err, 0,
                   "the CPU partition inherits MaxMemPerNode from line %u, and beside that Slurm "
                   "ignores the MaxMemPerCPU that keeps the floor; move it to the partitions that "
                   "need it",
                   per_node->row);
}

/* Edit the line of a partition that exists.  Fail if its memory cannot be capped. */
static int edit_partition(struct plan *plan, const struct conf_partition *partition,
                          struct partition_roles *roles, struct err *err)
{
    const struct conf_line *line = partition->line;
    const char *text = with_kept_names(plan, partition, conf_patch_text(&plan->patch, line));
    uint64_t mib = default_for(plan, staying_nodes(plan, partition));

    if (plan_has_limits(plan, partition)) {
        if (plan_check_floor(plan, line, err) != 0)
            return -1;
        text = cpu_partition_lines(plan, roles, partition, text);
    } else if (mib > 0 && !sharing_has_default_memory(plan->request->conf, line)) {
        text = plan_with_default(plan, line, text, mib, true);
        roles->defaulted = conf_list_with(plan->arena, roles->defaulted, partition->name);
    }
    conf_patch_replace(&plan->patch, line, text);
    return 0;
}

/* Return a line with nothing but what a partition at the end of slurm.conf inherits. */
static const struct conf_line *last_defaults(const struct plan *plan)
{
    struct conf_line *heir = ARENA_NEW(plan->arena, struct conf_line);

    list_each (line, plan->request->conf->lines) {
        if (line->section != CONF_PARTITION || strcasecmp(conf_line_name(line), "DEFAULT") != 0)
            continue;
        list_each (pair, line->pairs)
            if (pair->key)
                list_add(plan->arena, heir->inherited, pair);
    }
    return heir;
}

int plan_partitions(struct plan *plan, struct err *err)
{
    const struct conf_line *defaults = last_defaults(plan);
    struct partition_roles roles = {0};

    list_each (split, plan->splits)
        list_each (node, split->nodes)
            assign_roles(plan, namemap_get(&plan->hosts, node->name), &roles);
    if (roles.no_gpu.count > 0 || !plan->cpu_tier.known)
        stay_below(plan, defaults);
    list_each (partition, plan->request->conf->partitions)
        if (edit_partition(plan, partition, &roles, err) != 0)
            return -1;
    if (roles.defaulted)
        plan_effect(plan,
                    "A job without --mem in %.200s gets the new DefMemPerCPU, where it could use "
                    "all of a node's memory.",
                    roles.defaulted);
    return plan_new_partitions(plan, defaults, roles.no_gpu, roles.no_cpu, err);
}
