#include "gpu/inventory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/compare.h"
#include "base/fs.h"
#include "base/text.h"
#include "gpu/vendor.h"

void inventory_problem(struct gpu_inventory *inventory, const char *fmt, ...)
{
    va_list args;

    if (inventory->problem_count == COUNT_OF(inventory->problems))
        return;

    struct err *problem = &inventory->problems[inventory->problem_count++];
    va_start(args, fmt);
    vsnprintf(problem->text, sizeof(problem->text), fmt, args);
    va_end(args);
}

const struct gpu *gpu_inventory_find(const struct gpu_inventory *inventory, const char *pci)
{
    for (size_t i = 0; i < inventory->count; i++)
        if (pci[0] && strcmp(inventory->gpus[i].pci, pci) == 0)
            return &inventory->gpus[i];
    return NULL;
}

struct gpu *inventory_add(struct gpu_inventory *inventory, enum gpu_vendor_id vendor,
                          const char *pci)
{
    struct gpu *gpu = (struct gpu *)gpu_inventory_find(inventory, pci);

    if (gpu)
        return gpu;
    if (inventory->count == GPU_MAX) {
        inventory_problem(inventory, "no room for more than %d GPUs", GPU_MAX);
        return NULL;
    }
    gpu = &inventory->gpus[inventory->count++];
    *gpu = (struct gpu){.vendor = vendor, .state = GPU_NO_DRIVER};
    text_copy(gpu->pci, sizeof(gpu->pci), pci);
    return gpu;
}

/* Add one device of the PCI bus if it is a GPU for computing.  One that is passed through to a
 * guest is not the node's, and nor is a virtual function of a GPU. */
static void add_bus_device(struct gpu_inventory *inventory, int root, const char *pci)
{
    char dir[FS_PATH_SIZE], maker[16], class[16], uevent[1024], module[32];
    enum gpu_vendor_id vendor = 0;

    text_format(dir, sizeof(dir), PCI_DEVICES "/%s", pci);
    fs_read(root, dir, "vendor", maker, sizeof(maker), NULL);
    while (vendor < GPU_VENDOR_COUNT && strcmp(gpu_vendors[vendor]->pci_vendor, maker) != 0)
        vendor++;
    if (vendor == GPU_VENDOR_COUNT || !gpu_vendors[vendor]->computes)
        return;

    fs_read(root, dir, "class", class, sizeof(class), NULL);
    if (!gpu_inventory_find(inventory, pci) && !gpu_vendors[vendor]->computes(root, pci, class))
        return;
    fs_read(root, dir, "uevent", uevent, sizeof(uevent), NULL);
    text_copy_field(module, sizeof(module), uevent, "DRIVER=");
    if (strstr(module, "vfio") || strcmp(module, "pci-stub") == 0 || fs_exists(root, dir, "physfn"))
        return;

    struct gpu *gpu = inventory_add(inventory, vendor, pci);
    if (gpu)
        text_copy(gpu->bound_to, sizeof(gpu->bound_to), module);
}

static void search_bus(struct gpu_inventory *inventory, int root)
{
    AUTO_NAMES struct fs_names devices = {0};

    driver_note_call(&inventory->errors, "/" PCI_DEVICES);
    fs_list(root, PCI_DEVICES, "", &devices, NULL);
    for (size_t i = 0; i < devices.count; i++)
        add_bus_device(inventory, root, devices.names[i]);
}

/* What the kernel's files have shown so far. */
struct file_counts {
    uint64_t driven; /* GPUs that Slurm could hand out */
    bool any_slices; /* some have MIG slices, whose names only the driver knows */
    bool any_with_library, any_without_library;
};

static struct file_counts count_from_files(const struct gpu_inventory *inventory)
{
    struct file_counts counts = {0};

    for (size_t i = 0; i < inventory->count; i++) {
        const struct gpu *gpu = &inventory->gpus[i];
        bool has_library = gpu_vendor_of(gpu)->ask_driver != NULL;

        if (gpu->state == GPU_NO_DRIVER || gpu->integrated)
            continue;
        counts.driven++;
        if (has_library)
            counts.any_with_library = true;
        else
            counts.any_without_library = true;
        if (has_library && gpu->parts_hidden)
            counts.any_slices = true;
    }
    return counts;
}

/* Return true if the node has GPUs, and none of them is of a vendor that has a library to ask. */
static bool needs_no_library(const struct gpu_inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++)
        if (gpu_vendor_of(&inventory->gpus[i])->ask_driver)
            return false;
    return count_from_files(inventory).any_without_library;
}

static void ask_drivers(struct gpu_inventory *inventory, const struct gpu_options *options,
                        const struct inventory_request *request)
{
    size_t count = inventory->count;
    bool unexpected = needs_no_library(inventory);

    inventory->asked_driver = true;
    if (unexpected && request->depth == INVENTORY_FROM_FILES)
        return;
    for (size_t i = 0; i < GPU_VENDOR_COUNT; i++)
        if (gpu_vendors[i]->ask_driver)
            gpu_vendors[i]->ask_driver(inventory, options, request);

    /* That one vendor's library does not start is no fault of a node with another's GPUs. */
    if (unexpected && inventory->count == count)
        inventory->errors = (struct driver_errors){0};
}

