/* answers.h - writing down what NVIDIA's libraries answer, so that the simulator can replay it.
 *
 * Each call is one line, in the format that docs/doctor.md gives.  Its first half is written before
 * the call is made, so after a hang or a crash the last line names the call.  As in gpu.h, any
 * function may block for ever.
 */
#ifndef GPU_ANSWERS_H
#define GPU_ANSWERS_H

#include "gpu/gpu.h"

/* This is above any pid that Linux gives, so that a stand-in is no process of the machine that
 * replays. */
enum { FIRST_STAND_IN_PID = 1 << 22 };

/* How far answers_write_nvml() has come, in memory that outlives it.  Zero-initialised is the
 * start. */
struct answers_progress {
    bool has_started;   /* the library has, so it is worth going on after a hang */
    unsigned next_part; /* 0 is the node, and each GPU is one more */
    unsigned gpu_count;
};

/* Ask NVML all that gpuward ever asks it, from progress->next_part on.  Write nothing if there is
 * no such library. */
void answers_write_nvml(const struct gpu_options *options, struct answers_progress *progress,
                        int fd);

/* Ask CUDA to start and to number the GPUs, which makes no context.  It changes the environment. */
void answers_write_cuda(const struct gpu_options *options, int fd);

/* Run the health check's kernel on the board or slice with this UUID, as the answers of GPU
 * `index`.  It changes the environment, and works once in a process. */
void answers_write_kernel(const struct gpu_options *options, const char *uuid, unsigned index,
                          int fd);

#endif
