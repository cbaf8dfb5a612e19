/* Plain, pitched and managed memory, and what the program is told of the GPU's size. */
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
    return charge_end(&charged_addresses, &charge, code, code == CUDA_SUCCESS ? *address : 0);
}

CUresult cuMemAlloc(CUdeviceptr_v1 *address, unsigned int size)
{
    struct charge charge;
    CUresult code = charge_begin(&charge, size, CHARGE_PLAIN);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuMemAlloc(address, size);
    return charge_end(&charged_addresses, &charge, code, code == CUDA_SUCCESS ? *address : 0);
}

/* The driver chooses the pitch, so a guess is charged first, and then put right. */
static CUresult begin_pitched(struct charge *charge, uint64_t width, uint64_t height)
{
    uint64_t pitch = MAX(width, roundup(width, USUAL_PITCH_BYTES));

    return charge_begin(charge, saturating_product(pitch, height), CHARGE_PLAIN);
}

static bool pitch_fits(struct charge *charge, uint64_t bytes)
{
    return charge->device == NO_DEVICE ||
           charge_follow_within(charge->device, &charge->bytes, bytes, 0, bytes) == CUDA_SUCCESS;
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
    return charge_end(&charged_addresses, &charge, code, code == CUDA_SUCCESS ? *address : 0);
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
    return charge_end(&charged_addresses, &charge, code, code == CUDA_SUCCESS ? *address : 0);
}

/* Nobody can tell how much of it is on the GPU, so the user chooses. */
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned int flags)
{
    static bool explained;
    const char *policy = accounts_apply() ? getenv(MANAGED_VARIABLE) ?: "" : "ignore";
    bool denied = strcmp(policy, "deny") == 0;
    struct charge charge;

    if (strcmp(policy, "ignore") == 0)
        return driver.cuMemAllocManaged(address, size, flags);
    if (*policy && strcmp(policy, "charge") != 0 &&
        !__atomic_exchange_n(&explained, true, __ATOMIC_SEQ_CST))
        say(denied ? "managed memory is refused, because $" MANAGED_VARIABLE " is 'deny'"
                   : "warning: $" MANAGED_VARIABLE " is not charge, ignore or deny, so managed "
                     "memory is charged");

    CUresult code = denied ? CUDA_ERROR_OUT_OF_MEMORY : charge_begin(&charge, size, CHARGE_MANAGED);
    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuMemAllocManaged(address, size, flags);
    return charge_end(&charged_addresses, &charge, code, code == CUDA_SUCCESS ? *address : 0);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    struct charge charge = charge_take(&charged_addresses, address);
    bool pooled = charge.kind == CHARGE_POOLED;
    CUresult code = charge_settle(&charged_addresses, &charge, driver.cuMemFree_v2(address));

    if (pooled)
        pools_follow();
    return code;
}

CUresult cuMemFree(CUdeviceptr_v1 address)
{
    struct charge charge = charge_take(&charged_addresses, address);

    return charge_settle(&charged_addresses, &charge, driver.cuMemFree(address));
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    struct charge charge = charge_take(&charged_addresses, address);

    return charge_settle(&charged_addresses, &charge, driver.cuMemFreeAsync(address, stream));
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream)
{
    struct charge charge = charge_take(&charged_addresses, address);

    return charge_settle(&charged_addresses, &charge, driver.cuMemFreeAsync_ptsz(address, stream));
}

struct ceilings {
    uint64_t free_bytes, total_bytes;
};

/* Only ceilings: a neighbour may have left less than the cap allows. */
static struct ceilings current_ceilings(void)
{
    CUcontext context;
    CUdevice device = charge_current_device(&context);

    if (device == NO_DEVICE)
        return (struct ceilings){UINT64_MAX, UINT64_MAX};
    pools_follow();
    overhead_keep_fresh(device);
    return (struct ceilings){accounts_room(device), accounts_limit(device)};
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

static uint64_t limit_of(CUdevice device)
{
    return accounts_apply() && accounts_open(device) ? accounts_limit(device) : UINT64_MAX;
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
