/* This file charges stream-ordered memory.  A pool keeps what is freed, so the charge follows what
 * the driver says that the pool holds, and not the calls. */
#include "preload/charge.h"
#include "preload/overhead.h"
#include "preload/parts.h"

/* This has the pools that are on a GPU, by handle.  Their charges change under charge_lock(). */
static struct address_table pools = TABLE_INIT;
static bool any_pool;

/* These calls have two versions, which differ in what stream 0 stands for. */
struct stream_calls {
    __typeof__(cuMemAllocAsync) *allocate;
    __typeof__(cuMemAllocFromPoolAsync) *allocate_from;
    __typeof__(cuMemFreeAsync) *free;
    __typeof__(cuStreamIsCapturing) *is_capturing;
};

#define STREAM_CALLS(suffix)                                                                       \
    (&(struct stream_calls){driver.cuMemAllocAsync##suffix,                                        \
                            driver.cuMemAllocFromPoolAsync##suffix, driver.cuMemFreeAsync##suffix, \
                            driver.cuStreamIsCapturing##suffix})

/* Return an attribute of the pool, or `otherwise` if the driver does not give it. */
static uint64_t attribute_of(CUmemoryPool pool, CUmemPool_attribute attribute, uint64_t otherwise)
{
    uint64_t value;

    if (driver.cuMemPoolGetAttribute(pool, attribute, &value) != CUDA_SUCCESS)
        return otherwise;
    return value;
}

static uint64_t reserved_by(const struct charge *pool)
{
    return attribute_of(pool->owner, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, pool->bytes);
}

/* For table_sweep(), bring a pool's charge up to date.  Trim the pool first if it is on
 * *trimmed_device. */
static bool follow(struct charge *pool, void *trimmed_device)
{
    if (trimmed_device && pool->device == *(CUdevice *)trimmed_device)
        driver.cuMemPoolTrimTo(pool->owner, 0);
    charge_follow(pool->device, &pool->bytes, reserved_by(pool));
    return false;
}

/* Call follow() for every pool.  `trimmed_device` may be NULL. */
static void follow_all(CUdevice *trimmed_device)
{
    if (!__atomic_load_n(&any_pool, __ATOMIC_RELAXED) || !accounts_apply())
        return;
    charge_lock();
    table_sweep(&pools, follow, trimmed_device);
    charge_unlock();
}

void pools_follow(void)
{
    follow_all(NULL);
}

void pools_trim(CUdevice device)
{
    follow_all(&device);
}

static void add_pool(CUmemoryPool handle, CUdevice device)
{
    table_put(&pools,
              &(struct charge){.key = (uintptr_t)handle, .owner = handle, .device = device});
    __atomic_store_n(&any_pool, true, __ATOMIC_RELAXED);
}

/* Find a pool's charge, and start one if it is a device's default pool.  Return false for any other
 * that we did not see made, which is on the host or another process's. */
static bool find_pool(CUmemoryPool handle, struct charge *pool)
{
    int count = 0;

    if (table_get(&pools, (uintptr_t)handle, pool))
        return true;
    driver.cuDeviceGetCount(&count);
    for (CUdevice device = 0; device < count; device++) {
        CUmemoryPool own;

        if (driver.cuDeviceGetDefaultMemPool(&own, device) == CUDA_SUCCESS && own == handle &&
            accounts_open(device))
            add_pool(handle, device);
    }
    return table_get(&pools, (uintptr_t)handle, pool);
}

/* Return the least that the pool must grow by to give `size` bytes. */
static uint64_t shortfall(const struct charge *pool, size_t size)
{
    uint64_t used = attribute_of(pool->owner, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, pool->bytes);

    return rise(rise(used, pool->bytes), size);
}

/* Reserve the pool's shortfall, and put that in *prepaid.  Fail as charge_reserve() does. */
static CUresult prepay(struct charge *pool, size_t size, uint64_t *prepaid)
{
    overhead_keep_fresh(pool->device);
    *prepaid = shortfall(pool, size);
    if (accounts_reserve(pool->device, *prepaid))
        return CUDA_SUCCESS;

    /* That trims this pool too, so it may then need more. */
    charge_reclaim(pool->device);
    table_get(&pools, pool->key, pool);
    *prepaid = shortfall(pool, size);
    if (accounts_reserve(pool->device, *prepaid))
        return CUDA_SUCCESS;
    return accounts_refuse(pool->device, size);
}

/* Allocate from a pool, and fail if it outgrows the cap.  The pool grows in steps of its own
 * choosing.  If one goes too far, the allocation is undone. */
static CUresult allocate_within(const struct stream_calls *calls, struct charge *pool,
                                CUdeviceptr *address, size_t size, CUstream stream)
{
    uint64_t prepaid;
    CUresult code = prepay(pool, size, &prepaid);

    if (code != CUDA_SUCCESS)
        return code;
    code = calls->allocate_from(address, size, pool->owner, stream);
    if (code != CUDA_SUCCESS) {
        accounts_release(pool->device, prepaid);
        return code;
    }
    code = charge_follow_within(pool->device, &pool->bytes, reserved_by(pool), prepaid, size);
    if (code != CUDA_SUCCESS) {
        calls->free(*address, stream);
        follow(pool, &pool->device);
    } else {
        struct charge piece = {
            .key = *address,
            .bytes = size,
            .owner = pool->owner,
            .device = pool->device,
            .kind = CHARGE_POOLED,
        };

        if (table_put(&charged_addresses, &piece))
            charge_credit(&piece);
    }
    table_put(&pools, pool);
    return code;
}

/* Return false if the stream is being captured.  An allocation then only adds a node to a graph,
 * which is charged when that is launched. */
static bool is_charged_now(const struct stream_calls *calls, CUstream stream)
{
    CUstreamCaptureStatus status;

    return calls->is_capturing(stream, &status) != CUDA_SUCCESS ||
           status == CU_STREAM_CAPTURE_STATUS_NONE;
}

/* Set *chosen to the pool that an allocation comes from.  Return false if the driver does not
 * say. */
static bool choose_pool(const CUmemoryPool *handle, CUstream stream, CUmemoryPool *chosen)
{
    if (!handle)
        return driver.cuDeviceGetMemPool(chosen, charge_stream_device(stream)) == CUDA_SUCCESS;
    *chosen = *handle;
    return true;
}

/* Allocate from a pool, or with no `handle` from the current pool of the stream's device. */
static CUresult allocate(const struct stream_calls *calls, CUdeviceptr *address, size_t size,
                         const CUmemoryPool *handle, CUstream stream)
{
    bool counts = size > 0 && accounts_apply() && is_charged_now(calls, stream);
    CUmemoryPool chosen = NULL;
    struct charge pool;

    if (counts && choose_pool(handle, stream, &chosen)) {
        charge_lock();
        if (find_pool(chosen, &pool)) {
            CUresult code = allocate_within(calls, &pool, address, size, stream);

            charge_unlock();
            return code;
        }
        charge_unlock();
    }
    if (handle)
        return calls->allocate_from(address, size, *handle, stream);
    return calls->allocate(address, size, stream);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    driver_bind(NULL);
    return allocate(STREAM_CALLS(), address, size, NULL, stream);
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t size, CUstream stream)
{
    driver_bind(NULL);
    return allocate(STREAM_CALLS(_ptsz), address, size, NULL, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream)
{
    driver_bind(NULL);
    return allocate(STREAM_CALLS(), address, size, &pool, stream);
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                      CUstream stream)
{
    driver_bind(NULL);
    return allocate(STREAM_CALLS(_ptsz), address, size, &pool, stream);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    bool capped = accounts_apply();
    CUresult code = driver.cuMemPoolCreate(pool, properties);

    if (!capped || code != CUDA_SUCCESS)
        return code;
    if (properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
        accounts_open(properties->location.id))
        add_pool(*pool, properties->location.id);
    return code;
}

/* For table_sweep(), give an allocation of a destroyed pool a charge of its own.  What is not yet
 * freed outlives its pool, and takes its share of the charge along. */
static bool orphan(struct charge *piece, void *arg)
{
    struct charge *pool = arg;

    if (piece->kind == CHARGE_POOLED && piece->owner == pool->owner) {
        piece->bytes = MIN(piece->bytes, pool->bytes);
        piece->owner = NULL;
        piece->kind = CHARGE_PLAIN;
        pool->bytes -= piece->bytes;
    }
    return false;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    struct charge found;

    if (!accounts_apply())
        return driver.cuMemPoolDestroy(pool);
    charge_lock();

    bool known = table_take(&pools, (uintptr_t)pool, &found);
    CUresult code = driver.cuMemPoolDestroy(pool);
    if (known && code == CUDA_SUCCESS)
        table_sweep(&charged_addresses, orphan, &found);
    if (known)
        charge_settle(&pools, &found, code);
    charge_unlock();
    return code;
}

/* A pool shrinks when it is trimmed, and whenever the host has waited for the GPU.  The job's
 * other processes should have that memory at once. */
CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    driver_bind(NULL);

    CUresult code = driver.cuMemPoolTrimTo(pool, keep);
    pools_follow();
    return code;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    driver_bind(NULL);

    CUresult code = driver.cuStreamSynchronize(stream);
    pools_follow();
    return code;
}

CUresult cuStreamSynchronize_ptsz(CUstream stream)
{
    driver_bind(NULL);

    CUresult code = driver.cuStreamSynchronize_ptsz(stream);
    pools_follow();
    return code;
}

CUresult cuEventSynchronize(CUevent event)
{
    driver_bind(NULL);

    CUresult code = driver.cuEventSynchronize(event);
    pools_follow();
    return code;
}

CUresult cuCtxSynchronize(void)
{
    driver_bind(NULL);

    CUresult code = driver.cuCtxSynchronize();
    pools_follow();
    return code;
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    driver_bind(NULL);

    CUresult code = driver.cuCtxSynchronize_v2(context);
    pools_follow();
    return code;
}
