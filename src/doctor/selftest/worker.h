/* worker.h - the self-test's CUDA program.
 *
 * It is gpuward started afresh, since a library can be preloaded only at a program's start.  It
 * dies with the stage that started it.
 */
#ifndef DOCTOR_SELFTEST_WORKER_H
#define DOCTOR_SELFTEST_WORKER_H

#include "base/child.h"
#include "doctor/selftest/stage.h"
#include "gpu/trial.h"

struct cuda_worker {
    struct child child;
    int64_t deadline_us;
    const char *doing;                /* for the message, if it gives no answer */
    uint64_t free_bytes, total_bytes; /* with its context made */
};

#define AUTO_CUDA_WORKER __attribute__((cleanup(cuda_worker_stop)))
#define CUDA_WORKER_NONE ((struct cuda_worker){.child.fd = -1})

/* What caps the worker.  Zero-initialised leaves it our own environment and cgroup. */
struct confinement {
    char *const *environment;
    const char *cgroup_dir;
};

/* Start the worker, and wait until it has a context on the GPU under test.  This call and the later
 * ones fail if it crashes, or has not answered by the stage's deadline. */
int cuda_worker_start(struct cuda_worker *worker, const struct stage *stage,
                      struct confinement confinement, struct err *err);

/* Kill the worker and wait for it, since the next one may need its memory, or in exclusive mode its
 * GPU. */
void cuda_worker_stop(struct cuda_worker *worker);

/* Have the worker run kernels for `duration_us`.  worker->child.fd is readable once it is done. */
void cuda_worker_begin_load(struct cuda_worker *worker, int64_t duration_us);

/* Wait for the load to end, and put its speed in *kernels_per_second.  Fail if a kernel did. */
int cuda_worker_end_load(struct cuda_worker *worker, double *kernels_per_second, struct err *err);

/* Have the worker allocate `bytes` by gpu_path_at(path), and return the driver's answer.  With any
 * but GPU_GRANTED, `err` says why. */
enum gpu_answer cuda_worker_take(struct cuda_worker *worker, size_t path, uint64_t bytes,
                                 struct err *err);

/* Put in `calls` what the worker's calls to the driver have cost so far. */
int cuda_worker_calls(struct cuda_worker *worker, struct call_table *calls, struct err *err);

#endif
