/* This file charges arrays for their texels.  The driver's padding shows up later, as overhead. */
#include "preload/charge.h"

static bool is_between(CUarray_format format, CUarray_format first, CUarray_format last)
{
    return format >= first && format <= last;
}

static uint64_t texel_bits(CUarray_format format, uint64_t channels)
{
    if (is_between(format, CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB) ||
        is_between(format, CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM))
        return 4;
    if (is_between(format, CU_AD_FORMAT_BC2_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB))
        return 8;
    if (format == CU_AD_FORMAT_NV12)
        return 12;
    if (format == CU_AD_FORMAT_UNORM_INT_101010_2)
        return 32;
    if (format == CU_AD_FORMAT_UNSIGNED_INT8 || format == CU_AD_FORMAT_SIGNED_INT8 ||
        is_between(format, CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X4) ||
        is_between(format, CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X4))
        return 8 * channels;
    if (format == CU_AD_FORMAT_UNSIGNED_INT32 || format == CU_AD_FORMAT_SIGNED_INT32 ||
        format == CU_AD_FORMAT_FLOAT)
        return 32 * channels;
    return 16 * channels; /* the 16-bit formats, and at most this for the rest of video's */
}

/* Return the size of an array with so many mipmap levels, or 0 if `shape` is NULL. */
static uint64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned int levels)
{
    /* These two kinds have no memory of their own. */
    if (!shape || shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;

    bool layered = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint64_t width = shape->Width;
    uint64_t height = shape->Height;
    uint64_t depth = shape->Depth;
    uint64_t texels = 0;
    for (unsigned int level = 0; level < MAX(levels, 1); level++) {
        uint64_t plane = saturating_product(MAX(width, 1), MAX(height, 1));
        uint64_t more = saturating_product(plane, MAX(depth, 1));

        texels += MIN(more, UINT64_MAX - texels);
        width /= 2;
        height /= 2;
        if (!layered)
            depth /= 2;
        if (width == 0 && height == 0 && (layered || depth == 0))
            break;
    }
    return saturating_product(texels, texel_bits(shape->Format, shape->NumChannels)) / 8;
}

static uint64_t plane_bytes(size_t width, size_t height, CUarray_format format,
                            unsigned int channels)
{
    const CUDA_ARRAY3D_DESCRIPTOR shape = {
        .Width = width, .Height = height, .Format = format, .NumChannels = channels};

    return array_bytes(&shape, 1);
}

/* Keep the charge under the new array, or end it if the driver failed.  Return the driver's `code`.
 */
static CUresult end_array(struct charge *charge, CUresult code, const CUarray *array)
{
    if (code != CUDA_SUCCESS)
        return charge_cancel(charge, code);
    return charge_keep(&charged_arrays, charge, (uintptr_t)*array);
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    struct charge charge;
    uint64_t bytes = 0;

    if (shape)
        bytes = plane_bytes(shape->Width, shape->Height, shape->Format, shape->NumChannels);

    CUresult code = charge_begin(&charge, bytes, CHARGE_PLAIN);
    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuArrayCreate_v2(array, shape);
    return end_array(&charge, code, array);
}

CUresult cuArrayCreate(CUarray *array, const CUDA_ARRAY_DESCRIPTOR_v1 *shape)
{
    struct charge charge;
    uint64_t bytes = 0;

    if (shape)
        bytes = plane_bytes(shape->Width, shape->Height, shape->Format, shape->NumChannels);

    CUresult code = charge_begin(&charge, bytes, CHARGE_PLAIN);
    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuArrayCreate(array, shape);
    return end_array(&charge, code, array);
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    struct charge charge;
    CUresult code = charge_begin(&charge, array_bytes(shape, 1), CHARGE_PLAIN);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuArray3DCreate_v2(array, shape);
    return end_array(&charge, code, array);
}

CUresult cuArray3DCreate(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR_v1 *shape)
{
    CUDA_ARRAY3D_DESCRIPTOR wide = {0};
    struct charge charge;

    if (shape)
        wide = (CUDA_ARRAY3D_DESCRIPTOR){
            .Width = shape->Width,
            .Height = shape->Height,
            .Depth = shape->Depth,
            .Format = shape->Format,
            .NumChannels = shape->NumChannels,
            .Flags = shape->Flags,
        };

    CUresult code = charge_begin(&charge, array_bytes(&wide, 1), CHARGE_PLAIN);
    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuArray3DCreate(array, shape);
    return end_array(&charge, code, array);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned int levels)
{
    struct charge charge;
    CUresult code = charge_begin(&charge, array_bytes(shape, levels), CHARGE_PLAIN);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuMipmappedArrayCreate(array, shape, levels);
    if (code != CUDA_SUCCESS)
        return charge_cancel(&charge, code);
    return charge_keep(&charged_arrays, &charge, (uintptr_t)*array);
}

CUresult cuArrayDestroy(CUarray array)
{
    struct charge charge = charge_take(&charged_arrays, (uintptr_t)array);
    CUresult code = driver.cuArrayDestroy(array);

    return charge_settle(&charged_arrays, &charge, code);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array)
{
    struct charge charge = charge_take(&charged_arrays, (uintptr_t)array);
    CUresult code = driver.cuMipmappedArrayDestroy(array);

    return charge_settle(&charged_arrays, &charge, code);
}
