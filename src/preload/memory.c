/* This file charges plain, pitched and managed memory, and limits what the program is told of the
 * GPU's size. */
#include <string.h>

#include "preload/charge.h"
#include "preload/overhead.h"
#include "preload/parts.h"

#define MANAGED_VARIABLE "GPUWARD_CAP_MANAGED"
#define USUAL_PITCH_BYTES UINT64_C(512)

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    struct charge charge;
    CUresult code = charge_begin(&charge, size, CHARGE_PLAIN);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuMemAlloc_v2(address, size);
    if (code != CUDA_SUCCESS)
        return charge_cancel(&charge, code);
    return charge_keep(&charged_addresses, &charge, *address);
}

CUresult cuMemAlloc(CUdeviceptr_v1 *address, unsigned int size)
{
    struct charge charge;
    CUresult code = charge_begin(&charge, size, CHARGE_PLAIN);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuMemAlloc(address, size);
    if (code != CUDA_SUCCESS)
        return charge_cancel(&charge, code);
    return charge_keep(&charged_addresses, &charge, *address);
}

/* Call charge_begin() with a guess at the size.  The driver chooses the pitch, and pitch_fits()
 * then puts the charge right. */
static CUresult begin_pitched(struct charge *charge, uint64_t width, uint64_t height)
{
    uint64_t pitch = MAX(width, roundup(width, USUAL_PITCH_BYTES));

    return charge_begin(charge, saturating_product(pitch, height), CHARGE_PLAIN);
}

