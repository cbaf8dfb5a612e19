/* slurm_gpus.h - the GPUs that slurmd hands out, as it numbers them.
 *
 * That number is a place in slurmd's own list: it is neither the device file's minor number nor
 * NVML's index.  No driver is called here.
 */
#ifndef JOB_SLURM_GPUS_H
#define JOB_SLURM_GPUS_H

#include "gpu/health.h"
#include "slurm/conf/node_gres.h"

/* What slurmd goes by. */
struct node_facts {
    const struct node_gres *gres;
    const struct gpu_census *census;
    int root; /* of the device files */
};

struct choice {
    const struct gpu_board *board;
    uint32_t slices; /* a bit for each of board->slices; 0 for the whole board */
};

struct offered {
    struct choice choice;           /* without a board if it is not there */
    char file[NODE_GRES_FILE_SIZE]; /* "" if it was detected */
};

/* In the order of their numbers.  Returns how many. */
size_t offered_list(const struct node_facts *node, struct offered offered[NODE_GRES_MAX]);

#endif
