/* pools.h - stream-ordered memory.  A pool keeps what is freed, so the charge follows what the
 * driver says that the pool holds, and not the calls. */
#ifndef PRELOAD_POOLS_H
#define PRELOAD_POOLS_H

#include "preload/driver.h"

/* Bring every pool's charge up to date. */
void pools_follow(void);

void pools_trim(CUdevice device);

#endif