static int by_index(const void *a, const void *b)
{
    const struct gpu *left = a, *right = b;

    if (left->unlisted != right->unlisted)
        return compare_unsigned(left->unlisted, right->unlisted);
    if (left->vendor != right->vendor)
        return compare_unsigned(left->vendor, right->vendor);
    if (left->driver_index.known && right->driver_index.known)
        return compare_unsigned(left->driver_index.value, right->driver_index.value);
    return gpu_compare_pci(left->pci, right->pci);
}

static void number_gpus(struct gpu_inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++)
        if (inventory->gpus[i].state == GPU_NO_DRIVER)
            inventory->gpus[i].unlisted = true;
    qsort(inventory->gpus, inventory->count, sizeof(inventory->gpus[0]), by_index);
    for (size_t i = 0; i < inventory->count; i++)
        inventory->gpus[i].index = (unsigned)i;
}

void gpu_inventory_take(struct gpu_inventory *inventory, const struct gpu_options *options,
                        const struct inventory_request *request)
{
    bool from_files = request->depth != INVENTORY_FROM_DRIVER;
    bool asks_driver = request->depth != INVENTORY_FROM_FILES;

    memset(inventory, 0, offsetof(struct gpu_inventory, gpus));
    for (size_t i = 0; i < GPU_VENDOR_COUNT; i++)
        if (from_files || !gpu_vendors[i]->ask_driver)
            gpu_vendors[i]->read_files(inventory, options, request);

    if (from_files) {
        struct file_counts counts = count_from_files(inventory);
        bool too_few = counts.driven < request->expected;

        /* A server has hundreds of devices, and none of them matters if no GPU is missed. */
        if (too_few || request->expected == 0 || asks_driver || counts.any_slices)
            search_bus(inventory, options->root);

        /* In some containers only the library shows that there are GPUs. */
        if (too_few || counts.any_slices || !counts.any_with_library)
            asks_driver = true;
    }
    if (asks_driver)
        ask_drivers(inventory, options, request);
    number_gpus(inventory);
}

size_t gpu_inventory_listed(const struct gpu_inventory *inventory)
{
    size_t count = 0;

    while (count < inventory->count && !inventory->gpus[count].unlisted)
        count++;
    return count;
}

bool gpu_inventory_has_hung(const struct gpu_inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++)
        if (inventory->gpus[i].state == GPU_HUNG)
            return true;
    return false;
}

static bool is_same_name(int root, const char *one, const char *other)
{
    (void)root;
    return strcmp(one, other) == 0;
}

static bool is_same_inode(int root, const char *one, const char *other)
{
    struct stat left, right;

    if (!one[0] || fstatat(root, one + 1, &left, 0) != 0 ||
        fstatat(root, other + 1, &right, 0) != 0)
        return false;
    return left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

static const struct gpu *find_file_by(const struct gpu_inventory *inventory, int root,
                                      const char *file,
                                      bool (*is_same)(int root, const char *one, const char *other))
{
    for (size_t i = 0; i < inventory->count; i++) {
        const struct gpu *gpu = &inventory->gpus[i];

        if (is_same(root, gpu->device, file) || is_same(root, gpu->other_device, file))
            return gpu;
        for (size_t k = 0; k < gpu->part_count; k++)
            if (is_same(root, gpu->parts[k].device, file))
                return gpu;
    }
    return NULL;
}

const struct gpu *gpu_inventory_find_file(const struct gpu_inventory *inventory, int root,
                                          const char *file)
{
    char board_file[GPU_FILE_SIZE];
    const struct gpu *gpu;

    if (!file[0])
        return NULL;
    if (nvidia_board_of_instance(file, board_file)) {
        gpu = find_file_by(inventory, root, board_file, is_same_name);
        if (!gpu || gpu->part_count == 0)
            return NULL;
        return gpu;
    }
    gpu = find_file_by(inventory, root, file, is_same_name);
    if (!gpu)
        gpu = find_file_by(inventory, root, file, is_same_inode);
    return gpu;
}

bool gpu_is_incidental(const struct gpu_inventory *inventory, const struct gpu *gpu)
{
    if (!gpu->integrated)
        return false;
    for (size_t i = 0; i < inventory->count; i++)
        if (!inventory->gpus[i].integrated)
            return true;
    return false;
}

bool gpu_assume_file(const struct gpu_inventory *inventory, size_t number, char file[GPU_FILE_SIZE])
{
    bool has_nvidia = false;
    bool has_others = false;

    for (size_t i = 0; i < inventory->count; i++) {
        const struct gpu *gpu = &inventory->gpus[i];

        if (gpu->vendor == GPU_VENDOR_NVIDIA)
            has_nvidia = true;
        else if (!gpu->only_draws)
            has_others = true;
    }
    if (has_others && !has_nvidia)
        return false;
    text_format(file, GPU_FILE_SIZE, NVIDIA_FILE "%zu", number);
    return true;
}
