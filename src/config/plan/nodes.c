/* The NodeName lines of a plan, and the lists that named a node which goes. */
#include "config/plan/parts.h"

#include "slurm/hostlist.h"

static const char *gpu_entries(const struct plan *plan, struct machine_gpus gpus)
{
    const char *entries = NULL;

    list_each (gpu, gpus) {
        size_t count = 0;

        list_each (other, gpus)
            count += strcmp(other->type ?: "", gpu->type ?: "") == 0;
        entries = conf_list_with(
            plan->arena, entries,
            plan_text(plan, "gpu:%s%s%zu", gpu->type ?: "", gpu->type ? ":" : "", count));
    }
    return entries;
}

/* `group` may be NULL.  Its other resources stay as they are written. */
static const char *gres_of(const struct plan *plan, const struct plan_split *split,
                           const struct conf_group *group)
{
    struct texts entries =
        arena_split(plan->arena, group ? conf_text(conf_get(group->line, "Gres"), NULL) : NULL);
    const char *gres = split->keeps_devices ? NULL : gpu_entries(plan, split->machine.gpus);
    uint64_t shards = 0;

    list_each (entry, entries) {
        const char *name = arena_copy(plan->arena, entry, strcspn(entry, ":"));

        if (!(strcmp(name, "gpu") == 0 && !split->keeps_devices) &&
            !(conf_gres_is_share(name) && split->shards))
            gres = conf_list_with(plan->arena, gres, entry);
    }
    for (size_t i = 0; split->shards && i < split->machine.gpus.count; i++)
        shards += split->shards[i];
    return conf_list_with(plan->arena, gres,
                          shards ? plan_text(plan, "shard:%" PRIu64, shards) : "");
}

/* `line` is what `text` comes from, or inherits from. */
static const char *declare(const struct plan *plan, const struct plan_split *split,
                           const struct conf_group *group, const struct conf_line *line,
                           const char *text)
{
    const struct machine *machine = &split->machine;
    const char *gres = gres_of(plan, split, group);

    if (!group || group->sockets != machine->sockets || group->cores != machine->cores ||
        group->threads != machine->threads || group->cpus != plan_cpus(split))
        text = conf_edit_shape(plan->arena, line, text, machine->sockets, machine->cores,
                               machine->threads);
    if (!group || group->memory_mib != split->memory_mib)
        text = conf_edit_number(plan->arena, text, "RealMemory", split->memory_mib);
    if (strcmp(gres, conf_text(conf_get(line, "Gres"), "")) != 0)
        text = conf_edit_set(plan->arena, text, "Gres", gres);
    return plan_restricts(plan)
               ? conf_edit_number(plan->arena, text, "RestrictedCoresPerGPU", split->cores_per_gpu)
               : text;
}

/* The line for only those of its nodes that have this split, or with NULL that are not planned.
 * NULL if there are none. */
static const char *narrow(const struct plan *plan, const struct conf_group *group,
                          const struct plan_split *split)
{
    static const char *const parallel[] = {"NodeName", "NodeAddr", "NodeHostname", "BcastAddr",
                                           "Port"};
    const char *text = group->line->text;
    size_t count = 0;

    for (size_t k = 0; k < COUNT_OF(parallel); k++) {
        const struct conf_pair *pair = conf_own(group->line, parallel[k]);
        AUTO_HOSTLIST struct hostlist list = {0};
        AUTO_BUF struct buf chosen = {0};
        struct texts names = {0};
        bool is_port = strcmp(parallel[k], "Port") == 0;

        if (!pair ||
            hostlist_parse(is_port && *pair->value != '[' ? plan_text(plan, "[%s]", pair->value)
                                                          : pair->value,
                           &list, NULL) != 0 ||
            list.count != group->nodes.count)
            continue;
        for (size_t i = 0; i < list.count; i++) {
            const struct conf_node *node = group->nodes.items[i];
            char name[HOSTLIST_NAME_SIZE];

            if (split ? plan_split_of(plan, node) == split : !namemap_get(&plan->hosts, node->name))
                list_add(plan->arena, names, plan_text(plan, "%s", hostlist_name(&list, i, name)));
        }
        count = names.count;
        list_each (name, names)
            buf_printf(&chosen, "%s%s", chosen.size > 0 ? "," : "", name);
        /* Folding sorts, so it would part a name from its address. */
        bool alone = !conf_own(group->line, "NodeAddr") && !conf_own(group->line, "NodeHostname") &&
                     !conf_own(group->line, "BcastAddr") && !conf_own(group->line, "Port");
        if (count < group->nodes.count)
            text = conf_edit_set(plan->arena, text, pair->name,
                                 alone ? conf_fold(plan->arena, names) : buf_text(&chosen));
    }
    return count > 0 ? text : NULL;
}

