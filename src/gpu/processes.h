/* processes.h - the processes that a driver lists on a GPU.  job/classify.h says whose they are. */
#ifndef GPU_PROCESSES_H
#define GPU_PROCESSES_H

#include <sys/types.h>

#include "base/util.h"

struct gpu_process {
    pid_t pid;
    struct reading memory_bytes;
    struct reading busy_percent; /* its own share of the GPU's time, if that was asked for */
    bool draws;                  /* the driver lists it as a graphics client */
};

/* It has each pid once.  Zero-initialised is empty, and free(items) releases it. */
struct gpu_processes {
    struct gpu_process *items;
    size_t count;
};

/* Add a process.  If its pid is listed already, the greater of the two memories is kept. */
void gpu_processes_put(struct gpu_processes *list, struct gpu_process found);

/* The same, but the two memories are added up. */
void gpu_processes_add_up(struct gpu_processes *list, struct gpu_process found);

/* Return how much of `used_bytes` none of the processes holds.  That is unknown if the memory of
 * any of them is. */
struct reading gpu_processes_unlisted_bytes(const struct gpu_processes *list,
                                            struct reading used_bytes);

#endif
