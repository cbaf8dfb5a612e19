#include "gpu/select.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "gpu/vendor.h"

enum { ENTRY_SIZE = 256 };

void gpu_select(struct gpu_selection *selection, struct gpu_ref ref)
{
    if (ref.parts == 0)
        selection->of[ref.gpu].whole = true;
    selection->of[ref.gpu].parts |= ref.parts;
}

bool gpu_is_selected(const struct gpu_selection *selection, const struct gpu *gpu)
{
    return selection->of[gpu->index].whole || selection->of[gpu->index].parts != 0;
}

uint32_t gpu_selected_parts(const struct gpu_selection *selection, const struct gpu *gpu)
{
    const struct gpu_choice *choice = &selection->of[gpu->index];

    if (choice->whole)
        return choice->parts | gpu_allowed_parts(gpu);
    return choice->parts;
}

bool gpu_is_slice_name(const char *name)
{
    return text_after(name, "MIG-") != NULL;
}

static bool abbreviates(const char *entry, const char *uuid)
{
    return strlen(entry) > strlen("GPU-") && strncasecmp(entry, uuid, strlen(entry)) == 0;
}

/* Return true if `entry` is the name that drivers before 470 gave a slice.  CUDA still takes it. */
static bool is_old_slice_name(const char *entry, const struct gpu *gpu, const struct gpu_part *part)
{
    char name[ENTRY_SIZE];

    if (!part->instance.known || !part->compute_instance.known)
        return false;
    text_format(name, sizeof(name), "MIG-%s/%u/%u", gpu->uuid, (unsigned)part->instance.value,
                (unsigned)part->compute_instance.value);
    return strcasecmp(entry, name) == 0;
}

void gpu_order_add(struct gpu_order *order, size_t gpu, uint32_t parts)
{
    if (order->count < COUNT_OF(order->refs))
        order->refs[order->count++] = (struct gpu_ref){.gpu = gpu, .parts = parts};
}

/* Add to `matches` what the UUID `entry` names of this device: its board, or parts of it. */
static void match_uuid(struct gpu_ref device, const char *entry, struct gpu_order *matches)
{
    const struct gpu *gpu = &matches->inventory->gpus[device.gpu];
    bool has_matched = matches->count > 0 && matches->refs[matches->count - 1].gpu == device.gpu;
    uint32_t parts = gpu_allowed_parts(gpu);

    if (abbreviates(entry, gpu->uuid) && !has_matched)
        gpu_order_add(matches, device.gpu, 0);
    if (device.parts != 0)
        parts &= device.parts;
    for (size_t i = 0; i < gpu->part_count; i++) {
        const struct gpu_part *part = &gpu->parts[i];

        if (!(parts & 1U << i))
            continue;
        if (abbreviates(entry, part->uuid) || is_old_slice_name(entry, gpu, part))
            gpu_order_add(matches, device.gpu, 1U << i);
    }
}

void gpu_order_filter(struct gpu_order *order, const char *value)
{
    struct gpu_order kept = {.inventory = order->inventory, .cut_short = order->cut_short};
    char entry[ENTRY_SIZE];

    if (!value)
        return;
    while (text_take_entry(&value, entry, sizeof(entry))) {
        struct reading index = text_number(entry);
        struct gpu_order matches = {.inventory = order->inventory};

        if (!index.known) {
            for (size_t i = 0; i < order->count; i++)
                match_uuid(order->refs[i], entry, &matches);
        } else if (index.value < order->count) {
            matches.refs[matches.count++] = order->refs[index.value];
        }
        if (matches.count != 1) {
            kept.cut_short = true;
            break;
        }
        gpu_order_add(&kept, matches.refs[0].gpu, matches.refs[0].parts);
    }
    *order = kept;
}

void gpu_order_split(struct gpu_order *order)
{
    struct gpu_order split = {.inventory = order->inventory};

    for (size_t i = 0; i < order->count; i++) {
        const struct gpu *gpu = gpu_order_at(order, i);

        if (gpu->part_count == 0)
            gpu_order_add(&split, gpu->index, 0);
        for (size_t k = 0; k < gpu->part_count; k++)
            if (gpu->parts[k].allowed)
                gpu_order_add(&split, gpu->index, 1U << k);
    }
    *order = split;
}

static int by_pci(const void *a, const void *b, void *arg)
{
    const struct gpu_inventory *inventory = arg;
    const struct gpu_ref *left = a, *right = b;

    return gpu_compare_pci(inventory->gpus[left->gpu].pci, inventory->gpus[right->gpu].pci);
}

/* List a vendor's boards that this process may use, in the order of the bus.  If the address of one
 * is unknown, the driver's own order is the best guess at that. */
static void list_boards(struct gpu_inventory *inventory, enum gpu_vendor_id vendor,
                        struct gpu_order *order)
{
    bool has_addresses = true;

