/* A machine's GPUs, each with a type, a file, a socket and its memory.  The request counts most,
 * then the hardware, then the configuration; what is still open is guessed, and marked so. */
#include "config/plan/parts.h"

#include <ctype.h>

enum { FIRST_RENDER_NODE = 128 };

/* Those that gres.conf lists, with the sockets of their Cores. */
static struct machine_gpus listed_gpus(const struct plan *plan, const struct conf_node *node,
                                       unsigned sockets)
{
    const struct conf_group *group = node->group;
    struct conf_devices devices = conf_devices_of(plan->request->conf, node);
    struct machine_gpus gpus = {0};

    list_each (device, devices) {
        const char *cores = conf_text(device->cores, "");
        struct reading core = text_take_number(&cores);

        core.known &= group->sockets == sockets;
        for (size_t i = 0;
             strcasecmp(device->name, "gpu") == 0 && i < MIN(device->count, device->files.count);
             i++) {
            struct machine_gpu *gpu = ARENA_NEW(plan->arena, struct machine_gpu);

            *gpu = (struct machine_gpu){
                "", device->type, device->files.items[i],
                .socket = {core.known, core.value / group->cores % group->sockets}};
            list_add(plan->arena, gpus, gpu);
        }
    }
    return gpus;
}

/* The type of each GPU in the host's Gres=, "" for none. */
static struct texts declared_types(const struct plan *plan, const struct plan_host *host)
{
    struct texts types = {0};

    for (size_t i = 0; host && i < host->names.count; i++)
        list_each (gres, host->names.items[i]->group->gres)
            for (uint64_t n = 0; strcmp(gres->name, "gpu") == 0 && n < gres->count &&
                                 types.count <= MACHINE_MAX_GPUS;
                 n++)
                list_add(plan->arena, types, gres->type ?: "");
    return types;
}

static int count_gpus(const struct plan *plan, const struct machine *machine, size_t declared,
                      size_t *count, struct err *err)
{
    size_t found = machine->gpus.count;

    *count = plan->request->gpus ?: found ?: declared;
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

/* From a type such as a100_80gb. */
static struct reading memory_in_name(const char *type)
{
    const char *at = strcasestr(type ?: "", "gb");

    while (at && at > type && isdigit((unsigned char)at[-1]))
        at--;

    struct reading gib = at ? text_take_number(&at) : (struct reading){0};
    return gib.value < KIB ? reading_scale(gib, GIB, 1) : (struct reading){0};
}

static const struct machine_gpu *with_file(struct machine_gpus gpus, const char *file, size_t index)
{
    list_each (gpu, gpus)
        if (file && gpu->file && strcmp(gpu->file, file) == 0)
            return gpu;
    return index < gpus.count ? gpus.items[index] : NULL;
}

static void fill_gaps(const struct plan *plan, struct plan_split *split)
{
    struct machine *machine = &split->machine;
    size_t count = machine->gpus.count, typed = 0;

    for (size_t i = 0; i < count; i++) {
        struct machine_gpu *gpu = machine->gpus.items[i];

        split->sockets_guessed |= !gpu->socket.known && machine->sockets > 1;
        split->files_guessed |= !gpu->file;
        if (!gpu->socket.known)
            gpu->socket = reading_of(i * machine->sockets / count);
        if (!gpu->file)
            gpu->file = gpu->is_nvidia
                            ? plan_text(plan, "/dev/nvidia%zu", i)
                            : plan_text(plan, "/dev/dri/renderD%zu", FIRST_RENDER_NODE + i);
        if (plan->request->gpu_memory_mib)
            gpu->memory_bytes = reading_of(plan->request->gpu_memory_mib * MIB);
        if (!gpu->memory_bytes.known)
            gpu->memory_bytes = memory_in_name(gpu->type);
        typed += gpu->type != NULL;
    }
    for (size_t i = 0; i < count && typed < count; i++)
        machine->gpus.items[i]->type = NULL; /* Slurm wants one for all or for none */
}

int plan_gpus(const struct plan *plan, const struct plan_host *host, struct plan_split *split,
              struct err *err)
{
    struct machine *machine = &split->machine;
    struct machine_gpus found = machine->gpus,
                        listed = host ? listed_gpus(plan, host->node, machine->sockets)
                                      : (struct machine_gpus){0};
    struct texts types = declared_types(plan, host);
    size_t count = 0;

    if (count_gpus(plan, machine, types.count, &count, err) != 0)
        return -1;
    split->keeps_devices = host && listed.count == count && host->node->group->gpus == count;
    machine->gpus = (struct machine_gpus){0};
    for (size_t i = 0; i < count; i++) {
        const struct machine_gpu *written = listed.count == count ? listed.items[i] : NULL,
                                 *real = with_file(found, written ? written->file : NULL, i);
        struct machine_gpu *gpu = ARENA_NEW(plan->arena, struct machine_gpu);

        *gpu = real ? *real : (struct machine_gpu){"", .is_nvidia = true};
        if (!gpu->memory_bytes.known)
            gpu->memory_bytes = memory_in_name(gpu->type);
        if (types.count > 0) /* users' scripts name them */
            gpu->type =
                *types.items[MIN(i, types.count - 1)] ? types.items[MIN(i, types.count - 1)] : NULL;
        if (written) {
            gpu->file = written->file;
            gpu->socket = gpu->socket.known ? gpu->socket : written->socket;
        }
        list_add(plan->arena, machine->gpus, gpu);
    }
    if (plan->request->gpu_sockets && take_sockets(plan, machine, err) != 0)
        return -1;
    fill_gaps(plan, split);
    return 0;
}
