/* inventory.h - the GPUs of this node.  Every command finds them here, so all agree on which is
 * which.
 *
 * An inventory holds no pointers, so it can be stored or sent.  Taking one may call a driver, and
 * so may block for ever: do that only in a child with a deadline.
 */
#ifndef GPU_INVENTORY_H
#define GPU_INVENTORY_H

#include "gpu/errors.h"
#include "gpu/gpu.h"

enum inventory_depth {
    /* Ask each vendor's driver.  It may leave out the GPUs that this process may not use. */
    INVENTORY_FROM_DRIVER,
    /* Read the kernel's files, which is quick and shows every GPU.  Ask the driver only if they
     * show too few, or a GPU has MIG slices.  Unless it is asked, the indexes may not be its own.
     */
    INVENTORY_FROM_FILES,
    INVENTORY_FROM_BOTH,
};

struct inventory_request {
    enum inventory_depth depth;
    uint64_t expected; /* GPUs.  With fewer, the PCI bus is searched for those without a driver */
    bool skips_hung;   /* a GPU that answers much later than the others is listed as GPU_HUNG */
};

/* NVIDIA's GPUs come first, as nvidia-smi numbers them, and then each other vendor's in the order
 * of the bus.  The unlisted ones come last, so that they move no other GPU's index. */
struct gpu_inventory {
    struct driver_errors errors;
    bool asked_driver;

    /* What kept a vendor, or one of its GPUs, from being read, with advice for a user.  Absent
     * hardware is no problem. */
    size_t problem_count;
    struct err problems[8];

    size_t count;
    struct gpu gpus[GPU_MAX]; /* last, so that a copy can leave out those that are unused */
};

/* A GPU of an inventory, or one part of it. */
struct gpu_ref {
    size_t gpu;
    uint32_t parts; /* the bit of its part; 0 for the whole board */
};

/* Replace `inventory` with the GPUs that are here now.  It cannot fail: what goes wrong is in the
 * inventory's errors and problems, and in the states of its GPUs. */
void gpu_inventory_take(struct gpu_inventory *inventory, const struct gpu_options *options,
                        const struct inventory_request *request);

/* Return how many of its GPUs their drivers list.  They are the first. */
size_t gpu_inventory_listed(const struct gpu_inventory *inventory);

/* Return true if some GPU was passed over, because it did not answer. */
bool gpu_inventory_has_hung(const struct gpu_inventory *inventory);

/* Return the GPU at this PCI address, or NULL. */
const struct gpu *gpu_inventory_find(const struct gpu_inventory *inventory, const char *pci);

/* Return the GPU that a device file in gres.conf stands for, or NULL.  The file may be the board's,
 * a partition's, a MIG instance's, or a link to one of those. */
const struct gpu *gpu_inventory_find_file(const struct gpu_inventory *inventory, int root,
                                          const char *file);

/* Return true for a CPU's own graphics on a node that has a real GPU too.  It only drives the
 * screen there, so it is neither measured nor counted. */
bool gpu_is_incidental(const struct gpu_inventory *inventory, const struct gpu *gpu);

/* Write the device file that Slurm's GPU `number` most likely has, if nothing says which.  Return
 * false if this node's vendor does not number its files in that way. */
bool gpu_assume_file(const struct gpu_inventory *inventory, size_t number,
                     char file[GPU_FILE_SIZE]);

#endif
