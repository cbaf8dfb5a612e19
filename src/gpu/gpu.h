/* gpu.h - one GPU of this node, whoever made it.
 *
 * A struct gpu says which board it is, and holds no pointers, so it can be stored or sent to
 * another process.  inventory.h finds the GPUs, and device.h reads their sensors.  Nothing here
 * calls a driver.
 */
#ifndef GPU_GPU_H
#define GPU_GPU_H

#include "base/err.h"

enum {
    GPU_MAX = 64,
    GPU_MAX_PARTS = 16,
    GPU_UUID_SIZE = 96,
    GPU_PART_UUID_SIZE = 64,
    GPU_PCI_SIZE = 20,
    GPU_FILE_SIZE = 32,
};

enum gpu_state {
    GPU_WORKING,   /* as far as is known: only a health check looks closely */
    GPU_DENIED,    /* this process may not use it, as when Slurm has given it to another job */
    GPU_LOST,      /* its driver has taken it, but cannot reach it */
    GPU_HUNG,      /* its driver has not yet answered a question about it */
    GPU_NO_DRIVER, /* it is on the PCI bus, but its driver has not taken it */
};

/* A piece of a board that a program sees as a device: a MIG slice, a partition or a tile. */
struct gpu_part {
    char uuid[GPU_PART_UUID_SIZE];   /* only a MIG slice has one */
    char device[GPU_FILE_SIZE];      /* the file that Slurm fences; "" if it has none of its own */
    struct reading instance;         /* MIG's GPU instance, whose slices share their memory */
    struct reading compute_instance; /* MIG's, within that GPU instance */
    uint32_t node, id;               /* by which AMD's KFD orders it, and names it */
    bool allowed;                    /* this process may use it */
};

/* A whole board.  Power is only ever known for that, so it is the unit of counting.  Text that is
 * unknown is "". */
struct gpu {
    unsigned vendor; /* its row in the table of vendors, which only gpu/ reads */
    enum gpu_state state;
    unsigned index; /* its place in the inventory, by which people name it */
    bool unlisted;  /* its driver was asked for its GPUs, and left this one out */

    char pci[GPU_PCI_SIZE]; /* as sysfs spells it: 0000:3b:00.0 */
    char uuid[GPU_UUID_SIZE];
    char model[96];
    char driver[80];                  /* the version of its driver, or else the name */
    char bound_to[32];                /* the kernel module that has it, if the bus was searched */
    char device[GPU_FILE_SIZE];       /* the file that Slurm fences, such as /dev/nvidia3 */
    char other_device[GPU_FILE_SIZE]; /* that gres.conf may name instead: /dev/dri/card0 */
    struct reading driver_index;      /* by which its vendor's library opens it */
    unsigned pci_device_id;           /* of its model; 0 if that was not read */

    bool integrated;             /* it is the graphics inside a desktop's or a laptop's CPU */
    bool includes_cpu;           /* one power sensor covers both it and a CPU */
    bool lacks_sensor;           /* its energy is counted as the CPU's */
    bool only_draws;             /* it can drive a screen, but cannot compute */
    char twin_pci[GPU_PCI_SIZE]; /* another GPU that the same power sensor covers */

    bool parts_hidden; /* it may have more parts than this process can see */
    size_t part_count;
    struct gpu_part parts[GPU_MAX_PARTS];
};

/* Where the hardware and its drivers are to be found. */
struct gpu_options {
    int root;               /* hardware files: "/" or a recorded tree */
    int proc;               /* /proc */
    const char *driver_dir; /* "" for the loader's own search */
};

/* Open the folders that the SysRoot and DriverDir settings stand for.  They stay open, so this is
 * for a child that ends when it has read the GPUs. */
struct gpu_options gpu_options_open(const char *sys_root, const char *driver_dir);

/* Return the name of its maker, such as "NVIDIA". */
const char *gpu_vendor_name(const struct gpu *gpu);

/* Return a word for the state, as JSON spells it. */
const char *gpu_state_name(enum gpu_state state);

/* Return true if this process may use it, and it has a power sensor of its own. */
bool gpu_is_measurable(const struct gpu *gpu);

/* Return true if the GPU runs CUDA, so that the preloaded library can cap its memory. */
bool gpu_runs_cuda(const struct gpu *gpu);

/* Return true if it is divided into MIG slices, each of which has its own UUID and memory. */
bool gpu_has_slices(const struct gpu *gpu);

/* Return a bit for each of its parts that this process may use. */
uint32_t gpu_allowed_parts(const struct gpu *gpu);

/* Return true if the device cgroup and the file's mode let this process open the GPU now.  Unlike
 * `state`, this also holds for an inventory that another process took. */
bool gpu_may_open(int root, const struct gpu *gpu);

/* Return true if Slurm's AutoDetect plugin of this name, such as "nvml", finds this GPU.  A name
 * that no vendor claims is taken to find every GPU. */
bool gpu_is_detected_by(const struct gpu *gpu, const char *plugin);

/* Return a model's name without a leading vendor's name, for a narrow column. */
const char *gpu_short_model(const char *model);

/* Write a shell command that shows a GPU's power, or else its clocks and temperatures.  `vendor` is
 * a name from gpu_vendor_name(), which may come from a recording. */
void gpu_format_inspection(const char *vendor, const char *pci, bool of_power, char *command,
                           size_t size);

/* Unset every variable by which a vendor's runtime hides GPUs from a program. */
void gpu_unset_visibility_variables(void);

/* Respell [DOMAIN:]BUS:DEVICE[.FUNCTION], in either case and with any padding, as sysfs does.
 * Return false if `text` is no PCI address. */
bool gpu_parse_pci(const char *text, char pci[GPU_PCI_SIZE]);

/* Compare two addresses in the order of the bus, as strcmp() does. */
int gpu_compare_pci(const char *left, const char *right);

#endif
