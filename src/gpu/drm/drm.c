#include "gpu/drm/drm.h"

#include <string.h>

#include "base/text.h"

#define DRM_CLASS "sys/class/drm"
#define DRM_FILES "/dev/dri/"

/* What a card's uevent file says. */
struct card_identity {
    char driver[32];
    char pci[GPU_PCI_SIZE];
    char ids[16]; /* "1002:74A1" */
};

/* Return false if the card is no PCI device. */
static bool read_identity(const struct drm_card *card, struct card_identity *identity)
{
    char uevent[1024], slot[32];

    if (fs_read(card->root, card->device, "uevent", uevent, sizeof(uevent), NULL) != 0)
        return false;
    text_copy_field(identity->driver, sizeof(identity->driver), uevent, "DRIVER=");
    text_copy_field(identity->ids, sizeof(identity->ids), uevent, "PCI_ID=");
    text_copy_field(slot, sizeof(slot), uevent, "PCI_SLOT_NAME=");
    return identity->driver[0] && gpu_parse_pci(slot, identity->pci);
}

/* Find the first entry in a folder of the card's device that starts with `prefix`.  Return false if
 * there is none. */
static bool find_entry(const struct drm_card *card, const char *dir, const char *prefix,
                       char name[16])
{
    AUTO_NAMES struct fs_names entries = {0};
    char path[FS_PATH_SIZE];

    text_format(path, sizeof(path), "%s/%s", card->device, dir);
    fs_list(card->root, path, prefix, &entries, NULL);
    if (entries.count == 0)
        return false;
    text_copy(name, 16, entries.names[0]);
    return true;
}

/* Set all but the card's `hwmon`, from a name such as "card0". */
static void name_card(struct drm_card *card, int root, const char *name)
{
    *card = (struct drm_card){.root = root};
    text_format(card->card, sizeof(card->card), DRM_CLASS "/%s", name);
    text_format(card->device, sizeof(card->device), "%s/device", card->card);
}

static void find_sensors(struct drm_card *card)
{
    char name[16];

    if (find_entry(card, "hwmon", "hwmon", name))
        text_format(card->hwmon, sizeof(card->hwmon), "%s/hwmon/%s", card->device, name);
}

bool drm_file_allowed(int root, const char *file)
{
    if (fs_exists(root, file + 1, NULL))
        return gpu_file_allowed(root, file);

    /* A container is given only its own device files, but sees the whole of /sys.  A recorded
     * tree may have no /dev at all. */
    return !fs_exists(root, "dev/null", NULL);
}

static void describe_card(const struct drm_card *card, const struct card_identity *identity,
                          struct gpu *gpu)
{
    const char *colon = strchr(identity->ids, ':');
    char name[16];

    text_copy(gpu->driver, sizeof(gpu->driver), identity->driver);
    if (colon)
        gpu->pci_device_id = (unsigned)strtoul(colon + 1, NULL, 16);
    fs_read(card->root, card->device, "product_name", gpu->model, sizeof(gpu->model), NULL);
    if (!gpu->model[0])
        text_format(gpu->model, sizeof(gpu->model), "%s GPU %s", gpu_vendor_name(gpu),
                    identity->ids);

    /* Compute goes through the render node, so that is the file that Slurm fences. */
    gpu->state = GPU_WORKING;
    if (!find_entry(card, "drm", "renderD", name))
        return;
    text_format(gpu->device, sizeof(gpu->device), DRM_FILES "%s", name);
    if (!drm_file_allowed(card->root, gpu->device))
        gpu->state = GPU_DENIED;
}

void drm_read_files(struct gpu_inventory *inventory, int root, enum gpu_vendor_id vendor,
                    const char *drivers,
                    void (*describe)(const struct drm_card *card, struct gpu *gpu))
{
    AUTO_NAMES struct fs_names entries = {0};

    driver_note_call(&inventory->errors, "/" DRM_CLASS);
    fs_list(root, DRM_CLASS, "card", &entries, NULL);
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = entries.names[i];
        bool is_connector = !text_number(name + strlen("card")).known;
        struct card_identity identity;
        struct drm_card card;

        name_card(&card, root, name);
        if (is_connector || !read_identity(&card, &identity) ||
            !text_list_has(drivers, identity.driver))
            continue;

        struct gpu *gpu = inventory_add(inventory, vendor, identity.pci);
        if (!gpu)
            return;
        text_format(gpu->other_device, sizeof(gpu->other_device), DRM_FILES "%s", name);
        find_sensors(&card);
        describe_card(&card, &identity, gpu);
        describe(&card, gpu);
    }
}

static void open_card(struct drm_card *card, int root, const char *file)
{
    name_card(card, root, text_or(text_after(file, DRM_FILES), ""));
    find_sensors(card);
}

int drm_open(struct gpu_device *device, const struct gpu_options *options, struct err *err)
{
    struct drm_state *state = device->state;
    struct card_identity identity;

    open_card(&state->card, options->root, device->gpu.other_device);
    if (!read_identity(&state->card, &identity) || strcmp(identity.pci, device->gpu.pci) != 0)
        return err_set(err, 0, "the %s driver no longer has it", device->gpu.driver);

    /* sysfs is not fenced, so a twin's sensor can always be read. */
    open_card(&state->sensing, options->root, device->sensor_device);
    state->clients = (struct drm_clients){.proc = options->proc, .pci = device->gpu.pci};
    return 0;
}

void drm_close(struct gpu_device *device)
{
    struct drm_state *state = device->state;

    drm_clients_free(&state->clients);
}

struct reading drm_read_sensor(const struct drm_card *card, const char *first, const char *second)
{
    if (!card->hwmon[0])
        return (struct reading){0};

    struct reading value = fs_read_number(card->root, card->hwmon, first);
    if (value.known || !second)
        return value;
    return fs_read_number(card->root, card->hwmon, second);
}

void drm_explain_sensor(const struct drm_card *card, const char *name, struct err *err)
{
    char text[32];

    if (!card->hwmon[0])
        err_format(err, 0, "its driver offers no hwmon sensors");
    else if (fs_read(card->root, card->hwmon, name, text, sizeof(text), err) == 0)
        err_format(err, 0, "/%s/%s holds no usable number", card->hwmon, name);
}

void drm_dmem_prefix(const struct gpu *gpu, char *prefix, size_t size)
{
    text_format(prefix, size, "drm/%s/vram", gpu->pci);
}
