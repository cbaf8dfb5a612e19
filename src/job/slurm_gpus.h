/* slurm_gpus.h - a node's GPUs, with the numbers that slurmd hands them out by.
 *
 * Such a number is a place in slurmd's own list: it is neither the device file's minor number nor
 * the GPU's index in the inventory.
 */
#ifndef JOB_SLURM_GPUS_H
#define JOB_SLURM_GPUS_H

#include "gpu/inventory.h"
#include "slurm/conf/node_gres.h"

/* What slurmd hands out as one GPU. */
struct slurm_gpu {
    bool is_present;                /* the inventory has it */
    struct gpu_ref ref;             /* its board, or the MIG slice that slurmd detected */
    char file[NODE_GRES_FILE_SIZE]; /* as gres.conf has it; "" if it was detected */
};

/* In the order of their numbers.  Several can be partitions of one board. */
struct slurm_gpus {
    size_t count;
    struct slurm_gpu of[NODE_GRES_MAX];
};

/* All that is known of which GPU is which.  It holds no pointers, so it can be stored. */
struct node_gpus {
    struct node_gres gres;
    struct slurm_gpus slurm;
    struct gpu_inventory inventory; /* last; its errors name no call until `gres` has been read */
};

/* Read Slurm's files for the node of this name, take the inventory, and number the GPUs.  Without
 * those files, or with a NULL name, the usual numbering is assumed.  `node` starts zeroed or as an
 * earlier result.  It may block for ever. */
void node_gpus_read(struct node_gpus *node, const struct gpu_options *options,
                    struct inventory_request request, const char *slurm_conf, const char *name);

/* Number an inventory's GPUs as slurmd does.  `root` has the device files.  It calls no driver. */
void slurm_gpus_number(struct slurm_gpus *slurm, const struct node_gres *gres,
                       const struct gpu_inventory *inventory, int root);

/* Return true if slurmd hands out this GPU of the inventory, or any part of it. */
bool slurm_gpus_has(const struct slurm_gpus *slurm, const struct gpu *gpu);

#endif
