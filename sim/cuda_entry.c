/* The simulated CUDA: finding a function by its plain name, a CUDA version and a kind of stream. */
#include <string.h>

#include "cuda_state.h"

/* Of those with one name, the latest comes first. */
static const struct entry {
    const char *name;
    int since;
    void *function, *per_thread;
} entries[] = {
    {"cuGetProcAddress", 12000, cuGetProcAddress_v2, NULL},
    {"cuGetProcAddress", 11030, cuGetProcAddress, NULL},
    {"cuInit", 2000, cuInit, NULL},
    {"cuDevicePrimaryCtxRetain", 7000, cuDevicePrimaryCtxRetain, NULL},
    {"cuCtxSetCurrent", 4000, cuCtxSetCurrent, NULL},
    {"cuLaunchKernel", 4000, cuLaunchKernel, NULL},
    {"cuMemAlloc", 3020, cuMemAlloc_v2, NULL},
    {"cuMemAlloc", 2000, cuMemAlloc, NULL},
    {"cuMemAllocAsync", 11020, cuMemAllocAsync, cuMemAllocAsync_ptsz},
    {"cuGraphInstantiate", 11000, cuGraphInstantiate_v2, NULL},
    {"cuGraphInstantiateWithFlags", 11040, cuGraphInstantiateWithFlags, NULL},
    {"cuGraphLaunch", 10000, cuGraphLaunch, cuGraphLaunch_ptsz},
};

CUresult cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;

    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        if (strcmp(entry->name, name) == 0 && entry->since <= version) {
            *function = per_thread && entry->per_thread ? entry->per_thread : entry->function;
            return CUDA_SUCCESS;
        }
    }
    *function = NULL;
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    cuGetProcAddress(name, function, version, flags);
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}
