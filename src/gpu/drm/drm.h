/* drm.h - GPUs that the kernel describes in /sys/class/drm: AMD's and Intel's. */
#ifndef GPU_DRM_DRM_H
#define GPU_DRM_DRM_H

#include "base/fs.h"
#include "gpu/drm/clients.h"
#include "gpu/vendor.h"

/* The folders of one card, below `root`. */
struct drm_card {
    int root;
    char card[64];   /* sys/class/drm/cardN */
    char device[96]; /* its PCI device */
    char hwmon[160]; /* "" if it has no sensors */
};

/* The state of an open device. */
struct drm_state {
    struct drm_card card;
    struct drm_card sensing; /* the card whose power sensor covers it, which may be a twin's */
    struct drm_clients clients;
};

/* Add each PCI card that is run by one of the comma-separated kernel `drivers`, and have
 * describe() add what only its vendor knows. */
void drm_read_files(struct gpu_inventory *inventory, int root, enum gpu_vendor_id vendor,
                    const char *drivers,
                    void (*describe)(const struct drm_card *card, struct gpu *gpu));

/* Return true if we may use this render node, given by its absolute path. */
bool drm_file_allowed(int root, const char *file);

/* Fill in the state of a device.  Fail if its card is gone, or is now another GPU's. */
int drm_open(struct gpu_device *device, const struct gpu_options *options, struct err *err);
void drm_close(struct gpu_device *device);

/* Read the first of two sensor files that has a number; `second` may be NULL. */
struct reading drm_read_sensor(const struct drm_card *card, const char *first, const char *second);

/* Say why the sensor file `name` gave nothing. */
void drm_explain_sensor(const struct drm_card *card, const char *name, struct err *err);

/* Write what the names of a card's regions in dmem.capacity start with. */
void drm_dmem_prefix(const struct gpu *gpu, char *prefix, size_t size);

#endif
