/* AMD GPUs, from sysfs alone: amdgpu for the sensors, and KFD for what ROCm sees. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "gpu/amd/metrics.h"
#include "gpu/drm/drm.h"

#define KFD_NODES "sys/class/kfd/kfd/topology/nodes"
#define KFD_PROCESSES "sys/class/kfd/kfd/proc"

/* Each KFD node is a part of a board: its only one, or one of an MI300's partitions.  A part's
 * handle holds the node's number, which orders ROCm's devices, above its gpu_id. */
enum { NODE_SHIFT = 32 };

enum { MI250X_ID = 0x7408, MI250_ID = 0x740c, MI300A_ID = 0x74a0 };

/* A hot spot is slowed down only this close to its critical temperature. */
enum { THROTTLING_MARGIN_C = 5, LOWEST_CRITICAL_C = 100 };

static struct amd_metrics read_metrics(const struct drm_card *card)
{
    AUTO_CLOSE int fd = fs_open(card->root, card->device, "gpu_metrics", NULL);
    uint8_t data[256];
    ssize_t size = fd < 0 ? -1 : read(fd, data, sizeof(data));

    return size > 0 ? amd_metrics_parse(data, (size_t)size) : (struct amd_metrics){0};
}

static void add_kfd_node(struct gpu_list *list, const char *node)
{
    int root = list->options.root;
    char dir[FS_PATH_SIZE], text[4096], pci[GPU_PCI_SIZE], path[64];

    /* A CPU's node has the id 0, and that of a GPU that our cgroup may not open cannot be read. */
    text_format(dir, sizeof(dir), KFD_NODES "/%s", node);
    struct reading id = fs_read_number(root, dir, "gpu_id");
    if (id.value == 0 || fs_read(root, dir, "properties", text, sizeof(text), NULL) != 0)
        return;

    /* Partitions put their number where the PCI function would be. */
    unsigned location = (unsigned)text_field_number(text, "location_id").value;
    gpu_format_pci(pci, (unsigned)text_field_number(text, "domain").value, location >> 8 & 0xff,
                   location >> 3 & 0x1f, 0);
    text_format(path, sizeof(path), "dev/dri/renderD%u",
                (unsigned)text_field_number(text, "drm_render_minor").value);
    for (size_t i = 0; i < list->count; i++) {
        struct gpu *gpu = list->gpus[i];

        if (gpu->backend != &gpu_amd || strcmp(gpu->pci, pci) != 0 ||
            gpu->part_count == GPU_MAX_PARTS)
            continue;

        struct gpu_part *part = &gpu->parts[gpu->part_count++];
        part->handle = text_number(node).value << NODE_SHIFT | (uint32_t)id.value;
        part->allowed = drm_node_allowed(root, path);
        gpu->allowed |= part->allowed;
    }
}

static void find(struct gpu_list *list)
{
    static const char *const drivers[] = {"amdgpu", NULL};
    AUTO_NAMES struct fs_names nodes = {0};
    size_t first = list->count;

    drm_find(list, &gpu_amd, drivers, sizeof(struct drm_card));
    for (size_t i = first; i < list->count; i++) {
        struct gpu *gpu = list->gpus[i];
        const struct drm_card *card = gpu->state;
        char text[32];

        if (fs_read(card->root, card->device, "unique_id", text, sizeof(text), NULL) == 0 && *text)
            text_format(gpu->uuid, sizeof(gpu->uuid), "GPU-%s", text);
        fs_read(card->root, card->device, "current_compute_partition", text, sizeof(text), NULL);
        gpu->includes_cpu = read_metrics(card).is_apu || card->pci_device_id == MI300A_ID;
        gpu->parts_hidden = *text && strcmp(text, "SPX") != 0;
    }
    if (list->count > first)
        fs_list(list->options.root, KFD_NODES, "", &nodes, NULL);
    for (size_t i = 0; i < nodes.count; i++)
        add_kfd_node(list, nodes.names[i]);
}

static int by_node(const void *a, const void *b)
{
    const struct gpu_device *left = a, *right = b;

    if (left->part && right->part)
        return left->part->handle < right->part->handle ? -1 : 1;
    if (left->part || right->part)
        return left->part ? -1 : 1;
    return strcmp(left->gpu->pci, right->gpu->pci);
}

/* ROCr filters first, and HIP or OpenCL then indexes what is left. */
static const char *const variables[] = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                        "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", NULL};

static void visible(struct gpu_list *list, char *const *environment, struct gpu_order *order)
{
    const char *first = text_variable(environment, variables[0]), *second = NULL;

    (void)list;
    for (size_t i = 1; variables[i] && !second; i++)
        second = text_variable(environment, variables[i]);
    gpu_order_split(order);
    qsort(order->devices, order->count, sizeof(order->devices[0]), by_node);
    gpu_order_filter(order, first);

    /* Unless gres.conf says which, Slurm sets them all alike, and means the same GPUs by each. */
    if (!first || !second || strcmp(first, second) != 0)
        gpu_order_filter(order, second);
}

static struct reading read_hwmon_power(const struct drm_card *card)
{
    struct reading power_uw = drm_read_sensor(card, "power1_input", "power1_average");

    return power_uw.value > 0 ? power_uw : (struct reading){0};
}

