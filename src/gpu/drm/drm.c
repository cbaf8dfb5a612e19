#include "gpu/drm/drm.h"

#include <string.h>

#include "base/text.h"

static bool uevent_value(const char *uevent, const char *key, char *value, size_t size)
{
    const char *field = text_field(uevent, key);

    return field && text_copy_until(value, size, field, '\n');
}

static bool is_listed(const char *const *names, const char *name)
{
    for (; *names; names++)
        if (strcmp(*names, name) == 0)
            return true;
    return false;
}

/* The name of the first entry of device/dir that starts with `prefix`, or "". */
static const char *first_entry(const struct drm_card *card, const char *dir, const char *prefix,
                               char name[32])
{
    AUTO_NAMES struct fs_names entries = {0};
    char path[FS_PATH_SIZE];

    fs_list(card->root, text_format(path, sizeof(path), "%s/%s", card->device, dir), prefix,
            &entries, NULL);
    return text_copy(name, 32, entries.count > 0 ? entries.names[0] : "");
}

bool drm_node_allowed(int root, const char *path)
{
    /* A container is given only its own device files, but sees the whole of /sys.  A recorded
     * tree may have no /dev at all. */
    return fs_exists(root, path, NULL) ? gpu_device_allowed(root, path)
                                       : !fs_exists(root, "dev/null", NULL);
}

static void describe(struct gpu *gpu, const char *uevent)
{
    struct drm_card *card = gpu->state;
    char id[16] = "", name[32];

    uevent_value(uevent, "PCI_ID=", id, sizeof(id));
    if (strchr(id, ':'))
        card->pci_device_id = (unsigned)strtoul(strchr(id, ':') + 1, NULL, 16);
    fs_read(card->root, card->device, "product_name", gpu->model, sizeof(gpu->model), NULL);
    if (!gpu->model[0])
        text_format(gpu->model, sizeof(gpu->model), "%s GPU %s", gpu_vendor(gpu), id);
    if (*first_entry(card, "hwmon", "hwmon", name))
        text_format(card->hwmon, sizeof(card->hwmon), "%s/hwmon/%s", card->device, name);

    /* Compute goes through the render node, so that is the file that Slurm fences. */
    if (*first_entry(card, "drm", "renderD", name))
        text_format(gpu->device, sizeof(gpu->device), "/dev/dri/%s", name);
    gpu->allowed = !*name || drm_node_allowed(card->root, gpu->device + 1);
}

void drm_find(struct gpu_list *list, const struct gpu_backend *backend, const char *const *drivers,
              size_t state_size)
{
    AUTO_NAMES struct fs_names entries = {0};

    fs_list(list->options.root, "sys/class/drm", "card", &entries, NULL);
    for (size_t i = 0; i < entries.count; i++) {
        struct drm_card card = {.root = list->options.root};
        char uevent[1024], driver[32], slot[32], pci[GPU_PCI_SIZE];

        text_format(card.card, sizeof(card.card), "sys/class/drm/%s", entries.names[i]);
        text_format(card.device, sizeof(card.device), "%s/device", card.card);
        if (!text_number(entries.names[i] + strlen("card")).known || /* a connector */
            fs_read(card.root, card.device, "uevent", uevent, sizeof(uevent), NULL) != 0 ||
            !uevent_value(uevent, "DRIVER=", driver, sizeof(driver)) ||
            !is_listed(drivers, driver) ||
            !uevent_value(uevent, "PCI_SLOT_NAME=", slot, sizeof(slot)) ||
            !gpu_parse_pci(slot, pci))
            continue;

        struct gpu *gpu = gpu_add(list, backend, state_size);
        if (!gpu)
            return;
        text_copy(gpu->pci, sizeof(gpu->pci), pci);
        text_copy(gpu->driver, sizeof(gpu->driver), driver);
        card.clients = (struct drm_clients){.proc = list->options.proc, .pci = gpu->pci};
        *(struct drm_card *)gpu->state = card;
        describe(gpu, uevent);
    }
}

struct reading drm_read_sensor(const struct drm_card *card, const char *first, const char *second)
{
    if (!card->hwmon[0])
        return (struct reading){0};

    struct reading value = fs_read_number(card->root, card->hwmon, first);
    return value.known || !second ? value : fs_read_number(card->root, card->hwmon, second);
}

void drm_explain_sensor(const struct drm_card *card, const char *name, struct err *err)
{
    char text[32];

    if (!card->hwmon[0])
        err_format(err, 0, "its driver offers no hwmon sensors");
    else if (fs_read(card->root, card->hwmon, name, text, sizeof(text), err) == 0)
        err_format(err, 0, "/%s/%s holds no usable number", card->hwmon, name);
}

void drm_close(struct gpu *gpu)
{
    drm_clients_free(&((struct drm_card *)gpu->state)->clients);
}
