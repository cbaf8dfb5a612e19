/* calls.h - timing the calls into a driver, as the rest of gpuward makes them. */
#ifndef GPU_CALLS_H
#define GPU_CALLS_H

#include "base/util.h"

enum { GPU_CALL_NAME_SIZE = 48, GPU_MAX_CALLS = 80, GPU_CALL_SAMPLES = 64 };

/* It holds no pointers, so it can be shared or sent.  Zero-initialised is empty. */
struct gpu_calls {
    char under_way[GPU_CALL_NAME_SIZE]; /* "" between calls */
    size_t count;
    struct gpu_call {
        char name[GPU_CALL_NAME_SIZE];
        size_t count, failures;
        double first_s[GPU_CALL_SAMPLES];
        double worst_s;
    } of[GPU_MAX_CALLS];
};

/* From now on, this process's calls are added to `calls`. */
void gpu_calls_watch(struct gpu_calls *calls);

struct gpu_call_listener {
    void (*begins)(const char *name);
    void (*ends)(unsigned code, double seconds);
};

/* From now on, `listener` is told of each of this process's calls. */
void gpu_calls_listen(const struct gpu_call_listener *listener);

/* Around each call, whose code is 0 if it worked.  They do nothing unless someone watches or
 * listens. */
void gpu_call_begins(const char *name);
void gpu_call_ends(unsigned code);

/* For one that was timed in another way. */
void gpu_calls_add(struct gpu_calls *calls, const char *name, double seconds, bool failed);

double gpu_call_median_s(const struct gpu_call *call);

/* The monotonic clock, finely enough for a call that takes under a microsecond. */
double gpu_calls_now_s(void);

#endif
