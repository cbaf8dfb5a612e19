/* The simulated CUDA: device memory.  Its addresses are not the host's, so a caller that reads
 * through one crashes, as it would on a real GPU. */
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "base/buf.h"
#include "cuda_state.h"

#define DEVICE_ADDRESS_BIT (1ULL << 62)

static struct allocation {
    CUcontext context; /* NULL once freed */
    char *bytes;
    size_t size;
} * allocations;
static size_t allocation_count;

static CUdeviceptr address_of(const struct allocation *allocation)
{
    return (uintptr_t)allocation->bytes | DEVICE_ADDRESS_BIT;
}

static void release(struct allocation *allocation)
{
    munmap(allocation->bytes, allocation->size);
    *allocation = (struct allocation){0};
}

void *cuda_memory_at(CUdeviceptr address, size_t size)
{
    for (size_t i = 0; i < allocation_count; i++) {
        CUdeviceptr offset = address - address_of(&allocations[i]);

        if (offset < allocations[i].size && size <= allocations[i].size - offset)
            return allocations[i].bytes + offset;
    }
    return NULL;
}

void cuda_memory_release(CUcontext context)
{
    for (size_t i = 0; i < allocation_count; i++)
        if (allocations[i].context == context)
            release(&allocations[i]);
}

static uint64_t free_bytes(CUcontext context)
{
    const struct sim_gpu *gpu = context->device->gpu;
    uint64_t used = (uint64_t)gpu->unowned_mib * MIB;

    for (size_t i = 0; i < allocation_count; i++)
        if (allocations[i].context == context)
            used += allocations[i].size;
    return rise(used, (uint64_t)(gpu->model->memory_mib / fmax(gpu->slices, 1)) * MIB);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    ENTER_CONTEXT();
    if (size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (size > free_bytes(cuda_current()))
        return CUDA_ERROR_OUT_OF_MEMORY;

    /* Pages that nobody touches cost nothing. */
    struct allocation *allocation =
        array_push(&allocations, &allocation_count, sizeof(*allocation));
    char *bytes = allocation ? mmap(NULL, size, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                             : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *allocation = (struct allocation){cuda_current(), bytes, size};
    *address = address_of(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER_CONTEXT();
    for (size_t i = 0; i < allocation_count; i++) {
        if (allocations[i].context && address_of(&allocations[i]) == address) {
            release(&allocations[i]);
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
    const void *bytes = cuda_memory_at(from, size);

    ENTER_CONTEXT();
    if (!bytes)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(to, bytes, size);
    return CUDA_SUCCESS;
}
