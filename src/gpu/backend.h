/* backend.h - what a vendor's code provides, and the helpers that the vendors share. */
#ifndef GPU_BACKEND_H
#define GPU_BACKEND_H

#include "gpu/gpu.h"

/* Devices in the order that a runtime numbers them. */
struct gpu_order {
    struct gpu_device {
        struct gpu *gpu;
        struct gpu_part *part; /* NULL for the whole board */
    } devices[GPU_MAX * 2];
    size_t count;
};

struct gpu_backend {
    const char *vendor;
    const char *const *variables; /* those that hide its GPUs from a program; ends with NULL */
    void (*find)(struct gpu_list *list);
    /* Narrow `order`, which starts as the vendor's allowed boards in PCI order, to the devices
     * that a program with this environment sees. */
    void (*visible)(struct gpu_list *list, char *const *environment, struct gpu_order *order);
    void (*prepare)(struct gpu_list *list, struct gpu *gpu);
    /* It leaves out the counter if power->counter_skipped is set. */
    void (*read_power)(struct gpu *gpu, struct gpu_power *power, struct err *err);
    struct reading (*read_status)(struct gpu *gpu, enum gpu_status_part part);
    bool (*read_users)(struct gpu *gpu, struct gpu_users *users);
    void (*add_other_users)(struct gpu *gpu, struct gpu_users *users); /* may be NULL */
    void (*close)(struct gpu *gpu);                                    /* may be NULL */
};

extern const struct gpu_backend gpu_nvidia, gpu_amd, gpu_intel;
extern const struct gpu_backend *const gpu_backends[];
extern const size_t gpu_backend_count;

/* Append a GPU with a zeroed state of this size, and the next index.  NULL if there
 * is no room, which is recorded as a problem. */
struct gpu *gpu_add(struct gpu_list *list, const struct gpu_backend *backend, size_t state_size);
void gpu_problem(struct gpu_list *list, const char *fmt, ...) PRINTF(2, 3);

/* Does the device cgroup let us use this device file?  One that does not exist bars nothing: a
 * driver may make it on first use. */
bool gpu_device_allowed(int root, const char *path);

void gpu_format_pci(char pci[GPU_PCI_SIZE], unsigned domain, unsigned bus, unsigned device,
                    unsigned function);

/* Respell [DOMAIN:]BUS:DEVICE[.FUNCTION], in either case and with any padding. */
bool gpu_parse_pci(const char *text, char pci[GPU_PCI_SIZE]);

/* If the pid is listed already, it keeps the greater memory, or with `add` the sum. */
void gpu_users_put(struct gpu_users *users, struct gpu_user found, bool add);

/* Replace each board that has parts with its allowed parts. */
void gpu_order_split(struct gpu_order *order);

/* Keep the devices that a *_VISIBLE_DEVICES value names, in its order.  An entry is an index or the
 * start of a UUID; as in the runtimes, the first that names nothing ends the list.  NULL keeps
 * all. */
void gpu_order_filter(struct gpu_order *order, const char *value);

#endif
