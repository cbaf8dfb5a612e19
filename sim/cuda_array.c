/* The simulated CUDA: arrays, of bytes, halves or floats.  A handle is the memory's address. */
#include <string.h>

#include "cuda_state.h"

static CUresult create(void *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned int levels)
{
    size_t texels = 0, channel = shape->Format == CU_AD_FORMAT_FLOAT  ? 4
                                 : shape->Format == CU_AD_FORMAT_HALF ? 2
                                                                      : 1;
    CUdeviceptr address = 0;

    for (unsigned int level = 0; level < levels; level++)
        texels += MAX(shape->Width >> level, 1) * MAX(shape->Height >> level, 1) *
                  MAX(shape->Depth >> (shape->Flags & CUDA_ARRAY3D_LAYERED ? 0 : level), 1);

    CUresult code = shape->Flags & CUDA_ARRAY3D_SPARSE
                        ? cuMemAllocManaged(&address, 1, 1)
                        : cuda_memory_new(texels * channel * shape->NumChannels, &address);
    memcpy(handle, &address, sizeof(address));
    return code;
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    ENTER_CONTEXT();
    return create(array,
                  &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0, shape->Format,
                                             shape->NumChannels, 0},
                  1);
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    ENTER_CONTEXT();
    return create(array, shape, 1);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned int levels)
{
    ENTER_CONTEXT();
    return create(array, shape, levels);
}

CUresult cuArrayDestroy(CUarray array)
{
    return cuMemFree_v2((uintptr_t)array);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array)
{
    return cuMemFree_v2((uintptr_t)array);
}
