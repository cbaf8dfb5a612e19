/* accounts.h - this process's part in each cap that it is under, by CUDA's device ordinals. */
#ifndef PRELOAD_ACCOUNTS_H
#define PRELOAD_ACCOUNTS_H

#include "ledger/ledger.h"
#include "preload/driver.h"

enum { MAX_DEVICES = 64, NO_DEVICE = -1 };

/* Every wrapper starts with this, which also binds the driver.  False if there is no cap, or in the
 * forked child of a process that uses CUDA, where the driver refuses every call. */
bool accounts_apply(void);

/* False if the driver knows no such device.  All that follows needs one that has been opened. */
bool accounts_open(CUdevice device);

/* Without "GPU-". */
const char *accounts_uuid(CUdevice device);

/* In every cap or in none. */
bool accounts_reserve(CUdevice device, uint64_t bytes);
void accounts_impose(CUdevice device, uint64_t bytes);
void accounts_release(CUdevice device, uint64_t bytes);
void accounts_note_grant(CUdevice device);

/* Count it against the cap with the least room, and explain the first on stderr.  Returns
 * CUDA_ERROR_OUT_OF_MEMORY. */
CUresult accounts_refuse(CUdevice device, uint64_t bytes);

uint64_t accounts_own(CUdevice device);

/* The lowest of the caps, and the least that any has left. */
uint64_t accounts_limit(CUdevice device);
uint64_t accounts_room(CUdevice device);

#endif
