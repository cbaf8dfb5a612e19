/* device.h - a GPU that is open for reading its sensors and its processes.
 *
 * Any function here but gpu_device_init() may call a driver, and so may block for ever: use them
 * only in a child with a deadline.  sampler.h reads several devices over and over.
 */
#ifndef GPU_DEVICE_H
#define GPU_DEVICE_H

#include "gpu/metrics.h"
#include "gpu/processes.h"
#include "gpu/select.h"

/* How a board's power reading behaves. */
struct gpu_sensor {
    int64_t period_us; /* between changes of value */
    int64_t window_us; /* that each value is a mean over */
    bool assumed;      /* nobody has published these for this model */
};

struct gpu_device {
    /* These are set by gpu_device_init(). */
    struct gpu gpu;
    uint32_t parts;                    /* a bit for each part whose memory and processes are read */
    bool twin_selected;                /* the other GPU that its power sensor covers is read too */
    bool twin_reports;                 /* and the energy of both is counted there */
    char sensor_device[GPU_FILE_SIZE]; /* the `other_device` of the one that has that sensor */

    /* These are set by gpu_device_open(). */
    struct gpu_sensor sensor;
    struct reading power_limit_uw;
    struct reading highest_limit_uw; /* that it can be given, so that no mean power is higher */
    bool counter_covers_module;      /* a CPU too, so the counter is not read */
    struct reading memory_total_bytes;
    uint64_t memory_reserved_bytes; /* of that, what the driver keeps for itself */
    uint64_t memory_idle_bytes;     /* the most that shows as used while no process is on it */
    bool memory_is_shared;          /* with the CPU, so that what is used may be no process's */
    void *state;                    /* the vendor's own; NULL unless the device is open */
};

struct gpu_power {
    struct reading power_uw;
    struct reading energy_uj;    /* from an arbitrary start, and back to 0 on a driver reload */
    uint64_t energy_wraps_at_uj; /* where it may go back to 0 by itself; 0 if it never does */
    bool counter_skipped;        /* it was not asked for */
};

/* Make a closed device for one GPU of an inventory, with the parts of it that are selected. */
void gpu_device_init(struct gpu_device *device, const struct gpu_inventory *inventory,
                     const struct gpu_selection *selection, size_t index);

/* Open it, and learn its limits and sizes.  This process must be the one that took the inventory.
 * Fail, with the reason, if the driver cannot reach it.  The functions below need an open device.
 */
int gpu_device_open(struct gpu_device *device, const struct gpu_options *options, struct err *err);
void gpu_device_close(struct gpu_device *device);

/* Return true if its power sensor also covers parts or a twin that others may hold. */
bool gpu_device_is_split(const struct gpu_device *device);

/* Return its memory less what the driver reserves. */
struct reading gpu_device_usable_bytes(const struct gpu_device *device);

/* Read power and the energy counter, as the driver gives them: energy.h takes out what cannot be
 * true.  Fail, with the reason, only if neither figure is known. */
int gpu_read_power(struct gpu_device *device, struct gpu_power *power, struct err *err);

/* The same without the counter, which is dearer to read. */
int gpu_read_power_alone(struct gpu_device *device, struct gpu_power *power, struct err *err);

/* Read every metric.  Those that the driver does not give are unknown. */
void gpu_read_status(struct gpu_device *device, struct gpu_status *status);

/* Replace one metric of `status`, and leave the others. */
void gpu_read_metric(struct gpu_device *device, enum gpu_metric metric, struct gpu_status *status);

/* Replace `list` with the processes on the device's parts.  Return false if the driver gives none.
 */
bool gpu_read_processes(struct gpu_device *device, struct gpu_processes *list);

/* The two steps of that: those that compute, and then any that only draw or go through MPS. */
bool gpu_read_compute_processes(struct gpu_device *device, struct gpu_processes *list);
void gpu_add_other_processes(struct gpu_device *device, struct gpu_processes *list);

/* Set each listed process's `busy_percent` for the last `window_us`, if the driver says. */
void gpu_read_process_use(struct gpu_device *device, struct gpu_processes *list, int64_t window_us);

/* Return true if its driver lists only the processes of the caller's pid namespace. */
bool gpu_hides_foreign_processes(const struct gpu *gpu);

#endif
