/* gpu.h - the GPUs of this node, whoever made them.
 *
 * Any function here may call a driver, and so may block for ever: use them only in a child with a
 * deadline.
 */
#ifndef GPU_GPU_H
#define GPU_GPU_H

#include <sys/types.h>

#include "base/err.h"

enum { GPU_MAX = 64, GPU_MAX_PARTS = 16, GPU_UUID_SIZE = 96, GPU_PCI_SIZE = 20 };

/* How a board's power reading behaves. */
struct gpu_sensor {
    int64_t period_us; /* between changes of value */
    int64_t window_us; /* that each value is a mean over */
    bool assumed;      /* nobody has published these for this model */
};

/* A piece of a board that a program sees as a device: a MIG slice, a partition or a tile. */
struct gpu_part {
    char uuid[GPU_UUID_SIZE];
    char alias[GPU_UUID_SIZE + 32]; /* another name for it */
    struct reading instance;        /* MIG's GPU instance, whose slices all have the same memory */
    bool allowed;
    bool selected;
    uint64_t handle; /* the back end's */
};

/* A whole board.  Power is only ever known for that, so it is the unit of counting. */
struct gpu {
    const struct gpu_backend *backend;
    char uuid[GPU_UUID_SIZE]; /* "" if it has none */
    char pci[GPU_PCI_SIZE];   /* as sysfs spells it: 0000:3b:00.0 */
    char model[96];
    char driver[80];
    char device[32]; /* the file that Slurm fences, such as /dev/nvidia3; "" if unknown */
    unsigned index;  /* as nvidia-smi counts, then other vendors'; for people, not for matching */
    bool allowed;    /* the device cgroup lets us open it */
    bool selected;   /* it is one of the command's */
    struct gpu_part parts[GPU_MAX_PARTS];
    size_t part_count;
    bool includes_cpu; /* an APU: one sensor covers both */
    bool lacks_sensor; /* graphics inside a CPU, whose energy is the CPU's; it is not allowed */
    bool parts_hidden; /* it may have more parts than we can see */

    /* The rest is set by gpu_prepare(). */
    struct gpu_sensor sensor;
    struct reading power_limit_uw;
    struct reading highest_limit_uw; /* that it can be given, so that no mean power is higher */
    bool counter_covers_module;      /* a CPU too, so the counter is not read */
    struct reading memory_total_bytes;
    uint64_t memory_reserved_bytes; /* of that, what the driver keeps for itself */
    uint64_t memory_idle_bytes;     /* the most that shows as used while no process is on it */
    bool memory_is_shared;          /* with the CPU, so that what is used may be no process's */
    const struct gpu *twin;         /* another GPU that the same power sensor covers */
    bool twin_reports;              /* the twin is selected too, and the energy is counted there */

    void *state; /* the back end's, in one allocation */
};

struct gpu_options {
    int root;               /* hardware files: "/" or a recorded tree */
    int proc;               /* /proc */
    const char *driver_dir; /* "" for the loader's own search */
};

struct gpu_list {
    struct gpu_options options;
    struct gpu *gpus[GPU_MAX];
    size_t count;
    /* What kept a vendor, or one of its GPUs, from being read.  Absent hardware is no problem. */
    struct err problems[8];
    size_t problem_count;
};

struct gpu_power {
    struct reading power_uw;
    struct reading energy_uj;    /* from an arbitrary start, and back to 0 on a driver reload */
    uint64_t energy_wraps_at_uj; /* where it may go back to 0 by itself; 0 if it never does */
    bool counter_skipped;        /* it was not asked for */
};

enum gpu_throttle {
    GPU_THROTTLED_BY_POWER = 1 << 0,
    GPU_THROTTLED_BY_HEAT = 1 << 1,
    GPU_THROTTLED_BY_HARDWARE = 1 << 2,
};

struct gpu_status {
    struct reading busy_percent;
    struct reading memory_used_bytes;
    struct reading temperature_c;
    struct reading clock_mhz, memory_clock_mhz;
    struct reading throttle; /* of enum gpu_throttle */
};

/* The members of struct gpu_status, in the order that they are read. */
enum gpu_status_part {
    GPU_STATUS_BUSY,
    GPU_STATUS_MEMORY,
    GPU_STATUS_THROTTLE,
    GPU_STATUS_CLOCK,
    GPU_STATUS_TEMPERATURE,
    GPU_STATUS_MEMORY_CLOCK,
    GPU_STATUS_PART_COUNT
};

struct gpu_user {
    pid_t pid;
    struct reading memory_bytes;
    bool draws; /* the driver lists it as a graphics client */
};

struct gpu_users {
    struct gpu_user *users; /* each pid once */
    size_t count;
};

/* Find every vendor's GPUs.  None is selected yet. */
void gpu_list_open(struct gpu_list *list, const struct gpu_options *options);
void gpu_list_close(struct gpu_list *list);

/* Select what a program with this environment could use.  If there are GPUs but it can use none,
 * fail with the reason. */
int gpu_select_visible(struct gpu_list *list, char *const *environment, struct err *err);

/* Select from a comma-separated list of UUIDs, PCI addresses or indexes.  Fails if an entry names
 * no GPU or several. */
int gpu_select_named(struct gpu_list *list, const char *names, struct err *err);

/* Call once, after selecting and before reading. */
void gpu_prepare(struct gpu_list *list, struct gpu *gpu);

/* Read power and the energy counter, as the driver gives them: gpu/energy.h takes out what cannot
 * be true.  It fails, with the reason, only if neither figure is known. */
int gpu_read_power(struct gpu *gpu, struct gpu_power *power, struct err *err);

/* The same without the counter, which is dearer to read. */
int gpu_read_power_alone(struct gpu *gpu, struct gpu_power *power, struct err *err);

/* Read all of `status`; or replace one member of it, and leave the others. */
void gpu_read_status(struct gpu *gpu, struct gpu_status *status);
void gpu_read_status_part(struct gpu *gpu, enum gpu_status_part part, struct gpu_status *status);

/* Replace `users` with the processes on the selected parts.  False if they cannot be listed. */
bool gpu_read_users(struct gpu *gpu, struct gpu_users *users);

/* The two steps of that: those that compute, and then any that only draw or go through MPS. */
bool gpu_read_compute_users(struct gpu *gpu, struct gpu_users *users);
void gpu_add_other_users(struct gpu *gpu, struct gpu_users *users);

/* How much of `used_bytes` none of `users` holds; unknown if that of any of them is. */
struct reading gpu_users_unlisted_bytes(const struct gpu_users *users, struct reading used_bytes);

/* How busy each of `users` kept the board in the last `window_us`, into `percents` beside them.
 * False, and nothing set, if the driver does not say. */
bool gpu_read_users_busy(struct gpu *gpu, const struct gpu_users *users, int64_t window_us,
                         unsigned *percents);

/* Then the preloaded library can cap it, and a hard limit goes through its driver. */
bool gpu_runs_cuda(const struct gpu *gpu);

/* Limit what the processes below a cgroup v2 folder may allocate on it, and read that back.  It
 * needs root. */
int gpu_limit_memory(struct gpu *gpu, const char *cgroup_dir, uint64_t bytes, struct err *err);

/* Whether the driver has the calls, which does not show that they work. */
bool gpu_offers_limits(const struct gpu *gpu);

const char *gpu_vendor(const struct gpu *gpu);

/* Does its power sensor also cover parts or a twin that others may hold? */
bool gpu_is_split(const struct gpu *gpu);

#endif
