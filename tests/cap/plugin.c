/* A library that links with CUDA, and that looks for its own successor.  It is built twice. */
#include <dlfcn.h>

#include "gpu/nvidia/cuda_api.h"

#ifndef NUMBER
#define NUMBER 0
#endif

CUresult allocate(CUdeviceptr *address, size_t size);
int cudnnCreate(void);
int number_of_next(void);

CUresult allocate(CUdeviceptr *address, size_t size)
{
    return cuMemAlloc_v2(address, size);
}

int cudnnCreate(void)
{
    return NUMBER;
}

int number_of_next(void)
{
    int (*next)(void) = dlsym(RTLD_NEXT, "cudnnCreate");

    return next ? next() : -1;
}
