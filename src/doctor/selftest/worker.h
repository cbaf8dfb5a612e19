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
    const char *doing;
    uint64_t free_bytes, total_bytes; /* with its context made */
};

#define AUTO_CUDA_WORKER __attribute__((cleanup(cuda_worker_stop)))
#define CUDA_WORKER_NONE ((struct cuda_worker){.child.fd = -1})

/* Zero-initialised is as we run ourselves. */
struct confinement {
    char *const *environment;
    const char *cgroup_dir;
};

/* It has a context on the subject by the time that this returns. */
int cuda_worker_start(struct cuda_worker *worker, const struct stage *stage,
                      struct confinement confinement, struct err *err);
void cuda_worker_stop(struct cuda_worker *worker);

/* The load runs from the first until the second, which waits for it.  worker->child.fd is readable
 * once it has ended. */
void cuda_worker_begin_load(struct cuda_worker *worker, int64_t duration_us);
int cuda_worker_end_load(struct cuda_worker *worker, double *kernels_per_second, struct err *err);

enum gpu_answer cuda_worker_take(struct cuda_worker *worker, size_t path, uint64_t bytes,
                                 struct err *err);

/* What its calls have cost so far. */
int cuda_worker_calls(struct cuda_worker *worker, struct call_table *calls, struct err *err);

#endif