/* Change the charge to the true size.  Return false if that does not fit the cap. */
static bool pitch_fits(struct charge *charge, uint64_t bytes)
{
    if (charge->device == NO_DEVICE)
        return true;
    return charge_follow_within(charge->device, &charge->bytes, bytes, 0, bytes) == CUDA_SUCCESS;
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned int element_size)
{
    struct charge charge;
    CUresult code = begin_pitched(&charge, width, height);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuMemAllocPitch_v2(address, pitch, width, height, element_size);
    if (code == CUDA_SUCCESS && !pitch_fits(&charge, *pitch * height)) {
        driver.cuMemFree_v2(*address);
        code = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (code != CUDA_SUCCESS)
        return charge_cancel(&charge, code);
    return charge_keep(&charged_addresses, &charge, *address);
}

CUresult cuMemAllocPitch(CUdeviceptr_v1 *address, unsigned int *pitch, unsigned int width,
                         unsigned int height, unsigned int element_size)
{
    struct charge charge;
    CUresult code = begin_pitched(&charge, width, height);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuMemAllocPitch(address, pitch, width, height, element_size);
    if (code == CUDA_SUCCESS && !pitch_fits(&charge, (uint64_t)*pitch * height)) {
        driver.cuMemFree(*address);
        code = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (code != CUDA_SUCCESS)
        return charge_cancel(&charge, code);
    return charge_keep(&charged_addresses, &charge, *address);
}

enum managed_policy { MANAGED_CHARGE, MANAGED_IGNORE, MANAGED_DENY };

/* Return what to do with managed memory, and explain the first denial or unknown word.  Nobody can
 * tell how much of it is on the GPU, so the user chooses. */
static enum managed_policy read_managed_policy(void)
{
    static bool explained;
    const char *word = getenv(MANAGED_VARIABLE);

    if (!word || !*word || strcmp(word, "charge") == 0)
        return MANAGED_CHARGE;
    if (strcmp(word, "ignore") == 0)
        return MANAGED_IGNORE;

    bool first = !__atomic_exchange_n(&explained, true, __ATOMIC_SEQ_CST);
    if (strcmp(word, "deny") == 0) {
        if (first)
            say("managed memory is refused, because $" MANAGED_VARIABLE " is 'deny'");
        return MANAGED_DENY;
    }
    if (first)
        say("warning: $" MANAGED_VARIABLE " is not charge, ignore or deny, so managed "
            "memory is charged");
    return MANAGED_CHARGE;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned int flags)
{
    enum managed_policy policy = MANAGED_IGNORE;
    struct charge charge;

    if (accounts_apply())
        policy = read_managed_policy();
    if (policy == MANAGED_IGNORE)
        return driver.cuMemAllocManaged(address, size, flags);
    if (policy == MANAGED_DENY)
        return CUDA_ERROR_OUT_OF_MEMORY;

    CUresult code = charge_begin(&charge, size, CHARGE_MANAGED);
    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuMemAllocManaged(address, size, flags);
    if (code != CUDA_SUCCESS)
        return charge_cancel(&charge, code);
    return charge_keep(&charged_addresses, &charge, *address);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    struct charge charge = charge_take(&charged_addresses, address);
    bool pooled = charge.kind == CHARGE_POOLED;
    CUresult code = driver.cuMemFree_v2(address);

    charge_settle(&charged_addresses, &charge, code);
    if (pooled)
        pools_follow();
    return code;
}

CUresult cuMemFree(CUdeviceptr_v1 address)
{
    struct charge charge = charge_take(&charged_addresses, address);
    CUresult code = driver.cuMemFree(address);

    return charge_settle(&charged_addresses, &charge, code);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    struct charge charge = charge_take(&charged_addresses, address);
    CUresult code = driver.cuMemFreeAsync(address, stream);

    return charge_settle(&charged_addresses, &charge, code);
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream)
{
    struct charge charge = charge_take(&charged_addresses, address);
    CUresult code = driver.cuMemFreeAsync_ptsz(address, stream);

    return charge_settle(&charged_addresses, &charge, code);
}

struct ceilings {
    uint64_t free_bytes, total_bytes;
};

/* Return the most that the program may be told is free, and is there in all.  These are only
 * ceilings: a neighbour may have left less than the cap allows. */
static struct ceilings current_ceilings(void)
{
    CUcontext context;
    CUdevice device = charge_current_device(&context);

    if (device == NO_DEVICE)
        return (struct ceilings){.free_bytes = UINT64_MAX, .total_bytes = UINT64_MAX};
    pools_follow();
    overhead_keep_fresh(device);
    return (struct ceilings){.free_bytes = accounts_room(device),
                             .total_bytes = accounts_limit(device)};
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    struct ceilings most = current_ceilings();
    CUresult code = driver.cuMemGetInfo_v2(free_bytes, total_bytes);

    if (code == CUDA_SUCCESS && free_bytes)
        *free_bytes = MIN(*free_bytes, most.free_bytes);
    if (code == CUDA_SUCCESS && total_bytes)
        *total_bytes = MIN(*total_bytes, most.total_bytes);
    return code;
}

CUresult cuMemGetInfo(unsigned int *free_bytes, unsigned int *total_bytes)
{
    struct ceilings most = current_ceilings();
    CUresult code = driver.cuMemGetInfo(free_bytes, total_bytes);

    if (code == CUDA_SUCCESS && free_bytes)
        *free_bytes = (unsigned int)MIN(*free_bytes, most.free_bytes);
    if (code == CUDA_SUCCESS && total_bytes)
        *total_bytes = (unsigned int)MIN(*total_bytes, most.total_bytes);
    return code;
}

/* Return the lowest cap on the device, or UINT64_MAX if it has none. */
static uint64_t limit_of(CUdevice device)
{
    if (!accounts_cover(device))
        return UINT64_MAX;
    return accounts_limit(device);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    uint64_t limit = limit_of(device);
    CUresult code = driver.cuDeviceTotalMem_v2(bytes, device);

    if (code == CUDA_SUCCESS)
        *bytes = MIN(*bytes, limit);
    return code;
}

CUresult cuDeviceTotalMem(unsigned int *bytes, CUdevice device)
{
    uint64_t limit = limit_of(device);
    CUresult code = driver.cuDeviceTotalMem(bytes, device);

    if (code == CUDA_SUCCESS)
        *bytes = (unsigned int)MIN(*bytes, limit);
    return code;
}
