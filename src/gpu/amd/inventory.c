/* Finding AMD's GPUs and their partitions, and which of them ROCm would show a program. */
#include "gpu/amd/amd.h"

#include <string.h>

#include "base/compare.h"
#include "base/text.h"

#define KFD_NODES "sys/class/kfd/kfd/topology/nodes"

enum { MI250X_ID = 0x7408, MI250_ID = 0x740c, MI300A_ID = 0x74a0 };

/* A chip of the class for screens that no driver has taken is no missing GPU. */
bool amd_computes(int root, const char *pci, const char *class)
{
    (void)root;
    (void)pci;
    return text_after(class, "0x0380") || text_after(class, "0x12");
}

static void describe(const struct drm_card *card, struct gpu *gpu)
{
    char text[32];

    if (fs_read(card->root, card->device, "unique_id", text, sizeof(text), NULL) == 0 && *text)
        text_format(gpu->uuid, sizeof(gpu->uuid), "GPU-%s", text);
    fs_read(card->root, card->device, "current_compute_partition", text, sizeof(text), NULL);
    gpu->parts_hidden = *text && strcmp(text, "SPX") != 0;
    gpu->integrated = amd_read_metrics(card).is_apu;
    gpu->includes_cpu = gpu->integrated || gpu->pci_device_id == MI300A_ID;

    /* Without a node in KFD, an APU can only drive a screen. */
    gpu->only_draws = gpu->includes_cpu;
}

/* Add a KFD node to its board.  It is the board's only part, or one of an MI300's partitions. */
static void add_kfd_node(struct gpu_inventory *inventory, int root, const char *node)
{
    char dir[FS_PATH_SIZE], text[4096], pci[GPU_PCI_SIZE];

    text_format(dir, sizeof(dir), KFD_NODES "/%s", node);

    /* A CPU's node has the id 0, and that of a GPU that our cgroup may not open cannot be read. */
    struct reading id = fs_read_number(root, dir, "gpu_id");
    if (id.value == 0 || fs_read(root, dir, "properties", text, sizeof(text), NULL) != 0)
        return;

    /* Partitions put their number where the PCI function would be. */
    unsigned domain = (unsigned)text_field_number(text, "domain").value;
    unsigned location = (unsigned)text_field_number(text, "location_id").value;
    gpu_format_pci(pci, domain, location >> 8 & 0xff, location >> 3 & 0x1f, 0);

    const struct gpu *found = gpu_inventory_find(inventory, pci);
    if (!found || found->vendor != GPU_VENDOR_AMD || found->part_count == GPU_MAX_PARTS)
        return;

    struct gpu *gpu = inventory_add(inventory, GPU_VENDOR_AMD, pci);
    struct gpu_part *part = &gpu->parts[gpu->part_count++];
    part->node = (uint32_t)text_number(node).value;
    part->id = (uint32_t)id.value;
    text_format(part->device, sizeof(part->device), "/dev/dri/renderD%u",
                (unsigned)text_field_number(text, "drm_render_minor").value);
    part->allowed = drm_file_allowed(root, part->device);
    if (part->allowed)
        gpu->state = GPU_WORKING;
    gpu->only_draws = false;
}

/* An MI250 is two GPUs, which follow each other on the bus.  Only the first reports power, for
 * both.  Return the other of the two, or NULL. */
static const struct gpu *find_twin(const struct gpu_inventory *inventory, const struct gpu *gpu)
{
    const struct gpu *before = NULL;
    const struct gpu *after = NULL;
    size_t rank = 0;

    if (gpu->pci_device_id != MI250X_ID && gpu->pci_device_id != MI250_ID)
        return NULL;
    for (size_t i = 0; i < inventory->count; i++) {
        const struct gpu *other = &inventory->gpus[i];

        if (other == gpu || other->vendor != gpu->vendor ||
            other->pci_device_id != gpu->pci_device_id)
            continue;
        if (gpu_compare_pci(other->pci, gpu->pci) < 0) {
            rank++;
            if (!before || gpu_compare_pci(other->pci, before->pci) > 0)
                before = other;
        } else if (!after || gpu_compare_pci(other->pci, after->pci) < 0) {
            after = other;
        }
    }
    if (rank % 2 == 0)
        return after;
    return before;
}

void amd_read_files(struct gpu_inventory *inventory, const struct gpu_options *options,
                    const struct inventory_request *request)
{
    AUTO_NAMES struct fs_names nodes = {0};
    size_t first = inventory->count;

    (void)request;
    drm_read_files(inventory, options->root, GPU_VENDOR_AMD, "amdgpu", describe);
    if (inventory->count == first)
        return;
    fs_list(options->root, KFD_NODES, "", &nodes, NULL);
    for (size_t i = 0; i < nodes.count; i++)
        add_kfd_node(inventory, options->root, nodes.names[i]);
    for (size_t i = first; i < inventory->count; i++) {
        struct gpu *gpu = &inventory->gpus[i];
        const struct gpu *twin = find_twin(inventory, gpu);

        if (twin)
            text_copy(gpu->twin_pci, sizeof(gpu->twin_pci), twin->pci);
    }
}

/* Return where ROCm puts a device: by its KFD node, and after all those if it has none. */
static uint64_t rank_of(const struct gpu_inventory *inventory, const struct gpu_ref *ref)
{
    if (ref->parts == 0)
        return (UINT64_C(1) << 32) + ref->gpu;
    return inventory->gpus[ref->gpu].parts[__builtin_ctz(ref->parts)].node;
}

static int by_node(const void *left, const void *right, void *inventory)
{
    return compare_unsigned(rank_of(inventory, left), rank_of(inventory, right));
}

/* ROCr filters by the first variable, and HIP or OpenCL then indexes what is left by the first of
 * the others that is set. */
void amd_keep_visible(struct gpu_inventory *inventory, const struct gpu_options *options,
                      char *const *environment, struct gpu_order *order)
{
    const char *const *variables = gpu_amd.variables;
    const char *first = text_variable(environment, variables[0]);
    const char *second = NULL;

    (void)options;
    for (size_t i = 1; variables[i] && !second; i++)
        second = text_variable(environment, variables[i]);
    gpu_order_split(order);
    qsort_r(order->refs, order->count, sizeof(order->refs[0]), by_node, inventory);
    gpu_order_filter(order, first);

    /* Unless gres.conf says which, Slurm sets them all alike, and means the same GPUs by each. */
    if (!first || !second || strcmp(first, second) != 0)
        gpu_order_filter(order, second);
}
