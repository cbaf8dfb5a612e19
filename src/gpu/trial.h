/* trial.h - putting one GPU to work for the self-test: a load, and each way to take its memory.
 *
 * NVIDIA only, and one GPU to a process.  As in gpu.h, any function may block for ever.
 */
#ifndef GPU_TRIAL_H
#define GPU_TRIAL_H

#include "gpu/gpu.h"

struct gpu_trial;

/* Make a context on the board or slice with this UUID, which lasts until the process ends.  It
 * changes the environment.  Return NULL on failure. */
struct gpu_trial *gpu_trial_open(const struct gpu_options *options, const char *uuid,
                                 struct err *err);

/* Read the GPU's free and total memory, as CUDA shows them to this process.  Fail if CUDA does. */
int gpu_trial_memory(struct gpu_trial *trial, uint64_t *free_bytes, uint64_t *total_bytes,
                     struct err *err);

/* Run kernels of about a millisecond, one after another, for this long, and say how many ran in a
 * second.  The first call takes longer, to find their size.  Fail if CUDA does. */
int gpu_trial_work(struct gpu_trial *trial, int64_t duration_us, double *per_second,
                   struct err *err);

/* A path is one way in which a CUDA program takes GPU memory. */
struct gpu_path {
    const char *id; /* stable */
    const char *call;
    bool may_stay_on_host; /* the driver then counts none of it */
};

/* Return the path with this index, or NULL past the last. */
const struct gpu_path *gpu_path_at(size_t index);

enum gpu_answer { GPU_GRANTED, GPU_OUT_OF_MEMORY, GPU_NOT_OFFERED, GPU_BROKE };

/* Take a multiple of 16 MiB by that path, and keep it.  With any answer but a grant, `err` says
 * why. */
enum gpu_answer gpu_trial_take(struct gpu_trial *trial, size_t path, uint64_t bytes,
                               struct err *err);

/* The kernel that gpu_trial_work() runs. */
extern const char gpu_trial_ptx[];

#endif
