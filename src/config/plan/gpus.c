/* This file gives each of a machine's GPUs a type, a file, a socket and its memory.  The request
 * counts most, then the hardware, then the configuration.  What is still open is guessed, and
 * marked so. */
#include "config/plan/parts.h"

#include <ctype.h>

enum { FIRST_RENDER_NODE = 128 };

/* Return the GPUs that gres.conf lists for the node.  Their Cores give their sockets, if the node
 * is declared with as many sockets as it has. */
static struct machine_gpus listed_gpus(const struct plan *plan, const struct conf_node *node,
                                       unsigned sockets)
{
    const struct conf_group *group = node->group;
    struct conf_devices devices = conf_devices_of(plan->request->conf, node);
    struct machine_gpus gpus = {0};

    list_each (device, devices) {
        if (strcasecmp(device->name, "gpu") != 0)
            continue;

        const char *cores = conf_text(device->cores, "");
        struct reading core = text_take_number(&cores);
        for (size_t i = 0; i < MIN(device->count, device->files.count); i++) {
            struct machine_gpu *gpu = ARENA_NEW(plan->arena, struct machine_gpu);

            gpu->pci = "";
            gpu->type = device->type;
            gpu->file = device->files.items[i];
            gpu->socket.known = core.known && group->sockets == sockets;
            gpu->socket.value = core.value / group->cores % group->sockets;
            list_add(plan->arena, gpus, gpu);
        }
    }
    return gpus;
}

/* Return the type of each GPU in the host's Gres=, with "" for none.  The list stops at one more
 * than can be planned. */
static struct texts declared_types(const struct plan *plan, const struct plan_host *host)
{
    struct texts types = {0};

    list_each (node, host->names) {
        list_each (gres, node->group->gres) {
            if (strcmp(gres->name, "gpu") != 0)
                continue;
            for (uint64_t n = 0; n < gres->count; n++) {
                if (types.count > MACHINE_MAX_GPUS)
                    return types;
                list_add(plan->arena, types, text_or(gres->type, ""));
            }
        }
    }
    return types;
}

/* Set *count to the number of GPUs to plan.  Fail if that is none, or more than there can be. */
static int count_gpus(const struct plan *plan, const struct machine *machine, size_t declared,
                      size_t *count, struct err *err)
{
    size_t found = machine->gpus.count;

    if (plan->request->gpus > 0)
        *count = plan->request->gpus;
    else if (found > 0)
        *count = found;
    else
        *count = declared;

    if (*count == 0)
        return err_set(err, 0, "%s shows no GPU; say how many there are with --gpus",
                       machine->source);
    if (*count > MACHINE_MAX_GPUS)
        return err_set(err, 0, "more than %d GPUs cannot be planned", MACHINE_MAX_GPUS);
    if (found > 0 && *count > found)
        return err_set(err, 0, "--gpus asks for %zu, but %s shows %zu", *count, machine->source,
                       found);
    return 0;
}

/* Put each GPU on the socket that --gpu-sockets gives it.  Fail if the list does not fit. */
static int take_sockets(const struct plan *plan, struct machine *machine, struct err *err)
{
    struct texts sockets = arena_split(plan->arena, plan->request->gpu_sockets);

    if (sockets.count != machine->gpus.count)
        return err_set(err, 0, "--gpu-sockets has %zu entries for %zu GPUs", sockets.count,
                       machine->gpus.count);
    for (size_t i = 0; i < sockets.count; i++) {
        struct reading socket = text_number(sockets.items[i]);

        if (!socket.known || socket.value >= machine->sockets)
            return err_set(err, 0, "--gpu-sockets: '%.20s' is not a socket from 0 to %u",
                           sockets.items[i], machine->sockets - 1);
        machine->gpus.items[i]->socket = socket;
    }
    return 0;
}

/* Return the bytes of memory that a type such as a100_80gb names, or unknown. */
static struct reading memory_in_name(const char *type)
{
    const struct reading unknown = {0};

    if (!type)
        return unknown;

    const char *at = strcasestr(type, "gb");
    if (!at)
        return unknown;
    while (at > type && isdigit((unsigned char)at[-1]))
        at--;

    struct reading gib = text_take_number(&at);
    if (gib.value >= KIB)
        return unknown;
    return reading_scale(gib, GIB, 1);
}

/* Return the GPU with this file, which may be NULL, or else the one at `index`, or else NULL. */
static const struct machine_gpu *find_gpu(struct machine_gpus gpus, const char *file, size_t index)
{
    list_each (gpu, gpus)
        if (file && gpu->file && strcmp(gpu->file, file) == 0)
            return gpu;
    if (index < gpus.count)
        return gpus.items[index];
    return NULL;
}

