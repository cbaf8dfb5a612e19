/* This file writes a plan's NodeName lines, and mends the lists that named a node which goes. */
#include "config/plan/parts.h"

#include "slurm/hostlist.h"

/* The keys of a NodeName line that may have one value for each of its nodes. */
static const char *const per_node_keys[] = {"NodeName", "NodeAddr", "NodeHostname", "BcastAddr",
                                            "Port"};

/* Return the GPUs as Gres= lists them, such as "gpu:a100:2,gpu:t4:1". */
static const char *gpu_entries(const struct plan *plan, struct machine_gpus gpus)
{
    const char *entries = NULL;

    list_each (gpu, gpus) {
        const char *entry;
        size_t count = 0;

        list_each (other, gpus)
            if (plan_same_type(gpu, other))
                count++;
        if (gpu->type)
            entry = plan_text(plan, "gpu:%s:%zu", gpu->type, count);
        else
            entry = plan_text(plan, "gpu:%zu", count);
        entries = conf_list_with(plan->arena, entries, entry);
    }
    return entries;
}

/* Return the split's part of Gres= for its shards, or "" if it has none. */
static const char *shard_entry(const struct plan *plan, const struct plan_split *split)
{
    uint64_t count = 0;

    if (!split->shards)
        return "";
    for (size_t i = 0; i < split->machine.gpus.count; i++)
        count += split->shards[i];
    return plan_text(plan, "shard:%" PRIu64, count);
}

/* Return true if the plan writes the entries of this resource afresh. */
static bool replaces_gres(const struct plan_split *split, const char *name)
{
    if (strcmp(name, "gpu") == 0)
        return !split->keeps_devices;
    return conf_gres_is_share(name) && split->shards;
}

/* Return the value of Gres= for the split.  `group` is NULL for new nodes; its other resources stay
 * as they are written. */
static const char *gres_of(const struct plan *plan, const struct plan_split *split,
                           const struct conf_group *group)
{
    struct texts entries = {0};
    const char *gres = NULL;

    if (group)
        entries = arena_split(plan->arena, conf_text(conf_get(group->line, "Gres"), NULL));
    if (!split->keeps_devices)
        gres = gpu_entries(plan, split->machine.gpus);
    list_each (entry, entries) {
        const char *name = arena_copy(plan->arena, entry, strcspn(entry, ":"));

        if (!replaces_gres(split, name))
            gres = conf_list_with(plan->arena, gres, entry);
    }
    return conf_list_with(plan->arena, gres, shard_entry(plan, split));
}

/* Return the NodeName line `text`, edited to declare the split's machine.  `line` is what `text`
 * comes from, or inherits from.  `group` is NULL for new nodes. */
static const char *declare(const struct plan *plan, const struct plan_split *split,
                           const struct conf_group *group, const struct conf_line *line,
                           const char *text)
{
    const struct machine *machine = &split->machine;
    const char *gres = gres_of(plan, split, group);

    if (!group || !plan_same_shape(group, machine) || group->cpus != plan_cpus(split))
        text = conf_edit_shape(plan->arena, line, text, machine->sockets, machine->cores,
                               machine->threads);
    if (!group || group->memory_mib != split->memory_mib)
        text = conf_edit_number(plan->arena, text, "RealMemory", split->memory_mib);
    if (strcmp(gres, conf_text(conf_get(line, "Gres"), "")) != 0)
        text = conf_edit_set(plan->arena, text, "Gres", gres);
    if (plan_restricts(plan))
        text = conf_edit_number(plan->arena, text, "RestrictedCoresPerGPU", split->cores_per_gpu);
    return text;
}

/* Return true if the node has this split or, with a NULL `split`, if it is not planned. */
static bool belongs_to(const struct plan *plan, const struct conf_node *node,
                       const struct plan_split *split)
{
    if (split)
        return plan_split_of(plan, node) == split;
    return !plan_covers(plan, node);
}

/* Add to `chosen` the values that `key` has for those of the group's nodes that belong to `split`.
 * Return false if the line does not give the key one value for each node. */
static bool choose_values(const struct plan *plan, const struct conf_group *group, const char *key,
                          const struct plan_split *split, struct texts *chosen)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    const char *value = conf_text(conf_own(group->line, key), NULL);

    if (!value)
        return false;
    if (strcmp(key, "Port") == 0 && value[0] != '[')
        value = plan_text(plan, "[%s]", value);
    if (hostlist_parse(value, &list, NULL) != 0 || list.count != group->nodes.count)
        return false;
    for (size_t i = 0; i < list.count; i++) {
        char name[HOSTLIST_NAME_SIZE];

        if (belongs_to(plan, group->nodes.items[i], split))
            list_add(plan->arena, *chosen, plan_text(plan, "%s", hostlist_name(&list, i, name)));
    }
    return true;
}

/* Return true if the line has a key besides NodeName that may have a value for each node. */
static bool has_parallel_lists(const struct conf_line *line)
{
    for (size_t i = 1; i < COUNT_OF(per_node_keys); i++)
        if (conf_own(line, per_node_keys[i]))
            return true;
    return false;
}

