/* gpu_mem.h - the cap of `gpuward run --gpu-mem`. */
#ifndef RUN_LOCAL_GPU_MEM_H
#define RUN_LOCAL_GPU_MEM_H

#include "base/err.h"
#include "ledger/terms.h"

struct gpu_mem {
    struct cap_terms terms;
    int ledger_fd;
    char warning[256]; /* "" unless an outer cap is lower */
};

/* Make a ledger, and put our environment under the cap, so that the command inherits it. */
int gpu_mem_open(struct gpu_mem *cap, uint64_t bytes, struct err *err);

/* Remove the ledger.  A cap that was never opened needs only a `ledger_fd` of -1. */
void gpu_mem_close(struct gpu_mem *cap);

#endif
