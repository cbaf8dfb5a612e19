/* Intel's row in the table of vendors, from the sysfs files of the i915 and xe drivers.  Its GPUs
 * count energy but report no power, and only their clients know how busy they are. */
#include "gpu/drm/drm.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* A Data Center GPU Max has two tiles, and Level Zero shows each as a device. */
static bool has_two_tiles(const struct drm_card *card, const struct gpu *gpu)
{
    bool is_max_series = gpu->pci_device_id >= 0x0bd0 && gpu->pci_device_id <= 0x0bdb;

    if (fs_exists(card->root, card->device, "tile1"))
        return true;
    return is_max_series && fs_exists(card->root, card->card, "gt/gt1");
}

static void describe(const struct drm_card *card, struct gpu *gpu)
{
    gpu->integrated = strcmp(gpu->pci, "0000:00:02.0") == 0;
    gpu->lacks_sensor = gpu->integrated && !card->hwmon[0];
    if (has_two_tiles(card, gpu))
        gpu->part_count = 2;
    for (size_t i = 0; i < gpu->part_count; i++)
        gpu->parts[i].allowed = gpu->state == GPU_WORKING;
}

static void read_files(struct gpu_inventory *inventory, const struct gpu_options *options,
                       const struct inventory_request *request)
{
    (void)request;
    drm_read_files(inventory, options->root, GPU_VENDOR_INTEL, "i915,xe", describe);
}

static const char *const variables[] = {"ZE_AFFINITY_MASK", NULL};

/* Read one entry of the mask, "DEVICE" or "DEVICE.TILE", and add what it names to `kept`. */
static void keep_entry(const char **mask, const struct gpu_order *order, struct gpu_order *kept)
{
    struct reading index = text_take_number(mask);
    struct reading tile = {0};

    if (**mask == '.') {
        (*mask)++;
        tile = text_take_number(mask);
    }
    if (!index.known || index.value >= order->count)
        return;

    struct gpu_ref ref = order->refs[index.value];
    if (tile.known && tile.value < gpu_order_at(order, index.value)->part_count)
        ref.parts = 1U << tile.value;
    gpu_order_add(kept, ref.gpu, ref.parts);
}

/* The mask counts tiles, unless the hierarchy is COMPOSITE: then "1" is a board, "1.0" its tile. */
static void keep_visible(struct gpu_inventory *inventory, const struct gpu_options *options,
                         char *const *environment, struct gpu_order *order)
{
    const char *mask = text_variable(environment, variables[0]);
    const char *hierarchy = text_or(text_variable(environment, "ZE_FLAT_DEVICE_HIERARCHY"), "");
    struct gpu_order kept = {.inventory = inventory};

    (void)options;
    if (!mask || !*mask)
        return;
    if (!strchr(mask, '.') && strcmp(hierarchy, "COMPOSITE") != 0)
        gpu_order_split(order);
    keep_entry(&mask, order, &kept);
    while (*mask == ',') {
        mask++;
        keep_entry(&mask, order, &kept);
    }
    *order = kept;
}

static int open_device(struct gpu_device *device, const struct gpu_options *options,
                       struct err *err)
{
    const struct drm_state *state = device->state;

    if (drm_open(device, options, err) != 0)
        return -1;
    device->sensor = (struct gpu_sensor){.period_us = 100 * MS_US, .assumed = true};
    device->power_limit_uw = drm_read_sensor(&state->card, "power1_max", "power2_max");
    if (device->power_limit_uw.value == 0)
        device->power_limit_uw = drm_read_sensor(&state->card, "power1_cap", NULL);

    /* That limit is the package's, over many seconds.  The card draws more, above all in bursts. */
    device->highest_limit_uw = reading_scale(device->power_limit_uw, 2, 1);
    return 0;
}

static void read_power(struct gpu_device *device, struct gpu_power *power, struct err *err)
{
    const struct drm_state *state = device->state;

    /* The first counts the card; where only the second exists, it counts the package. */
    power->energy_uj = drm_read_sensor(&state->card, "energy1_input", "energy2_input");
    if (!power->energy_uj.known)
        drm_explain_sensor(&state->card, "energy1_input", err);
}

/* Where a driver keeps its clock and its reasons for throttling, below the card's folder. */
struct frequency_files {
    const char *clock;
    const char *reason_prefix;
};

static const struct frequency_files *frequency_files_of(const struct gpu *gpu)
{
    static const struct frequency_files xe = {
        .clock = "device/tile0/gt0/freq0/act_freq",
        .reason_prefix = "device/tile0/gt0/freq0/throttle/reason_",
    };
    static const struct frequency_files i915 = {
        .clock = "gt/gt0/rps_act_freq_mhz",
        .reason_prefix = "gt/gt0/throttle_reason_",
    };

    if (strcmp(gpu->driver, "xe") == 0)
        return &xe;
    return &i915;
}

static struct reading read_throttle(const struct drm_card *card, const char *prefix)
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

        text_format(name, sizeof(name), "%s%s", prefix, files[i].reason);

        struct reading active = fs_read_number(card->root, card->card, name);
        if (active.known)
            bits.known = true;
        if (active.value != 0)
            bits.value |= files[i].bit;
    }
    return bits;
}

/* Memory, and the list of processes, are as of the last reading of how busy it is. */
static struct reading read_metric(struct gpu_device *device, enum gpu_metric metric)
{
    struct drm_state *state = device->state;
    const struct drm_card *card = &state->card;

    switch (metric) {
    case GPU_METRIC_BUSY:
        drm_clients_update(&state->clients, clock_now_us());
        return state->clients.busy_percent;
    case GPU_METRIC_MEMORY:
        return state->clients.memory_bytes;
    case GPU_METRIC_THROTTLE:
        return read_throttle(card, frequency_files_of(&device->gpu)->reason_prefix);
    case GPU_METRIC_CLOCK:
        return fs_read_number(card->root, card->card, frequency_files_of(&device->gpu)->clock);
    case GPU_METRIC_TEMPERATURE:
        return reading_scale(drm_read_sensor(card, "temp1_input", "temp2_input"), 1, 1000);
    default:
        return (struct reading){0};
    }
}

static bool list_processes(struct gpu_device *device, struct gpu_processes *list)
{
    const struct drm_state *state = device->state;

    drm_clients_list(&state->clients, list);
    return true;
}

const struct gpu_vendor gpu_intel = {
    .name = "Intel",
    .pci_vendor = "0x8086",
    .slurm_plugins = "oneapi",
    .variables = variables,

    .read_files = read_files,
    .keep_visible = keep_visible,

    .state_size = sizeof(struct drm_state),
    .open = open_device,
    .read_power = read_power,
    .read_metric = read_metric,
    .list_processes = list_processes,
    .close = drm_close,

    .dmem_prefix = drm_dmem_prefix,
};
