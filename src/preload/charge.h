/* charge.h - the steps that every wrapper takes: charge first, ask the driver, and keep a record.
 *
 * A record is taken out before the driver frees its memory, since another thread may be given the
 * same address at once.  The charge ends only after the driver has agreed.
 */
#ifndef PRELOAD_CHARGE_H
#define PRELOAD_CHARGE_H

#include "preload/accounts.h"
#include "preload/table.h"

/* The opened device of the current context, or of a stream's; else NO_DEVICE, and then the call
 * goes to the driver uncharged, to fail there or because there is no cap. */
CUdevice charge_current_device(CUcontext *context);
CUdevice charge_stream_device(CUstream stream);

/* Reserve, if need be after charge_reclaim(); or else count a refusal of `asked_bytes`. */
CUresult charge_reserve(CUdevice device, uint64_t bytes, uint64_t asked_bytes);

/* Have the driver give back what it keeps for later, as it would if the GPU itself were full. */
void charge_reclaim(CUdevice device);

/* Around the driver's call for memory of the current context.  charge_end() returns `code`. */
CUresult charge_begin(struct charge *charge, uint64_t bytes, enum charge_kind kind);
CUresult charge_end(struct address_table *table, struct charge *charge, CUresult code,
                    uint64_t key);

/* Around the driver's call that frees it.  The key is 0 for memory that we never charged. */
struct charge charge_take(struct address_table *table, uint64_t key);
CUresult charge_settle(struct address_table *table, struct charge *charge, CUresult code);

void charge_credit(const struct charge *charge);

/* Make *charged, the charge for memory that the driver holds, equal to `bytes`. */
void charge_follow(CUdevice device, uint64_t *charged, uint64_t bytes);

/* The same if it fits, counting `prepaid` as reserved for it.  That is used up either way. */
CUresult charge_follow_within(CUdevice device, uint64_t *charged, uint64_t bytes, uint64_t prepaid,
                              uint64_t asked_bytes);

/* For pools, graphs and overhead.  A thread may take it again.  It is never held over a call that
 * waits for the GPU. */
void charge_lock(void);
void charge_unlock(void);

/* What cuMemFree() frees, and what the two calls for arrays do. */
extern struct address_table charged_addresses, charged_arrays;

static inline uint64_t saturating_product(uint64_t a, uint64_t b)
{
    uint64_t product;

    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

#endif