/* Return the values as one list for a key of `line`.  Folding sorts, so it would part a name from
 * its address; beside such lists the values are only joined. */
static const char *join_values(const struct plan *plan, const struct conf_line *line,
                               struct texts values)
{
    struct buf joined = {0};

    if (!has_parallel_lists(line))
        return conf_fold(plan->arena, values);
    list_each (value, values) {
        if (joined.size > 0)
            buf_puts(&joined, ",");
        buf_puts(&joined, value);
    }
    return arena_take(plan->arena, &joined);
}

/* Return the group's line for only those of its nodes that have this split or, with a NULL `split`,
 * that are not planned.  Return NULL if there are none. */
static const char *narrow(const struct plan *plan, const struct conf_group *group,
                          const struct plan_split *split)
{
    const char *text = group->line->text;
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(per_node_keys); i++) {
        struct texts chosen = {0};

        if (!choose_values(plan, group, per_node_keys[i], split, &chosen))
            continue;
        count = chosen.count;
        if (count < group->nodes.count) {
            const struct conf_pair *pair = conf_own(group->line, per_node_keys[i]);
            const char *list = join_values(plan, group->line, chosen);

            text = conf_edit_set(plan->arena, text, pair->name, list);
        }
    }
    if (count == 0)
        return NULL;
    return text;
}

/* If the group has a planned node, replace its line with one for each split and one for the rest.
 */
static void rewrite_group(struct plan *plan, const struct conf_group *group)
{
    struct namemap done = {0};
    const char *lines = "";
    bool touched = false;

    list_each (node, group->nodes) {
        const struct plan_split *split = plan_split_of(plan, node);

        if (plan_covers(plan, node))
            touched = true;
        if (!split || namemap_claim(plan->arena, &done, split->names, split))
            continue;

        const char *line = text_or(narrow(plan, group, split), group->line->text);
        line = declare(plan, split, group, group->line, line);
        lines = plan_text(plan, "%s%s\n", lines, line);
    }
    if (!touched)
        return;

    const char *rest = text_or(narrow(plan, group, NULL), "");
    char *text = plan_text(plan, "%s%s", lines, rest);
    conf_patch_replace(&plan->patch, group->line, text_trim(text));
}

/* In the pair's list of nodes, replace each name that goes with the one that stays.  A line that
 * is left with no node is removed. */
static void rename_in(struct plan *plan, const struct conf_pair *pair)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    struct texts names = {0};
    bool changed = false;

    if (hostlist_parse(pair->value, &list, NULL) != 0 || list.count > CONF_MAX_NODES)
        return;
    for (uint64_t i = 0; i < list.count; i++) {
        char name[HOSTLIST_NAME_SIZE];

        hostlist_name(&list, i, name);

        const struct plan_host *host = namemap_get(&plan->hosts, name);
        if (!host || strcmp(name, host->node->name) == 0) {
            list_add(plan->arena, names, plan_text(plan, "%s", name));
            continue;
        }
        changed = true;
        /* That the second name was down says nothing about the machine. */
        if (pair->line->section != CONF_DOWN_NODES)
            list_add(plan->arena, names, host->node->name);
    }
    if (!changed)
        return;

    const char *text = "";
    if (names.count > 0) {
        text = conf_patch_text(&plan->patch, pair->line);
        text = conf_edit_set(plan->arena, text, pair->name, conf_fold(plan->arena, names));
    }
    conf_patch_replace(&plan->patch, pair->line, text);
}

/* Return the line's pair that refers to nodes by name, or NULL. */
static const struct conf_pair *node_list_of(const struct conf_line *line)
{
    static const char *const keys[] = {"Nodes", "DownNodes", "SuspendExcNodes"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct conf_pair *pair = conf_own(line, keys[i]);

        if (pair)
            return pair;
    }
    return NULL;
}

/* Add a line for the split's new nodes.  It will inherit from `defaults`. */
static void add_new_line(struct plan *plan, const struct plan_split *split,
                         const struct conf_line *defaults)
{
    const char *comment = "The machine is declared once, and stands in both partitions.";
    const char *text = plan_text(plan, "NodeName=%s", split->names);

    if (plan_restricts(plan))
        comment = "The machine is declared once. Only a GPU's job can use the cores that are "
                  "restricted to it.";
    conf_patch_comment(&plan->patch, SLURM_CONF, comment);
    conf_patch_add(&plan->patch, SLURM_CONF, declare(plan, split, NULL, defaults, text));
}

void plan_nodes(struct plan *plan)
{
    const struct conf *conf = plan->request->conf;
    const struct conf_line no_defaults = {0};
    const struct conf_line *defaults = &no_defaults;

    list_each (group, conf->groups)
        rewrite_group(plan, group);
    list_each (line, conf->lines) {
        const struct conf_pair *list = node_list_of(line);

        if (list && plan->repairs)
            rename_in(plan, list);
        if (line->section == CONF_NODE && strcasecmp(conf_line_name(line), "DEFAULT") == 0)
            defaults = line;
    }
    list_each (split, plan->splits)
        if (split->nodes.count == 0)
            add_new_line(plan, split, defaults);
}
