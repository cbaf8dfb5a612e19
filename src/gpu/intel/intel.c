/* Intel GPUs, from the sysfs files of the i915 and xe drivers.  They count energy but report no
 * power, and only their clients know how busy they are. */
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "gpu/drm/drm.h"

/* A Data Center GPU Max has two tiles, and Level Zero shows each as a device. */
static void find_tiles(struct gpu *gpu)
{
    const struct drm_card *card = gpu->state;
    bool is_max_series = card->pci_device_id >= 0x0bd0 && card->pci_device_id <= 0x0bdb;

    if (fs_exists(card->root, card->device, "tile1") ||
        (is_max_series && fs_exists(card->root, card->card, "gt/gt1"))) {
        gpu->part_count = 2;
        gpu->parts[0].allowed = gpu->parts[1].allowed = gpu->allowed;
    }
}

static void find(struct gpu_list *list)
{
    static const char *const drivers[] = {"i915", "xe", NULL};
    size_t first = list->count;

    drm_find(list, &gpu_intel, drivers, sizeof(struct drm_card));
    for (size_t i = first; i < list->count; i++) {
        struct gpu *gpu = list->gpus[i];

        /* --devices can still name such a one. */
        gpu->lacks_sensor = strcmp(gpu->pci, "0000:00:02.0") == 0 &&
                            !((const struct drm_card *)gpu->state)->hwmon[0];
        if (gpu->lacks_sensor)
            gpu->allowed = false;
        find_tiles(gpu);
    }
}

static const char *const variables[] = {"ZE_AFFINITY_MASK", NULL};

/* The mask counts tiles, unless the hierarchy is COMPOSITE: then "1" is a board, "1.0" its tile. */
static void visible(struct gpu_list *list, char *const *environment, struct gpu_order *order)
{
    const char *mask = text_variable(environment, variables[0]);
    const char *hierarchy = text_variable(environment, "ZE_FLAT_DEVICE_HIERARCHY");
    struct gpu_order kept = {0};

    (void)list;
    if (!mask || !*mask)
        return;
    if (!strchr(mask, '.') && !(hierarchy && strcmp(hierarchy, "COMPOSITE") == 0))
        gpu_order_split(order);
    do {
        struct reading index = text_take_number(&mask), tile = {0};

        if (*mask == '.') {
            mask++;
            tile = text_take_number(&mask);
        }
        if (!index.known || index.value >= order->count || kept.count == COUNT_OF(kept.devices))
            continue;

        struct gpu_device device = order->devices[index.value];
        if (tile.known && tile.value < device.gpu->part_count)
            device.part = &device.gpu->parts[tile.value];
        kept.devices[kept.count++] = device;
    } while (*mask++ == ',');
    *order = kept;
}

static void prepare(struct gpu_list *list, struct gpu *gpu)
{
    (void)list;
    gpu->sensor = (struct gpu_sensor){100 * MS_US, 0, true};
    gpu->power_limit_uw = drm_read_sensor(gpu->state, "power1_max", "power2_max");
    if (gpu->power_limit_uw.value == 0)
        gpu->power_limit_uw = drm_read_sensor(gpu->state, "power1_cap", NULL);

    /* That limit is the package's, over many seconds.  The card draws more, above all in bursts. */
    gpu->highest_limit_uw = reading_scale(gpu->power_limit_uw, 2, 1);
}

static void read_power(struct gpu *gpu, struct gpu_power *power, struct err *err)
{
    /* The first counts the card; where only the second exists, it counts the package. */
    power->energy_uj = drm_read_sensor(gpu->state, "energy1_input", "energy2_input");
    if (!power->energy_uj.known)
        drm_explain_sensor(gpu->state, "energy1_input", err);
}

static struct reading read_throttle(const struct drm_card *card, const char *dir,
                                    const char *prefix)
{
    static const struct {
        const char *reason;
        enum gpu_throttle bit;
    } files[] = {{"pl1", GPU_THROTTLED_BY_POWER},
                 {"pl2", GPU_THROTTLED_BY_POWER},
                 {"thermal", GPU_THROTTLED_BY_HEAT},
                 {"prochot", GPU_THROTTLED_BY_HARDWARE}};
    struct reading bits = {0};

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char name[64];
        struct reading active =
            fs_read_number(card->root, dir,
                           text_format(name, sizeof(name), "%sreason_%s", prefix, files[i].reason));

        bits.known |= active.known;
        bits.value |= active.value ? files[i].bit : 0;
    }
    return bits;
}

/* Memory, and the list of processes, are as of the last reading of how busy it is. */
static struct reading read_status(struct gpu *gpu, enum gpu_status_part part)
{
    struct drm_card *card = gpu->state;
    bool xe = strcmp(gpu->driver, "xe") == 0;
    char dir[FS_PATH_SIZE];

    text_format(dir, sizeof(dir), "%s/%s", card->card, xe ? "device/tile0/gt0/freq0" : "gt/gt0");
    switch (part) {
    case GPU_STATUS_BUSY:
        drm_clients_update(&card->clients, clock_now_us());
        return card->clients.busy_percent;
    case GPU_STATUS_MEMORY:
        return card->clients.memory_bytes;
    case GPU_STATUS_THROTTLE:
        return read_throttle(card, dir, xe ? "throttle/" : "throttle_");
    case GPU_STATUS_CLOCK:
        return fs_read_number(card->root, dir, xe ? "act_freq" : "rps_act_freq_mhz");
    case GPU_STATUS_TEMPERATURE:
        return reading_scale(drm_read_sensor(card, "temp1_input", "temp2_input"), 1, 1000);
    default:
        return (struct reading){0};
    }
}

static bool read_users(struct gpu *gpu, struct gpu_users *users)
{
    drm_clients_list(&((const struct drm_card *)gpu->state)->clients, users);
    return true;
}

const struct gpu_backend gpu_intel = {
    .vendor = "Intel",
    .variables = variables,
    .find = find,
    .visible = visible,
    .prepare = prepare,
    .read_power = read_power,
    .read_status = read_status,
    .read_users = read_users,
    .close = drm_close,
};