/* Return the GPU at `index`, put together from the GPUs `found` in the hardware, the `types` in
 * Gres=, and its entry in gres.conf.  `listed` is NULL if there is no such entry. */
static struct machine_gpu *merge_gpu(const struct plan *plan, size_t index,
                                     struct machine_gpus found, struct texts types,
                                     const struct machine_gpu *listed)
{
    const struct machine_gpu *real = find_gpu(found, listed ? listed->file : NULL, index);
    struct machine_gpu *gpu = ARENA_NEW(plan->arena, struct machine_gpu);

    if (real)
        *gpu = *real;
    else
        *gpu = (struct machine_gpu){.pci = "", .is_nvidia = true};
    if (!gpu->memory_bytes.known)
        gpu->memory_bytes = memory_in_name(gpu->type);

    /* The declared types stay, because users' scripts name them. */
    if (types.count > 0) {
        gpu->type = types.items[MIN(index, types.count - 1)];
        if (gpu->type[0] == '\0')
            gpu->type = NULL;
    }
    if (listed) {
        gpu->file = listed->file;
        if (!gpu->socket.known)
            gpu->socket = listed->socket;
    }
    return gpu;
}

static const char *usual_file(const struct plan *plan, const struct machine_gpu *gpu, size_t index)
{
    if (gpu->is_nvidia)
        return plan_text(plan, "/dev/nvidia%zu", index);
    return plan_text(plan, "/dev/dri/renderD%zu", FIRST_RENDER_NODE + index);
}

/* Return true if the GPU's type has a MIG profile in it, such as 1g.10gb. */
static bool is_slice(const struct machine_gpu *gpu)
{
    const char *mark = strstr(text_or(gpu->type, ""), "g.");

    return mark && mark != gpu->type && isdigit((unsigned char)mark[-1]);
}

/* Fail if a MIG slice's socket would have to be guessed. */
static int check_slices(const struct machine *machine, struct err *err)
{
    list_each (gpu, machine->gpus)
        if (is_slice(gpu) && !gpu->socket.known && machine->sockets > 1)
            return err_set(err, 0,
                           "the MIG slices of one card share its socket, and %s does not show "
                           "which that is; give each slice's with --gpu-sockets",
                           machine->source);
    return 0;
}

/* Guess each socket, file and memory size that is still unknown. */
static void fill_gaps(const struct plan *plan, struct plan_split *split)
{
    struct machine *machine = &split->machine;
    size_t count = machine->gpus.count;
    bool all_typed = true;

    for (size_t i = 0; i < count; i++) {
        struct machine_gpu *gpu = machine->gpus.items[i];

        if (!gpu->socket.known) {
            gpu->socket = reading_of(i * machine->sockets / count);
            if (machine->sockets > 1)
                split->sockets_guessed = true;
        }
        if (!gpu->file) {
            gpu->file = usual_file(plan, gpu, i);
            split->files_guessed = true;
        }
        if (plan->request->gpu_memory_mib)
            gpu->memory_bytes = reading_of(plan->request->gpu_memory_mib * MIB);
        if (is_slice(gpu))
            gpu->memory_bytes = memory_in_name(strstr(gpu->type, "g."));
        else if (!gpu->memory_bytes.known)
            gpu->memory_bytes = memory_in_name(gpu->type);
        if (!gpu->type)
            all_typed = false;
    }

    /* Slurm wants a type for all of a node's GPUs, or for none. */
    if (!all_typed)
        list_each (gpu, machine->gpus)
            gpu->type = NULL;
}

int plan_gpus(const struct plan *plan, const struct plan_host *host, struct plan_split *split,
              struct err *err)
{
    struct machine *machine = &split->machine;
    struct machine_gpus found = machine->gpus;
    struct machine_gpus listed = {0};
    struct texts types = {0};
    size_t count = 0;

    if (host) {
        listed = listed_gpus(plan, host->node, machine->sockets);
        types = declared_types(plan, host);
    }
    if (count_gpus(plan, machine, types.count, &count, err) != 0)
        return -1;
    split->keeps_devices = host && listed.count == count && host->node->group->gpus == count;

    machine->gpus = (struct machine_gpus){0};
    for (size_t i = 0; i < count; i++) {
        const struct machine_gpu *entry = NULL;

        if (listed.count == count)
            entry = listed.items[i];
        list_add(plan->arena, machine->gpus, merge_gpu(plan, i, found, types, entry));
    }
    if (plan->request->gpu_sockets && take_sockets(plan, machine, err) != 0)
        return -1;
    if (check_slices(machine, err) != 0)
        return -1;
    fill_gaps(plan, split);
    return 0;
}
