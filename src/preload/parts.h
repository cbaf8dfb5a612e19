/* parts.h - the few functions that graphs.c, pools.c and say.c give the rest of the library. */
#ifndef PRELOAD_PARTS_H
#define PRELOAD_PARTS_H

#include "preload/driver.h"

/* Have the driver give back the unused memory that it keeps for graphs on this device. */
void graphs_trim(CUdevice device);

/* Bring every pool's charge up to date. */
void pools_follow(void);

/* Have the pools on this device give back their unused memory, and then call pools_follow(). */
void pools_trim(CUdevice device);

/* Print "gpuward: " and one line on stderr.  What does not fit in 1 KiB is cut. */
void say(const char *fmt, ...) PRINTF(1, 2);

struct said_bytes {
    char text[32];
};

/* Format a size with three significant digits and a binary unit. */
struct said_bytes say_bytes(uint64_t bytes);

#endif
