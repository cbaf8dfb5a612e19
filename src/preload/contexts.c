/* This file wraps contexts.  Each must fit the cap itself, and takes its allocations along when it
 * ends. */
#include "preload/charge.h"
#include "preload/overhead.h"
#include "preload/parts.h"

#define LEAST_CONTEXT_BYTES MIB

/* This has every context but the primary, which the runtime may make in ways of its own. */
static struct address_table created = TABLE_INIT;

/* Refuse a new context if the cap has nothing left.  Its true size shows only once it exists. */
static CUresult check_room(CUdevice device)
{
    if (!accounts_cover(device))
        return CUDA_SUCCESS;

    CUresult code = charge_reserve(device, LEAST_CONTEXT_BYTES, LEAST_CONTEXT_BYTES);
    if (code == CUDA_SUCCESS)
        accounts_release(device, LEAST_CONTEXT_BYTES);
    return code;
}

/* Charge the context that the driver has just made, or destroy it if it does not fit.  Return the
 * result for the program, which is the driver's `code` if that is a failure. */
static CUresult charge_created(CUresult code, const CUcontext *context, CUdevice device)
{
    if (code != CUDA_SUCCESS || !accounts_cover(device))
        return code;
    overhead_count_contexts(device, 1);
    code = overhead_measure_within(device);
    if (code != CUDA_SUCCESS) {
        driver.cuCtxDestroy_v2(*context);
        overhead_count_contexts(device, -1);
        return code;
    }
    table_put(&created, &(struct charge){.key = (uintptr_t)*context, .device = device});
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, unsigned int flags, CUdevice device)
{
    CUresult code = check_room(device);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuCtxCreate(context, flags, device);
    return charge_created(code, context, device);
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device)
{
    CUresult code = check_room(device);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuCtxCreate_v2(context, flags, device);
    return charge_created(code, context, device);
}

CUresult cuCtxCreate_v3(CUcontext *context, struct CUexecAffinityParam_st *affinities, int count,
                        unsigned int flags, CUdevice device)
{
    CUresult code = check_room(device);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuCtxCreate_v3(context, affinities, count, flags, device);
    return charge_created(code, context, device);
}

CUresult cuCtxCreate_v4(CUcontext *context, struct CUctxCreateParams_st *parameters,
                        unsigned int flags, CUdevice device)
{
    CUresult code = check_room(device);

    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuCtxCreate_v4(context, parameters, flags, device);
    return charge_created(code, context, device);
}

static bool primary_is_active(CUdevice device)
{
    unsigned int flags;
    int active = 0;

    return driver.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (!accounts_cover(device) || primary_is_active(device))
        return driver.cuDevicePrimaryCtxRetain(context, device);

    CUresult code = check_room(device);
    if (code != CUDA_SUCCESS)
        return code;
    code = driver.cuDevicePrimaryCtxRetain(context, device);
    if (code != CUDA_SUCCESS)
        return code;
    code = overhead_measure_within(device);
    if (code == CUDA_SUCCESS)
        return code;

    /* It does not fit, so it is released, through the older call if the driver has no other. */
    if (driver.cuDevicePrimaryCtxRelease_v2(device) == CUDA_ERROR_NOT_SUPPORTED)
        driver.cuDevicePrimaryCtxRelease(device);
    return code;
}

struct context_ending {
    CUdevice device;
    bool primary_lives;
    CUcontext destroyed; /* or NULL */
};

/* Return true if `context` is the one that was destroyed, or is a primary that has ended. */
static bool has_ended(CUcontext context, const struct context_ending *ending)
{
    struct charge other;

    if (context == ending->destroyed)
        return true;
    if (ending->primary_lives)
        return false;
    return !table_get(&created, (uintptr_t)context, &other);
}

/* For table_sweep(), end a charge if its context has ended, and then return true. */
static bool credit_if_ended(struct charge *charge, void *arg)
{
    const struct context_ending *ending = arg;

    if (charge->kind == CHARGE_POOLED || !charge->owner || charge->device != ending->device)
        return false;
    if (!has_ended(charge->owner, ending))
        return false;
    charge_credit(charge);
    return true;
}

/* End the charges of the `destroyed` context, which may be NULL, and of the primary if that has
 * ended. */
static void after_ending(CUdevice device, CUcontext destroyed)
{
    struct context_ending ending = {
        .device = device, .primary_lives = primary_is_active(device), .destroyed = destroyed};

    if (ending.primary_lives && !destroyed)
        return;
    table_sweep(&charged_addresses, credit_if_ended, &ending);
    table_sweep(&charged_arrays, credit_if_ended, &ending);
    pools_follow();
    overhead_measure(device);
}

/* End a destroyed context's charges, or if the driver failed put its `entry` back.  Return the
 * driver's `code`. */
static CUresult after_destroying(CUresult code, CUcontext context, struct charge *entry)
{
    if (entry->key == 0)
        return code;
    if (code != CUDA_SUCCESS) {
        table_put(&created, entry);
        return code;
    }
    overhead_count_contexts(entry->device, -1);
    after_ending(entry->device, context);
    return code;
}

CUresult cuCtxDestroy(CUcontext context)
{
    struct charge entry = charge_take(&created, (uintptr_t)context);
    CUresult code = driver.cuCtxDestroy(context);

    return after_destroying(code, context, &entry);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    struct charge entry = charge_take(&created, (uintptr_t)context);
    CUresult code = driver.cuCtxDestroy_v2(context);

    return after_destroying(code, context, &entry);
}

/* End the primary context's charges if the driver's call ended it.  Return the driver's `code`. */
static CUresult after_primary(CUresult code, CUdevice device)
{
    if (code == CUDA_SUCCESS && accounts_cover(device))
        after_ending(device, NULL);
    return code;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    driver_bind(NULL);

    CUresult code = driver.cuDevicePrimaryCtxRelease(device);
    return after_primary(code, device);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    driver_bind(NULL);

    CUresult code = driver.cuDevicePrimaryCtxRelease_v2(device);
    return after_primary(code, device);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    driver_bind(NULL);

    CUresult code = driver.cuDevicePrimaryCtxReset(device);
    return after_primary(code, device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    driver_bind(NULL);

    CUresult code = driver.cuDevicePrimaryCtxReset_v2(device);
    return after_primary(code, device);
}

/* The heap for kernels is the one limit that says how much it takes.  It is had at the next launch,
 * which we do not see, so it must fit now. */
CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    CUcontext context;
    CUdevice device = charge_current_device(&context);
    bool checked = device != NO_DEVICE && limit == CU_LIMIT_MALLOC_HEAP_SIZE;
    CUresult code = CUDA_SUCCESS;

    if (checked)
        code = charge_reserve(device, value, value);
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
CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    driver_bind(NULL);

    CUresult code = driver.cuModuleLoad(module, path);
    overhead_has_changed();
    return code;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    driver_bind(NULL);

    CUresult code = driver.cuModuleLoadData(module, image);
    overhead_has_changed();
    return code;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int count,
                            CUjit_option *options, void **values)
{
    driver_bind(NULL);

    CUresult code = driver.cuModuleLoadDataEx(module, image, count, options, values);
    overhead_has_changed();
    return code;
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    driver_bind(NULL);

    CUresult code = driver.cuModuleLoadFatBinary(module, image);
    overhead_has_changed();
    return code;
}