/* An MI250 is two GPUs, and only the first reports power, for both. */
static const struct gpu *find_twin(const struct gpu_list *list, const struct gpu *gpu)
{
    const struct gpu *before = NULL, *after = NULL;
    unsigned id = ((const struct drm_card *)gpu->state)->pci_device_id;
    size_t rank = 0;

    if (id != MI250X_ID && id != MI250_ID)
        return NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct gpu *other = list->gpus[i];
        int side = strcmp(other->pci, gpu->pci);

        if (other->backend != &gpu_amd ||
            ((const struct drm_card *)other->state)->pci_device_id != id)
            continue;
        rank += side < 0;
        if (side < 0 && (!before || strcmp(other->pci, before->pci) > 0))
            before = other;
        if (side > 0 && (!after || strcmp(other->pci, after->pci) < 0))
            after = other;
    }
    return rank % 2 == 0 ? after : before;
}

/* The card whose sensor covers this GPU.  sysfs is not fenced, so a twin's can always be read. */
static const struct drm_card *sensing_card(const struct gpu *gpu)
{
    return gpu->twin && strcmp(gpu->twin->pci, gpu->pci) < 0 ? gpu->twin->state : gpu->state;
}

static void prepare(struct gpu_list *list, struct gpu *gpu)
{
    const struct drm_card *card = gpu->state;

    gpu->twin = find_twin(list, gpu);
    gpu->twin_reports = gpu->twin && sensing_card(gpu) != card && gpu->twin->selected;
    gpu->sensor = (struct gpu_sensor){100 * MS_US, 100 * MS_US, true};
    gpu->power_limit_uw = drm_read_sensor(sensing_card(gpu), "power1_cap", NULL);
    gpu->highest_limit_uw = drm_read_sensor(sensing_card(gpu), "power1_cap_max", NULL);
    gpu->memory_idle_bytes = AMD_IDLE_BYTES;
    gpu->memory_is_shared = gpu->includes_cpu;
    gpu->memory_total_bytes = fs_read_number(card->root, card->device, "mem_info_vram_total");
}

static void read_power(struct gpu *gpu, struct gpu_power *power, struct err *err)
{
    const struct drm_card *card = sensing_card(gpu);

    power->power_uw = read_hwmon_power(card);
    if (!power->counter_skipped)
        power->energy_uj = read_metrics(card).energy_uj;
    power->energy_wraps_at_uj = AMD_NARROW_COUNTER_UJ;
    if (!power->power_uw.known && !power->energy_uj.known)
        drm_explain_sensor(card, "power1_average", err);
}

/* From RDNA 3 on, the firmware blames the hot spot at any temperature. */
static struct reading read_throttle(const struct drm_card *card)
{
    struct amd_metrics metrics = read_metrics(card);

    if (metrics.blames_hot_spot) {
        struct reading critical = drm_read_sensor(card, "temp2_crit", NULL);
        uint64_t critical_c = critical.known ? critical.value / 1000 : LOWEST_CRITICAL_C;

        if (metrics.hot_spot_c + THROTTLING_MARGIN_C >= critical_c)
            metrics.throttle.value |= GPU_THROTTLED_BY_HEAT;
    }
    return metrics.throttle;
}

static struct reading read_status(struct gpu *gpu, enum gpu_status_part part)
{
    const struct drm_card *card = gpu->state;

    switch (part) {
    case GPU_STATUS_BUSY:
        return fs_read_number(card->root, card->device, "gpu_busy_percent");
    case GPU_STATUS_MEMORY:
        return fs_read_number(card->root, card->device, "mem_info_vram_used");
    case GPU_STATUS_THROTTLE:
        return read_throttle(card);
    case GPU_STATUS_CLOCK:
        return reading_scale(drm_read_sensor(card, "freq1_input", NULL), 1, 1000000);
    case GPU_STATUS_TEMPERATURE:
        return reading_scale(drm_read_sensor(card, "temp1_input", "temp2_input"), 1, 1000);
    case GPU_STATUS_MEMORY_CLOCK:
        return reading_scale(drm_read_sensor(card, "freq2_input", NULL), 1, 1000000);
    default:
        return (struct reading){0};
    }
}

/* KFD shows every user's processes, and lists each for every GPU, used or not. */
static void list_kfd_users(const struct gpu *gpu, int root, struct gpu_users *users)
{
    AUTO_NAMES struct fs_names pids = {0};

    fs_list(root, KFD_PROCESSES, "", &pids, NULL);
    for (size_t i = 0; i < pids.count; i++) {
        struct reading bytes = {0};
        char dir[FS_PATH_SIZE], name[32];

        text_format(dir, sizeof(dir), KFD_PROCESSES "/%s", pids.names[i]);
        for (size_t k = 0; k < gpu->part_count; k++) {
            text_format(name, sizeof(name), "vram_%u", (uint32_t)gpu->parts[k].handle);
            if (gpu->parts[k].selected)
                reading_add(&bytes, fs_read_number(root, dir, name));
        }
        if (bytes.value > 0)
            gpu_users_put(users,
                          (struct gpu_user){.pid = (pid_t)text_number(pids.names[i]).value,
                                            .memory_bytes = bytes},
                          false);
    }
}

static bool read_users(struct gpu *gpu, struct gpu_users *users)
{
    struct drm_card *card = gpu->state;

    drm_clients_update(&card->clients, clock_now_us());
    drm_clients_list(&card->clients, users);
    list_kfd_users(gpu, card->root, users);
    return true;
}

const struct gpu_backend gpu_amd = {
    .vendor = "AMD",
    .variables = variables,
    .find = find,
    .visible = visible,
    .prepare = prepare,
    .read_power = read_power,
    .read_status = read_status,
    .read_users = read_users,
    .close = drm_close,
};
