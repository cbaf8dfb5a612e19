/* Contexts: each must fit the cap itself, and takes its allocations along when it ends. */
#include "preload/charge.h"
#include "preload/overhead.h"
#include "preload/parts.h"

#define LEAST_CONTEXT_BYTES MIB

/* Those other than the primary.  The runtime may make that one in ways of its own. */
static struct address_table created = TABLE_INIT;

static bool is_capped(CUdevice device)
{
    return accounts_apply() && accounts_open(device);
}

/* Its size shows only once it exists.  But where nothing is left, it must not exist at all. */
static CUresult check_room(CUdevice device)
{
    if (!is_capped(device))
        return CUDA_SUCCESS;

    CUresult code = charge_reserve(device, LEAST_CONTEXT_BYTES, LEAST_CONTEXT_BYTES);
    if (code == CUDA_SUCCESS)
        accounts_release(device, LEAST_CONTEXT_BYTES);
    return code;
}

static CUresult charge_created(CUresult code, const CUcontext *context, CUdevice device)
{
    if (code != CUDA_SUCCESS || !is_capped(device))
        return code;
    overhead_count_contexts(device, 1);
    if ((code = overhead_measure_within(device)) == CUDA_SUCCESS) {
        table_put(&created, &(struct charge){.key = (uintptr_t)*context, .device = device});
    } else {
        driver.cuCtxDestroy_v2(*context);
        overhead_count_contexts(device, -1);
    }
    return code;
}

CUresult cuCtxCreate(CUcontext *context, unsigned int flags, CUdevice device)
{
    return check_room(device)
               ?: charge_created(driver.cuCtxCreate(context, flags, device), context, device);
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device)
{
    return check_room(device)
               ?: charge_created(driver.cuCtxCreate_v2(context, flags, device), context, device);
}

CUresult cuCtxCreate_v3(CUcontext *context, struct CUexecAffinityParam_st *affinities, int count,
                        unsigned int flags, CUdevice device)
{
    return check_room(device)
               ?: charge_created(driver.cuCtxCreate_v3(context, affinities, count, flags, device),
                                 context, device);
}

CUresult cuCtxCreate_v4(CUcontext *context, struct CUctxCreateParams_st *parameters,
                        unsigned int flags, CUdevice device)
{
    return check_room(device)
               ?: charge_created(driver.cuCtxCreate_v4(context, parameters, flags, device), context,
                                 device);
}

static bool primary_is_active(CUdevice device)
{
    unsigned int flags;
    int active = 0;

    return driver.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (!is_capped(device) || primary_is_active(device))
        return driver.cuDevicePrimaryCtxRetain(context, device);

    CUresult code = check_room(device) ?: driver.cuDevicePrimaryCtxRetain(context, device);
    if (code == CUDA_SUCCESS && (code = overhead_measure_within(device)) != CUDA_SUCCESS &&
        driver.cuDevicePrimaryCtxRelease_v2(device) == CUDA_ERROR_NOT_SUPPORTED)
        driver.cuDevicePrimaryCtxRelease(device);
    return code;
}

struct context_ending {
    CUdevice device;
    bool primary_lives;
    CUcontext destroyed; /* or NULL */
};

static bool credit_if_ended(struct charge *charge, void *arg)
{
    const struct context_ending *ending = arg;
    struct charge other;

    if (charge->kind == CHARGE_POOLED || !charge->owner || charge->device != ending->device)
        return false;
    if (charge->owner != ending->destroyed &&
        (ending->primary_lives || table_get(&created, (uintptr_t)charge->owner, &other)))
        return false;
    charge_credit(charge);
    return true;
}

static void after_ending(CUdevice device, CUcontext destroyed)
{
    struct context_ending ending = {device, primary_is_active(device), destroyed};

    if (ending.primary_lives && !destroyed)
        return;
    table_sweep(&charged_addresses, credit_if_ended, &ending);
    table_sweep(&charged_arrays, credit_if_ended, &ending);
    pools_follow();
    overhead_measure(device);
}

static CUresult after_destroying(CUresult code, CUcontext context, struct charge *entry)
{
    if (entry->key != 0 && code != CUDA_SUCCESS) {
        table_put(&created, entry);
    } else if (entry->key != 0) {
        overhead_count_contexts(entry->device, -1);
        after_ending(entry->device, context);
    }
    return code;
}

CUresult cuCtxDestroy(CUcontext context)
{
    struct charge entry = charge_take(&created, (uintptr_t)context);

    return after_destroying(driver.cuCtxDestroy(context), context, &entry);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    struct charge entry = charge_take(&created, (uintptr_t)context);

    return after_destroying(driver.cuCtxDestroy_v2(context), context, &entry);
}

static CUresult after_primary(CUresult code, CUdevice device)
{
    if (code == CUDA_SUCCESS && is_capped(device))
        after_ending(device, NULL);
    return code;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    driver_bind(NULL);
    return after_primary(driver.cuDevicePrimaryCtxRelease(device), device);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    driver_bind(NULL);
    return after_primary(driver.cuDevicePrimaryCtxRelease_v2(device), device);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    driver_bind(NULL);
    return after_primary(driver.cuDevicePrimaryCtxReset(device), device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    driver_bind(NULL);
    return after_primary(driver.cuDevicePrimaryCtxReset_v2(device), device);
}

/* The heap for kernels is the one limit that says how much it takes.  It is had at the next launch,
 * which we do not see, so it must fit now. */
CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    CUcontext context;
    CUdevice device = charge_current_device(&context);
    bool checked = device != NO_DEVICE && limit == CU_LIMIT_MALLOC_HEAP_SIZE;
    CUresult code = checked ? charge_reserve(device, value, value) : CUDA_SUCCESS;

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuCtxSetLimit(limit, value);
    if (checked)
        accounts_release(device, value);
    if (device != NO_DEVICE)
        overhead_measure(device);
    return code;
}

/* Programs load modules by the hundred, so they are measured together, at the next allocation. */
static CUresult after_loading(CUresult code)
{
    overhead_has_changed();
    return code;
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    driver_bind(NULL);
    return after_loading(driver.cuModuleLoad(module, path));
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    driver_bind(NULL);
    return after_loading(driver.cuModuleLoadData(module, image));
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int count,
                            CUjit_option *options, void **values)
{
    driver_bind(NULL);
    return after_loading(driver.cuModuleLoadDataEx(module, image, count, options, values));
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    driver_bind(NULL);
    return after_loading(driver.cuModuleLoadFatBinary(module, image));
}
