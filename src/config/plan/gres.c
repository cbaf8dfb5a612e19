/* This file writes a plan's gres.conf: each GPU tied to the cores of its socket, and the shards. */
#include "config/plan/parts.h"

/* Return the socket of the split's GPU with this file, or 0 if there is no such GPU. */
static unsigned socket_of(const struct plan_split *split, const char *file)
{
    list_each (gpu, split->machine.gpus)
        if (strcmp(gpu->file, file) == 0)
            return (unsigned)gpu->socket.value;
    return 0;
}

/* Return the device's line as it would be for only these nodes. */
static const char *line_for_nodes(const struct plan *plan, const struct conf_device *device,
                                  struct conf_nodes nodes)
{
    const struct conf_line *line = device->line;
    const char *names = conf_fold_nodes(plan->arena, nodes);

    if (device->for_all)
        return plan_text(plan, "NodeName=%s %s", names, line->text);
    return conf_edit_set(plan->arena, line->text, line->pairs.items[0]->name, names);
}

/* Return true if AutoDetect holds for the split's nodes. */
static bool autodetects(const struct plan *plan, const struct plan_split *split)
{
    const struct conf_node new_node = {0};
    const struct conf_node *node = &new_node;

    if (split->nodes.count > 0)
        node = split->nodes.items[0];
    return conf_autodetect_of(plan->request->conf, node) != NULL;
}

/* Return the device's files from `first` on, for as long as they are on one socket.  A device that
 * is one GPU with several files is never divided. */
static struct texts files_on_one_socket(const struct plan_split *split,
                                        const struct conf_device *device, size_t first)
{
    struct texts files = device->files;
    unsigned socket = socket_of(split, files.items[first]);
    size_t end = first + 1;

    if (device->count == 1)
        end = files.count;
    while (end < files.count && socket_of(split, files.items[end]) == socket)
        end++;
    return (struct texts){.items = files.items + first, .count = end - first};
}

/* Return `text`, which declares the device, once for each socket that its GPUs are on, and with
 * that socket's Cores.  Each line ends with a newline. */
static const char *tie_to_sockets(const struct plan *plan, const struct plan_split *split,
                                  const struct conf_device *device, const char *text)
{
    const char *lines = "";
    size_t done = 0;

    /* Under AutoDetect, Cores that differ from the driver's lose the GPU. */
    if (!device->cores && autodetects(plan, split))
        return plan_text(plan, "%s\n", text);

    while (done < device->files.count) {
        struct texts files = files_on_one_socket(split, device, done);
        unsigned socket = socket_of(split, files.items[0]);
        const char *cores = conf_socket_cores(plan->arena, socket, split->machine.cores);
        const char *line = conf_edit_drop(plan->arena, text, "CPUs");

        line = conf_edit_set(plan->arena, line, "Cores", cores);
        if (files.count < device->files.count) {
            line = conf_edit_drop(plan->arena, line, "Count");
            line =
                conf_edit_set(plan->arena, line, device->file->name, conf_fold(plan->arena, files));
        }
        lines = plan_text(plan, "%s%s\n", lines, line);
        done += files.count;
    }
    return lines;
}

/* Return true if the device's line stays for the split's nodes, and is not written afresh. */
static bool survives(const struct conf_device *device, const struct plan_split *split)
{
    if (strcasecmp(device->name, "gpu") == 0)
        return split->keeps_devices && device->files.count > 0;
    return !(conf_gres_is_share(device->name) && split->shards);
}

/* Return the lines that declare the device for those of its `nodes` that have this split.  Each
 * ends with a newline, and there may be none. */
static const char *lines_for_split(const struct plan *plan, const struct plan_split *split,
                                   const struct conf_device *device, struct conf_nodes nodes)
{
    struct conf_nodes alike = {0};
    const char *text = device->line->text;

    list_each (node, nodes)
        if (plan_split_of(plan, node) == split)
            list_add(plan->arena, alike, node);
    if (alike.count == 0 || !survives(device, split))
        return "";
    if (alike.count < nodes.count)
        text = line_for_nodes(plan, device, alike);
    if (strcasecmp(device->name, "gpu") == 0)
        return tie_to_sockets(plan, split, device, text);
    return plan_text(plan, "%s\n", text);
}

