/* The simulated CUDA: stream-ordered memory.  A pool grows in large steps, and keeps what is freed
 * until the host waits or trims it.  Its addresses cannot be read. */
#include "cuda_state.h"

#define POOL_STEP (32 * MIB)
#define FIRST_ADDRESS (1ULL << 61)

enum { MAX_POOLS = SIM_MAX_GPUS + 16, MAX_PIECES = 256, ON_HOST = -1 };

/* The default ones come first, each at its device's ordinal. */
static struct CUmemPoolHandle_st {
    bool exists;
    CUdevice device;
    uint64_t reserved, used, threshold;
} pools[MAX_POOLS];

static struct piece {
    CUmemoryPool pool;
    size_t size;
} pieces[MAX_PIECES];

static void trim(CUmemoryPool pool, uint64_t keep)
{
    uint64_t kept = roundup(MAX(pool->used, MIN(keep, pool->reserved)), POOL_STEP);

    if (pool->device != ON_HOST && kept < pool->reserved)
        cuda_give_back(pool->device, pool->reserved - kept);
    pool->reserved = kept;
}

void cuda_pools_synchronized(void)
{
    for (CUmemoryPool pool = pools; pool < pools + MAX_POOLS; pool++)
        trim(pool, pool->threshold);
}

bool cuda_pools_free(CUdeviceptr address)
{
    struct piece *piece =
        address - FIRST_ADDRESS < MAX_PIECES ? &pieces[address - FIRST_ADDRESS] : NULL;

    if (!piece || !piece->pool)
        return false;
    piece->pool->used -= piece->size;
    if (!piece->pool->exists)
        trim(piece->pool, 0);
    piece->pool = NULL;
    return true;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    if (!cuda_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *pool = &pools[device];
    pools[device].exists = true;
    pools[device].device = device;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    return cuDeviceGetDefaultMemPool(pool, device);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    const CUmemLocation *location = &properties->location;

    for (CUmemoryPool spare = &pools[SIM_MAX_GPUS]; spare < pools + MAX_POOLS; spare++) {
        if (!spare->exists && spare->used == 0) {
            *(*pool = spare) = (struct CUmemPoolHandle_st){
                .exists = true,
                .device = location->type == CU_MEM_LOCATION_TYPE_DEVICE ? location->id : ON_HOST};
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    if (pool < &pools[SIM_MAX_GPUS] || !pool->exists)
        return CUDA_ERROR_INVALID_VALUE;
    pool->exists = false;
    trim(pool, 0);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    trim(pool, keep);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    if (!pool->exists)
        return CUDA_ERROR_INVALID_VALUE;
    *(uint64_t *)value = attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ? pool->reserved
                         : attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT   ? pool->used
                                                                           : pool->threshold;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return CUDA_ERROR_INVALID_VALUE;
    pool->threshold = *(uint64_t *)value;
    return CUDA_SUCCESS;
}

static CUresult allocate(const char *call, CUdeviceptr *address, size_t size, CUmemoryPool pool,
                         CUstream stream)
{
    struct piece *piece = pieces;
    CUresult code = pool || cuDeviceGetMemPool(&pool, cuda_stream_device(stream)) == CUDA_SUCCESS
                        ? (CUresult)sim_enter(call, NULL)
                        : CUDA_ERROR_INVALID_CONTEXT;

    if (code != CUDA_SUCCESS)
        return code;
    if (cuda_stream_capture(stream))
        return cuda_graph_allocate(cuda_stream_capture(stream), pool->device, size, address);
    while (piece < pieces + MAX_PIECES && piece->pool)
        piece++;

    uint64_t growth = rise(pool->reserved, roundup(pool->used + size, POOL_STEP));
    if (piece == pieces + MAX_PIECES || size > FIRST_ADDRESS ||
        (pool->device != ON_HOST && growth > 0 && cuda_take(pool->device, growth) != CUDA_SUCCESS))
        return CUDA_ERROR_OUT_OF_MEMORY;
    pool->reserved += growth;
    pool->used += size;
    *piece = (struct piece){pool, size};
    *address = FIRST_ADDRESS + (CUdeviceptr)(piece - pieces);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    return allocate(__func__, address, size, NULL, stream);
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t size, CUstream stream)
{
    return allocate(__func__, address, size, NULL, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream)
{
    return allocate(__func__, address, size, pool, stream);
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                      CUstream stream)
{
    return allocate(__func__, address, size, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    CUgraph capture = cuda_stream_capture(stream);

    return capture ? cuda_graph_free(capture, address) : cuMemFree_v2(address);
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream)
{
    return cuMemFreeAsync(address, stream);
}
