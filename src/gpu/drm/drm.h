/* drm.h - GPUs that the kernel describes in /sys/class/drm: AMD's and Intel's. */
#ifndef GPU_DRM_DRM_H
#define GPU_DRM_DRM_H

#include "base/fs.h"
#include "gpu/backend.h"
#include "gpu/drm/clients.h"

/* The first member of such a back end's state. */
struct drm_card {
    int root;
    char card[64];   /* sys/class/drm/cardN */
    char device[96]; /* its PCI device */
    char hwmon[160]; /* "" if it has no sensors */
    unsigned pci_device_id;
    struct drm_clients clients;
};

/* Add each PCI card that one of `drivers` runs; that list ends with NULL. */
void drm_find(struct gpu_list *list, const struct gpu_backend *backend, const char *const *drivers,
              size_t state_size);

/* May we use this render node? */
bool drm_node_allowed(int root, const char *path);

/* The first of two sensor files that can be read; `second` may be NULL. */
struct reading drm_read_sensor(const struct drm_card *card, const char *first, const char *second);

/* Say why the sensor file `name` gave nothing. */
void drm_explain_sensor(const struct drm_card *card, const char *name, struct err *err);

void drm_close(struct gpu *gpu);

#endif