/* If the device's line reaches a planned node, replace it with lines for each split and one for its
 * other nodes. */
static void rewrite_device(struct plan *plan, const struct conf_device *device)
{
    struct conf_nodes nodes = device->nodes;
    struct conf_nodes others = {0};
    const char *lines = "";
    const char *others_line = "";
    bool reaches_plan = false;

    if (device->for_all)
        nodes = plan->request->conf->nodes;
    list_each (node, nodes) {
        if (plan_covers(plan, node))
            reaches_plan = true;
        else if (!device->for_all || conf_gres_count(node->group->gres, device->name, NULL) > 0)
            list_add(plan->arena, others, node);
    }
    list_each (split, plan->splits) {
        /* A line with no NodeName would reach new nodes too. */
        if (split->nodes.count == 0 && device->for_all)
            reaches_plan = true;
        lines = plan_text(plan, "%s%s", lines, lines_for_split(plan, split, device, nodes));
    }
    if (!reaches_plan)
        return;
    if (others.count > 0)
        others_line = line_for_nodes(plan, device, others);

    char *text = plan_text(plan, "%s%s", lines, others_line);
    conf_patch_replace(&plan->patch, device->line, text_trim(text));
}

/* Add a line for `files`, which are GPUs of the same type and socket as `gpu`. */
static void add_gpu_line(struct plan *plan, const struct plan_split *split,
                         const struct machine_gpu *gpu, struct texts files)
{
    unsigned socket = (unsigned)gpu->socket.value;
    const char *cores = conf_socket_cores(plan->arena, socket, split->machine.cores);
    const char *type = "";

    if (gpu->type)
        type = plan_text(plan, " Type=%s", gpu->type);
    conf_patch_add(&plan->patch, GRES_CONF,
                   plan_text(plan, "NodeName=%s Name=gpu%s File=%s Cores=%s", split->names, type,
                             conf_fold(plan->arena, files), cores));
}

/* Add the split's GPUs, with one line for neighbours of the same type and socket. */
static void add_gpus(struct plan *plan, const struct plan_split *split)
{
    const struct machine_gpu *first = split->machine.gpus.items[0];
    struct texts files = {0};

    conf_patch_comment(&plan->patch, GRES_CONF,
                       "Each GPU with the cores of its socket. Cores are numbered socket by "
                       "socket, without threads.");
    list_each (gpu, split->machine.gpus) {
        if (gpu->socket.value != first->socket.value || !plan_same_type(gpu, first)) {
            add_gpu_line(plan, split, first, files);
            first = gpu;
            files = (struct texts){0};
        }
        list_add(plan->arena, files, gpu->file);
    }
    add_gpu_line(plan, split, first, files);
}

static bool has_even_shards(const struct plan_split *split)
{
    for (size_t i = 0; i < split->machine.gpus.count; i++)
        if (split->shards[i] != split->shards[0])
            return false;
    return true;
}

static void add_shards(struct plan *plan, const struct plan_split *split)
{
    struct machine_gpus gpus = split->machine.gpus;

    if (split->nodes.count > 0 &&
        conf_gres_count(split->nodes.items[0]->group->gres, "mps", NULL) > 0)
        plan_effect(plan,
                    "The GPUs of %.200s lose their MPS shares, which cannot stand beside shards.",
                    split->names);
    conf_patch_comment(
        &plan->patch, GRES_CONF,
        plan_text(plan, "With --gres=shard:N, a job shares a GPU and has N times %s of its memory.",
                  units_bytes((double)(plan->request->shard_mib * MIB)).text));
    if (has_even_shards(split)) {
        conf_patch_add(&plan->patch, GRES_CONF,
                       plan_text(plan, "NodeName=%s Name=shard Count=%" PRIu64, split->names,
                                 split->shards[0] * gpus.count));
        return;
    }
    for (size_t i = 0; i < gpus.count; i++)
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
