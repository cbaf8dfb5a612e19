/* Which GPUs are the command's.  Matching never crosses from one numbering to another: a device
 * file's minor number, NVML's index and CUDA's ordinal can all differ for one GPU. */
#include "gpu/backend.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

enum { ENTRY_SIZE = 256 };

static bool abbreviates(const char *entry, const char *uuid)
{
    return strlen(entry) > strlen("GPU-") && strncasecmp(entry, uuid, strlen(entry)) == 0;
}

static void order_add(struct gpu_order *order, struct gpu *gpu, struct gpu_part *part)
{
    if (order->count < COUNT_OF(order->devices))
        order->devices[order->count++] = (struct gpu_device){gpu, part};
}

/* Add what `entry` names of this device, by UUID: itself, or one of its parts. */
static void match_uuid(const struct gpu_device *device, const char *entry,
                       struct gpu_order *matches)
{
    struct gpu *gpu = device->gpu;
    bool listed = matches->count > 0 && matches->devices[matches->count - 1].gpu == gpu;

    if (abbreviates(entry, gpu->uuid) && !listed)
        order_add(matches, gpu, NULL);
    for (size_t i = 0; i < gpu->part_count; i++) {
        struct gpu_part *part = &gpu->parts[i];

        if ((!device->part || device->part == part) && part->allowed &&
            (abbreviates(entry, part->uuid) || (*entry && strcasecmp(entry, part->alias) == 0)))
            order_add(matches, gpu, part);
    }
}

void gpu_order_filter(struct gpu_order *order, const char *value)
{
    struct gpu_order kept = {0};
    char entry[ENTRY_SIZE];

    if (!value)
        return;
    while (text_take_entry(&value, entry, sizeof(entry))) {
        struct reading index = text_number(entry);
        struct gpu_order matches = {0};

        for (size_t i = 0; i < order->count; i++) {
            if (!index.known)
                match_uuid(&order->devices[i], entry, &matches);
            else if (index.value == i)
                order_add(&matches, order->devices[i].gpu, order->devices[i].part);
        }
        if (matches.count != 1)
            break;
        order_add(&kept, matches.devices[0].gpu, matches.devices[0].part);
    }
    *order = kept;
}

void gpu_order_split(struct gpu_order *order)
{
    struct gpu_order split = {0};

    for (size_t i = 0; i < order->count; i++) {
        struct gpu *gpu = order->devices[i].gpu;

        if (gpu->part_count == 0)
            order_add(&split, gpu, NULL);
        for (size_t k = 0; k < gpu->part_count; k++)
            if (gpu->parts[k].allowed)
                order_add(&split, gpu, &gpu->parts[k]);
    }
    *order = split;
}

static void select_device(const struct gpu_device *device)
{
    device->gpu->selected = true;
    for (size_t i = 0; i < device->gpu->part_count; i++) {
        struct gpu_part *part = &device->gpu->parts[i];

        part->selected |= device->part ? device->part == part : part->allowed;
    }
}

static int by_pci(const void *a, const void *b)
{
    const char *left = ((const struct gpu_device *)a)->gpu->pci;
    const char *right = ((const struct gpu_device *)b)->gpu->pci;

    /* A domain above ffff has more digits. */
    return strlen(left) != strlen(right) ? (int)strlen(left) - (int)strlen(right)
                                         : strcmp(left, right);
}

static void explain_hidden(const struct gpu_backend *backend, size_t allowed,
                           char *const *environment, struct err *err)
{
    for (const char *const *name = backend->variables; *name; name++) {
        const char *value = text_variable(environment, *name);

        if (value) {
            err_format(err, 0, "%s='%s' names none of the %zu %s GPUs that the command may open",
                       *name, value, allowed, backend->vendor);
            return;
        }
    }
    err_format(err, 0, "the %s runtime shows the command no GPU", backend->vendor);
}

/* Beside a discrete GPU, an APU only drives the screen, and its sensor would add the CPU's power.
 */
static bool is_incidental(const struct gpu_list *list, const struct gpu *gpu)
{
    for (size_t i = 0; i < list->count && gpu->includes_cpu; i++)
        if (!list->gpus[i]->includes_cpu)
            return true;
    return false;
}

int gpu_select_visible(struct gpu_list *list, char *const *environment, struct err *err)
{
    bool any = list->count == 0;

    err_format(err, 0,
               "the command may open none of this node's %zu GPUs; in a Slurm job, ask for one "
               "with --gpus=1",
               list->count);
    if (list->count == 1 && list->gpus[0]->lacks_sensor)
        err_format(err, 0, "this node's only GPU is part of its CPU, and has no power sensor");
    for (size_t b = 0; b < gpu_backend_count; b++) {
        struct gpu_order order = {0};

        for (size_t i = 0; i < list->count; i++)
            if (list->gpus[i]->backend == gpu_backends[b] && list->gpus[i]->allowed)
                order_add(&order, list->gpus[i], NULL);
        if (order.count == 0)
            continue;
        qsort(order.devices, order.count, sizeof(order.devices[0]), by_pci);
        explain_hidden(gpu_backends[b], order.count, environment, err);
        gpu_backends[b]->visible(list, environment, &order);
        for (size_t i = 0; i < order.count; i++) {
            if (!is_incidental(list, order.devices[i].gpu)) {
                select_device(&order.devices[i]);
                any = true;
            }
        }
    }
    return any ? 0 : -1;
}

static void match_name(struct gpu_list *list, const char *entry, struct gpu_order *matches)
{
    struct reading index = text_number(entry);
    char pci[GPU_PCI_SIZE];
    bool is_pci = gpu_parse_pci(entry, pci);

    for (size_t i = 0; i < list->count; i++) {
        struct gpu *gpu = list->gpus[i];

        if (index.known ? gpu->index == index.value : is_pci && strcmp(gpu->pci, pci) == 0)
            order_add(matches, gpu, NULL);
        else
            match_uuid(&(struct gpu_device){gpu, NULL}, entry, matches);
    }
}

int gpu_select_named(struct gpu_list *list, const char *names, struct err *err)
{
    char entry[ENTRY_SIZE];

    while (text_take_entry(&names, entry, sizeof(entry))) {
        struct gpu_order matches = {0};

        match_name(list, entry, &matches);
        if (matches.count > 1)
            return err_set(err, 0, "'%s' matches %zu GPUs; give more of the UUID", entry,
                           matches.count);
        if (matches.count == 0)
            return err_set(err, 0,
                           "'%s' is not the index, UUID or PCI address of any of the %zu GPUs "
                           "found; 'gpuward doctor' lists them",
                           entry, list->count);
        select_device(&matches.devices[0]);
    }
    return 0;
}
