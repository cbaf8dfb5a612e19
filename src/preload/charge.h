/* charge.h - the steps that every wrapper takes: charge first, ask the driver, and keep a record.
 *
 * A record is taken out before the driver frees its memory, since another thread may be given the
 * same address at once.  The charge ends only after the driver has agreed.
 */
#ifndef PRELOAD_CHARGE_H
#define PRELOAD_CHARGE_H

#include "preload/accounts.h"
#include "preload/table.h"

/* These return the opened device of the current context, or of a stream's.  Otherwise they return
 * NO_DEVICE, and the call then goes to the driver uncharged, to fail there or because there is no
 * cap. */
CUdevice charge_current_device(CUcontext *context);
CUdevice charge_stream_device(CUstream stream);

/* Reserve `bytes`, if need be after charge_reclaim().  If they still do not fit, count a refusal of
 * `asked_bytes` and return CUDA_ERROR_OUT_OF_MEMORY. */
CUresult charge_reserve(CUdevice device, uint64_t bytes, uint64_t asked_bytes);

/* Have the driver give back what it keeps for later, as it would if the GPU itself were full. */
void charge_reclaim(CUdevice device);

/* Reserve memory of the current context before the driver is asked for it, and fail as
 * charge_reserve() does.  After a success, call one of the next two. */
CUresult charge_begin(struct charge *charge, uint64_t bytes, enum charge_kind kind);

/* Record the charge under the address or handle that the driver gave, and return CUDA_SUCCESS. */
CUresult charge_keep(struct address_table *table, struct charge *charge, uint64_t key);

/* Undo charge_begin() because the driver failed with `code`, and return that. */
CUresult charge_cancel(const struct charge *charge, CUresult code);

/* Take a record out before the driver frees its memory.  Its key is 0 if we never charged that. */
struct charge charge_take(struct address_table *table, uint64_t key);

/* End the charge if the driver's `code` is a success, or else put its record back.  Return
 * `code`. */
CUresult charge_settle(struct address_table *table, struct charge *charge, CUresult code);

/* Take the charge off the accounts, unless a pool bears it. */
void charge_credit(const struct charge *charge);

/* Make *charged, the charge for memory that the driver holds, equal to `bytes`. */
void charge_follow(CUdevice device, uint64_t *charged, uint64_t bytes);

/* Work as charge_follow() does if `bytes` fit, and otherwise count a refusal of `asked_bytes` and
 * return CUDA_ERROR_OUT_OF_MEMORY.  `prepaid` counts as reserved for it, and is used up either
 * way. */
CUresult charge_follow_within(CUdevice device, uint64_t *charged, uint64_t bytes, uint64_t prepaid,
                              uint64_t asked_bytes);

/* This lock guards pools, graphs and overhead.  A thread may take it again.  It is never held over
 * a call that waits for the GPU. */
void charge_lock(void);
void charge_unlock(void);

/* These record what cuMemFree() frees, and what the two calls that destroy arrays do. */
extern struct address_table charged_addresses, charged_arrays;

/* Return a times b, or UINT64_MAX if that overflows. */
static inline uint64_t saturating_product(uint64_t a, uint64_t b)
{
    uint64_t product;

    if (__builtin_mul_overflow(a, b, &product))
        return UINT64_MAX;
    return product;
}

#endif
