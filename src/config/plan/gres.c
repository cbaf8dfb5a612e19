/* The gres.conf of a plan: each GPU tied to the cores of its socket, and the shards. */
#include "config/plan/parts.h"

static unsigned socket_of(const struct plan_split *split, const char *file)
{
    list_each (gpu, split->machine.gpus)
        if (strcmp(gpu->file, file) == 0)
            return (unsigned)gpu->socket.value;
    return 0;
}

static const char *scoped(const struct plan *plan, const struct conf_device *device,
                          const char *names)
{
    const char *text = device->line->text;

    return device->for_all
               ? plan_text(plan, "NodeName=%s %s", names, text)
               : conf_edit_set(plan->arena, text, device->line->pairs.items[0]->name, names);
}

static bool autodetects(const struct plan *plan, const struct plan_split *split)
{
    const struct conf_node *node =
        split->nodes.count > 0 ? split->nodes.items[0] : &(struct conf_node){0};

    return conf_autodetect_of(plan->request->conf, node) != NULL;
}

/* `text` once for each socket that the line's GPUs are on, each with a newline. */
static const char *tied(const struct plan *plan, const struct plan_split *split,
                        const struct conf_device *device, const char *text)
{
    struct texts files = device->files;
    const char *lines = "";

    if (!device->cores && autodetects(plan, split))
        return plan_text(plan, "%s\n", text); /* Cores that differ from the driver's lose the GPU */
    for (size_t first = 0, end; first < files.count; first = end) {
        unsigned socket = socket_of(split, files.items[first]);
        const char *line =
            conf_edit_set(plan->arena, conf_edit_drop(plan->arena, text, "CPUs"), "Cores",
                          conf_socket_cores(plan->arena, socket, split->machine.cores));

        for (end = first; end < files.count &&
                          (device->count == 1 || socket_of(split, files.items[end]) == socket);)
            end++;
        if (end - first < files.count)
            line = conf_edit_set(
                plan->arena, conf_edit_drop(plan->arena, line, "Count"), device->file->name,
                conf_fold(plan->arena, (struct texts){files.items + first, end - first}));
        lines = plan_text(plan, "%s%s\n", lines, line);
    }
    return lines;
}

static bool survives(const struct conf_device *device, const struct plan_split *split)
{
    if (strcasecmp(device->name, "gpu") == 0)
        return split->keeps_devices && device->files.count > 0;
    return !(conf_gres_is_share(device->name) && split->shards);
}

static void rewrite_device(struct plan *plan, const struct conf_device *device)
{
    struct conf_nodes nodes = device->for_all ? plan->request->conf->nodes : device->nodes,
                      others = {0};
    const char *lines = "";
    size_t planned = 0, newcomers = 0;

    list_each (node, nodes) {
        if (namemap_get(&plan->hosts, node->name))
            planned++;
        else if (!device->for_all || conf_gres_count(node->group->gres, device->name, NULL) > 0)
            list_add(plan->arena, others, node);
    }
    list_each (split, plan->splits) {
        struct conf_nodes alike = {0};

        newcomers += split->nodes.count == 0 && device->for_all;
        list_each (node, nodes)
            if (plan_split_of(plan, node) == split)
                list_add(plan->arena, alike, node);
        if (alike.count == 0 || !survives(device, split))
            continue;

        const char *text = alike.count == nodes.count
                               ? device->line->text
                               : scoped(plan, device, conf_fold_nodes(plan->arena, alike));
        lines = plan_text(plan, "%s%s", lines,
                          strcasecmp(device->name, "gpu") == 0 ? tied(plan, split, device, text)
                                                               : plan_text(plan, "%s\n", text));
    }
    if (planned + newcomers > 0)
        conf_patch_replace(
            &plan->patch, device->line,
            text_trim(plan_text(plan, "%s%s", lines,
                                others.count > 0
                                    ? scoped(plan, device, conf_fold_nodes(plan->arena, others))
                                    : "")));
}

static bool is_like(const struct machine_gpu *gpu, const struct machine_gpu *other)
{
    return gpu->socket.value == other->socket.value &&
           strcmp(gpu->type ?: "", other->type ?: "") == 0;
}

static void add_gpus(struct plan *plan, const struct plan_split *split)
{
    struct machine_gpus gpus = split->machine.gpus;

    conf_patch_comment(&plan->patch, GRES_CONF,
                       "Each GPU with the cores of its socket. Cores are numbered socket by "
                       "socket, without threads.");
    for (size_t first = 0, end; first < gpus.count; first = end) {
        const struct machine_gpu *gpu = gpus.items[first];
        struct texts files = {0};

        for (end = first; end < gpus.count && is_like(gpu, gpus.items[end]); end++)
            list_add(plan->arena, files, gpus.items[end]->file);
        conf_patch_add(&plan->patch, GRES_CONF,
                       plan_text(plan, "NodeName=%s Name=gpu%s%s File=%s Cores=%s", split->names,
                                 gpu->type ? " Type=" : "", gpu->type ?: "",
                                 conf_fold(plan->arena, files),
                                 conf_socket_cores(plan->arena, (unsigned)gpu->socket.value,
                                                   split->machine.cores)));
    }
}

static void add_shards(struct plan *plan, const struct plan_split *split)
{
    struct machine_gpus gpus = split->machine.gpus;
    bool even = true;

    for (size_t i = 0; i < gpus.count; i++)
        even &= split->shards[i] == split->shards[0];
    conf_patch_comment(
        &plan->patch, GRES_CONF,
        plan_text(plan, "With --gres=shard:N, a job shares a GPU and has N times %s of its memory.",
                  units_bytes((double)(plan->request->shard_mib * MIB)).text));
    if (even)
        conf_patch_add(&plan->patch, GRES_CONF,
                       plan_text(plan, "NodeName=%s Name=shard Count=%" PRIu64, split->names,
                                 split->shards[0] * gpus.count));
    for (size_t i = 0; !even && i < gpus.count; i++)
        conf_patch_add(&plan->patch, GRES_CONF,
                       plan_text(plan, "NodeName=%s Name=shard Count=%" PRIu64 " File=%s",
                                 split->names, split->shards[i], gpus.items[i]->file));
}

void plan_gres(struct plan *plan)
{
    list_each (device, plan->request->conf->devices)
        rewrite_device(plan, device);
    list_each (split, plan->splits) {
        if (autodetects(plan, split))
            split->files_guessed = false;
        else if (!split->keeps_devices)
            add_gpus(plan, split);
        if (split->shards)
            add_shards(plan, split);
    }
}
