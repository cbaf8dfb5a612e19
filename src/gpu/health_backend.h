/* health_backend.h - what each vendor's code provides for health.h, and what they share. */
#ifndef GPU_HEALTH_BACKEND_H
#define GPU_HEALTH_BACKEND_H

#include "gpu/health.h"
#include "gpu/nvidia/nvidia.h"

#define PCI_DEVICES "sys/bus/pci/devices"
#define NVIDIA_PROC_GPUS "proc/driver/nvidia/gpus"

void driver_note_call(struct driver_errors *errors, const char *step);
void driver_note_fault(struct driver_errors *errors, enum gpu_fault fault, const char *fmt, ...)
    PRINTF(3, 4);

/* Count a check that could not be made, and keep the first one's reason. */
void driver_note_skipped(struct driver_errors *errors, const char *fmt, ...) PRINTF(2, 3);
void driver_note_unanswered(struct driver_errors *errors, const char *fmt, ...) PRINTF(2, 3);

/* The board at this address, added if it is new.  NULL if there is no room. */
struct gpu_board *census_board(struct gpu_census *census, enum gpu_maker maker, const char *pci);

void health_add_tenants(struct gpu_health *health, size_t unit, const struct gpu_users *users);

/* Note a fault unless `path` is a character device that we may open, with these numbers.  A
 * negative one matches any. */
void gpu_check_device_file(int root, const char *path, int64_t major, int64_t minor,
                           enum gpu_fault fault, struct driver_errors *errors);

void amd_count(const struct gpu_options *options, struct gpu_census *census);
void amd_read_health(const struct gpu_options *options, const struct gpu_board *board,
                     struct gpu_health *health);

/* From /proc.  Returns whether some GPU has MIG instances, whose names only the driver knows. */
bool nvidia_count(int root, struct gpu_census *census);
bool nvidia_is_excluded(int root, const char *pci); /* by the site, with NVreg_ExcludedGpus */
void nvidia_count_by_driver(const struct gpu_options *options, struct gpu_census *census);
void nvidia_read_health(const struct gpu_options *options, const struct gpu_board *board,
                        struct gpu_health *health);

/* Each of these three notes why it failed.  The first two give a library, or NULL. */
void *nvidia_load_noting(const struct gpu_options *options, const char *name,
                         struct driver_errors *errors);
void *nvidia_start_noting(const struct gpu_options *options, struct driver_errors *errors);
void nvidia_check_devices(const struct gpu_options *options, const struct gpu_board *board,
                          struct driver_errors *errors);

/* The versions of the kernel's module and of a loaded library, as far as they can be told. */
void nvidia_note_mismatch(int root, void *library, const char *name, struct driver_errors *errors);

/* Note the fault of the GPU that the last call's code stands for.  False if it stands for none. */
bool nvml_note_fault(struct driver_errors *errors, nvmlReturn_t code);

/* The same, and for any other error note that a check was not made.  True on success. */
bool nvml_note(struct driver_errors *errors, nvmlReturn_t code);

/* Call NVML, and note their errors. */
#define NVML_ASK(errors, library, function, ...)                                                   \
    (driver_note_call(errors, #function),                                                          \
     nvml_note(errors, NVML_CALL(library, function, __VA_ARGS__)))

#endif