    *order = (struct gpu_order){.inventory = inventory};
    for (size_t i = 0; i < inventory->count; i++) {
        const struct gpu *gpu = &inventory->gpus[i];

        if (gpu->vendor != vendor || gpu->unlisted || !gpu_is_measurable(gpu))
            continue;
        gpu_order_add(order, i, 0);
        if (!gpu->pci[0])
            has_addresses = false;
    }
    if (has_addresses)
        qsort_r(order->refs, order->count, sizeof(order->refs[0]), by_pci, inventory);
}

static void explain_hidden(const struct gpu_vendor *vendor, size_t allowed,
                           char *const *environment, struct err *err)
{
    for (const char *const *name = vendor->variables; *name; name++) {
        const char *value = text_variable(environment, *name);

        if (value) {
            err_format(err, 0, "%s='%s' names none of the %zu %s GPUs that the command may open",
                       *name, value, allowed, vendor->name);
            return;
        }
    }
    err_format(err, 0, "the %s runtime shows the command no GPU", vendor->name);
}

/* A name that matched nothing may be that of a GPU that has not yet said what it is called. */
static void doubt_hung_gpus(struct gpu_inventory *inventory, const struct gpu_selection *selection)
{
    for (size_t i = 0; i < inventory->count; i++)
        if (inventory->gpus[i].state == GPU_HUNG &&
            !gpu_is_selected(selection, &inventory->gpus[i]))
            inventory_problem(inventory, "GPU %zu does not answer, and may be one of the command's",
                              i);
}

int gpu_select_visible(struct gpu_selection *selection, struct gpu_inventory *inventory,
                       const struct gpu_options *options, char *const *environment, struct err *err)
{
    size_t listed = gpu_inventory_listed(inventory);
    bool any_selected = false;

    if (listed == 0)
        return 0;
    if (listed == 1 && inventory->gpus[0].lacks_sensor)
        return err_set(err, 0, "this node's only GPU is part of its CPU, and has no power sensor");
    err_format(err, 0,
               "the command may open none of this node's %zu GPUs; in a Slurm job, ask for one "
               "with --gpus=1",
               listed);

    for (enum gpu_vendor_id vendor = 0; vendor < GPU_VENDOR_COUNT; vendor++) {
        struct gpu_order order;

        list_boards(inventory, vendor, &order);
        if (order.count == 0)
            continue;
        explain_hidden(gpu_vendors[vendor], order.count, environment, err);
        gpu_vendors[vendor]->keep_visible(inventory, options, environment, &order);
        for (size_t i = 0; i < order.count; i++) {
            if (gpu_is_incidental(inventory, gpu_order_at(&order, i)))
                continue;
            gpu_select(selection, order.refs[i]);
            any_selected = true;
        }
        if (order.cut_short)
            doubt_hung_gpus(inventory, selection);
    }
    if (!any_selected)
        return -1;
    return 0;
}

/* List in `matches` all that one entry of --devices names. */
static void match_name(const char *entry, struct gpu_order *matches)
{
    const struct gpu_inventory *inventory = matches->inventory;
    struct reading index = text_number(entry);
    char pci[GPU_PCI_SIZE];

    if (index.known) {
        /* Inside a job, an index that the driver does not list must not mean a neighbour's GPU. */
        if (index.value < gpu_inventory_listed(inventory) ||
            (index.value < inventory->count && inventory->gpus[index.value].state != GPU_DENIED))
            gpu_order_add(matches, index.value, 0);
    } else if (gpu_parse_pci(entry, pci)) {
        const struct gpu *gpu = gpu_inventory_find(inventory, pci);

        if (gpu)
            gpu_order_add(matches, gpu->index, 0);
    } else {
        for (size_t i = 0; i < inventory->count; i++)
            match_uuid((struct gpu_ref){.gpu = i}, entry, matches);
    }
}

int gpu_select_named(struct gpu_selection *selection, const struct gpu_inventory *inventory,
                     const char *names, struct err *err)
{
    char entry[ENTRY_SIZE];

    while (text_take_entry(&names, entry, sizeof(entry))) {
        struct gpu_order matches = {.inventory = inventory};

        match_name(entry, &matches);
        if (matches.count > 1)
            return err_set(err, 0, "'%s' matches %zu GPUs; give more of the UUID", entry,
                           matches.count);
        if (matches.count == 0) {
            err_format(err, 0,
                       "'%s' is not the index, UUID or PCI address of any of the %zu GPUs found; "
                       "'gpuward doctor' lists them",
                       entry, gpu_inventory_listed(inventory));
            if (err)
                err->code = ENODEV;
            return -1;
        }
        gpu_select(selection, matches.refs[0]);
    }
    return 0;
}

bool gpu_find_uuid(const struct gpu_inventory *inventory, const char *uuid, struct gpu_ref *found)
{
    struct gpu_order matches = {.inventory = inventory};

    for (size_t i = 0; i < inventory->count; i++)
        match_uuid((struct gpu_ref){.gpu = i}, uuid, &matches);
    *found = matches.refs[0];
    return matches.count == 1;
}
