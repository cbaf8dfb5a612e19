/* calls.h - observing the calls into a driver, as the rest of gpuward makes them. */
#ifndef GPU_CALLS_H
#define GPU_CALLS_H

#include "base/util.h"

struct gpu_call_observer {
    void (*begins)(const char *name, void *arg);
    void (*ends)(unsigned code, double seconds, void *arg);
    void *arg;
};

/* From now on, tell `observer` of each call that this process makes, in place of any earlier
 * observer.  The structure is copied.  With NULL, nobody is told. */
void gpu_calls_observe(const struct gpu_call_observer *observer);

/* Whoever calls a driver calls these before and after.  `code` is 0 if the call worked.  Without an
 * observer they do nothing. */
void gpu_call_begins(const char *name);
void gpu_call_ends(unsigned code);

/* Return the monotonic clock, finely enough for a call that takes under a microsecond. */
double gpu_calls_now_s(void);

#endif
