/* health.h - the facts that tell whether a GPU is fit for a job.  Nothing here judges them.
 *
 * As in gpu.h, any function may block for ever.  No structure holds a pointer, so that one process
 * can leave its results for others, and what a hung one had learned can still be read.
 */
#ifndef GPU_HEALTH_H
#define GPU_HEALTH_H

#include "gpu/event.h"

enum { GPU_SLICE_UUID_SIZE = 64, GPU_STEP_SIZE = 48, GPU_MAX_TENANTS = 64 };

/* What a call into the driver, or a look at its files, ran into. */
enum gpu_fault {
    GPU_FAULT_NO_DRIVER,
    GPU_FAULT_NO_LIBRARY,
    GPU_FAULT_UNTRUSTED_LIBRARY,
    GPU_FAULT_MISMATCH,
    GPU_FAULT_DEVICE_FILE,
    GPU_FAULT_UVM,
    GPU_FAULT_UVM_REPAIRED,
    GPU_FAULT_DENIED,
    GPU_FAULT_NOT_FOUND,
    GPU_FAULT_LOST,
    GPU_FAULT_RESET_NEEDED,
    GPU_FAULT_POWER_CABLE,
    GPU_FAULT_INTERRUPT,
    GPU_FAULT_INFOROM,
    GPU_FAULT_OTHER,
    GPU_FAULT_FABRIC_MANAGER,
    GPU_FAULT_CUDA,
    GPU_FAULT_CUDA_NO_JIT,
    GPU_FAULT_CUDA_WRONG_RESULT,
    GPU_FAULT_COUNT
};

struct driver_errors {
    char step[GPU_STEP_SIZE];          /* the call that is under way, or was last */
    char faults[GPU_FAULT_COUNT][224]; /* a clause for the first of each kind, or "" */

    /* Checks that were not made: for a reason that is no fault, and for an error. */
    struct gpu_omissions {
        unsigned count;
        char first[160];
    } skipped, unanswered;
};

bool driver_errors_any(const struct driver_errors *errors);

enum gpu_maker { GPU_BY_NVIDIA, GPU_BY_AMD };

struct gpu_board {
    enum gpu_maker maker;
    char pci[GPU_PCI_SIZE];
    char uuid[GPU_SLICE_UUID_SIZE], model[64];
    char device[32];       /* as in struct gpu */
    char other_device[32]; /* that gres.conf may name instead: /dev/dri/card0 */
    char bound_to[32];     /* the kernel's driver for it; "" if none, or unknown */
    bool driven;           /* the right driver has taken it */
    size_t slice_count;    /* of MIG's instances, or AMD's partitions */
    char slices[GPU_MAX_PARTS][GPU_SLICE_UUID_SIZE]; /* "" for a partition */
};

/* NVIDIA's boards in the order of the bus, then AMD's. */
struct gpu_census {
    struct driver_errors errors;
    bool asked_driver;
    bool has_others; /* GPUs of a maker whose health we cannot read */
    size_t count;
    struct gpu_board boards[GPU_MAX];
};

/* Count from the kernel's files, so that one sick GPU does not hide the others.  The driver is
 * asked only where those do not tell enough, show fewer than `expected`, or with `ask_driver`. */
void gpu_census_take(const struct gpu_options *options, uint64_t expected, bool ask_driver,
                     struct gpu_census *census);

enum gpu_slowdown {
    GPU_SLOWED = 1 << 0,
    GPU_SLOWED_BY_HEAT = 1 << 1,
    GPU_SLOWED_BY_BRAKE = 1 << 2
};

enum gpu_fabric {
    GPU_FABRIC_FINE, /* or there is none */
    GPU_FABRIC_STARTING,
    GPU_FABRIC_BROKEN,
    GPU_FABRIC_LIMITED,
};

/* A flag that could not be read is false. */
struct gpu_health {
    struct driver_errors errors;
    bool answers; /* the driver knows the GPU, so the rest was asked for */
    char uuid[GPU_SLICE_UUID_SIZE];

    bool persistence_off, compute_prohibited, compute_exclusive;
    bool mig_on, mig_pending;
    bool slices_unknown;     /* there may be more than the units below */
    struct reading recovery; /* of enum gpu_recovery */

    /* Memory errors since the driver was loaded, and their repair. */
    struct reading corrected, uncorrected, deferred;
    bool confines_errors; /* to the program that meets them, as from Ampere on */
    struct reading remapped_rows, retired_pages;
    bool remap_pending, remap_failed, retire_pending, retire_failed, pages_pending;
    bool sram_worn, repair_pending, unrepairable;

    enum gpu_fabric fabric;
    struct reading links_up, lanes, max_lanes;
    unsigned slowdown; /* of enum gpu_slowdown */

    /* The board is the one unit, or with MIG each slice is. */
    size_t unit_count;
    struct gpu_unit {
        char slice[GPU_SLICE_UUID_SIZE];
        struct reading used_bytes, total_bytes; /* used is beyond the driver's own needs */
        bool users_unknown;
    } units[GPU_MAX_PARTS];
    size_t tenant_count;
    struct gpu_tenant {
        struct gpu_user user;
        size_t unit;
    } tenants[GPU_MAX_TENANTS];
};

/* Look without disturbing: no context is made. */
void gpu_health_read(const struct gpu_options *options, const struct gpu_board *board,
                     struct gpu_health *health);

/* Make a context on one unit, run a kernel and check its results.  Faults go to health->record of
 * errors.  It changes the environment, and works once in a process.  NVIDIA only. */
void gpu_health_exercise(const struct gpu_options *options, size_t unit, struct gpu_health *health);

/* Does the device cgroup let this process use the board?  Calls no driver. */
bool gpu_board_allowed(int root, const struct gpu_board *board);

/* The kernel that gpu_health_exercise() runs. */
extern const char gpu_health_ptx[];

#endif