static void rewrite_group(struct plan *plan, const struct conf_group *group)
{
    struct namemap done = {0};
    const char *lines = NULL;
    bool touched = false;

    list_each (node, group->nodes) {
        const struct plan_split *split = plan_split_of(plan, node);

        touched |= namemap_get(&plan->hosts, node->name) != NULL;
        if (split && !namemap_claim(plan->arena, &done, split->names, split))
            lines = plan_text(plan, "%s%s\n", lines ?: "",
                              declare(plan, split, group, group->line,
                                      narrow(plan, group, split) ?: group->line->text));
    }
    if (touched)
        conf_patch_replace(
            &plan->patch, group->line,
            text_trim(plan_text(plan, "%s%s", lines ?: "", narrow(plan, group, NULL) ?: "")));
}

static void rename_in(struct plan *plan, const struct conf_pair *pair)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    struct texts names = {0};
    bool changed = false;

    if (hostlist_parse(pair->value, &list, NULL) != 0 || list.count > CONF_MAX_NODES)
        return;
    for (uint64_t i = 0; i < list.count; i++) {
        char name[HOSTLIST_NAME_SIZE];
        const struct plan_host *host = namemap_get(&plan->hosts, hostlist_name(&list, i, name));
        bool goes = host && strcmp(name, host->node->name) != 0;

        changed |= goes;
        /* That the second name was down says nothing about the machine. */
        if (!goes || pair->line->section != CONF_DOWN_NODES)
            list_add(plan->arena, names, goes ? host->node->name : plan_text(plan, "%s", name));
    }
    if (changed)
        conf_patch_replace(
            &plan->patch, pair->line,
            names.count == 0 ? ""
                             : conf_edit_set(plan->arena, conf_patch_text(&plan->patch, pair->line),
                                             pair->name, conf_fold(plan->arena, names)));
}

void plan_nodes(struct plan *plan)
{
    const struct conf *conf = plan->request->conf;
    const struct conf_line *defaults = &(struct conf_line){0};

    list_each (group, conf->groups)
        rewrite_group(plan, group);
    list_each (line, conf->lines) {
        const struct conf_pair *list = conf_own(line, "Nodes") ?: conf_own(line, "DownNodes") ?: conf_own(line, "SuspendExcNodes");

        if (list && plan->repairs)
            rename_in(plan, list);
        if (line->section == CONF_NODE && strcasecmp(conf_line_name(line), "DEFAULT") == 0)
            defaults = line;
    }
    list_each (split, plan->splits) {
        if (split->nodes.count > 0)
            continue;
        conf_patch_comment(&plan->patch, SLURM_CONF,
                           plan_restricts(plan)
                               ? "The machine is declared once. Only a GPU's job can use the cores "
                                 "that are restricted to it."
                               : "The machine is declared once, and stands in both partitions.");
        conf_patch_add(
            &plan->patch, SLURM_CONF,
            declare(plan, split, NULL, defaults, plan_text(plan, "NodeName=%s", split->names)));
    }
}
