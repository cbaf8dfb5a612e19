#include "preload/charge.h"

#include "preload/overhead.h"
#include "preload/parts.h"

struct address_table charged_addresses = TABLE_INIT;
struct address_table charged_arrays = TABLE_INIT;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void charge_lock(void)
{
    overhead_load_nvml(); /* under our lock, it could deadlock with the loader's */
    pthread_mutex_lock(&lock);
}

void charge_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

CUdevice charge_current_device(CUcontext *context)
{
    CUdevice device;

    if (!accounts_apply() || driver.cuCtxGetCurrent(context) != CUDA_SUCCESS)
        return NO_DEVICE;
    if (driver.cuCtxGetDevice(&device) != CUDA_SUCCESS || !accounts_open(device))
        return NO_DEVICE;
    return device;
}

CUdevice charge_stream_device(CUstream stream)
{
    CUcontext current = NULL;
    CUcontext own;
    CUdevice device = charge_current_device(&current);

    if (!accounts_apply() || driver.cuStreamGetCtx(stream, &own) != CUDA_SUCCESS)
        return device;
    if (own == current || driver.cuCtxPushCurrent_v2(own) != CUDA_SUCCESS)
        return device;
    device = charge_current_device(&current);
    driver.cuCtxPopCurrent_v2(&own);
    return device;
}

void charge_reclaim(CUdevice device)
{
    pools_trim(device);
    graphs_trim(device);
    overhead_measure(device);
}

CUresult charge_reserve(CUdevice device, uint64_t bytes, uint64_t asked_bytes)
{
    if (accounts_reserve(device, bytes))
        return CUDA_SUCCESS;
    if (bytes <= accounts_limit(device))
        charge_reclaim(device);
    if (accounts_reserve(device, bytes))
        return CUDA_SUCCESS;
    return accounts_refuse(device, asked_bytes);
}

CUresult charge_begin(struct charge *charge, uint64_t bytes, enum charge_kind kind)
{
    CUcontext context = NULL;
    CUdevice device = charge_current_device(&context);

    *charge = (struct charge){.bytes = bytes, .owner = context, .device = device, .kind = kind};
    if (device == NO_DEVICE)
        return CUDA_SUCCESS;
    overhead_keep_fresh(device);

    CUresult code = charge_reserve(device, bytes, bytes);
    if (code == CUDA_SUCCESS && kind == CHARGE_MANAGED)
        overhead_count_managed(device, (int64_t)bytes);
    return code;
}

void charge_credit(const struct charge *charge)
{
    if (charge->kind == CHARGE_POOLED)
        return;
    if (charge->kind == CHARGE_MANAGED)
        overhead_count_managed(charge->device, -(int64_t)charge->bytes);
    accounts_release(charge->device, charge->bytes);
}

CUresult charge_keep(struct address_table *table, struct charge *charge, uint64_t key)
{
    CUdevice device = charge->device;

    if (device == NO_DEVICE)
        return CUDA_SUCCESS;

    /* If the key is in use, its memory was freed in a way that we did not see. */
    charge->key = key;
    if (table_put(table, charge))
        charge_credit(charge);
    accounts_note_grant(device);
    return CUDA_SUCCESS;
}

CUresult charge_cancel(const struct charge *charge, CUresult code)
{
    if (charge->device != NO_DEVICE)
        charge_credit(charge);
    return code;
}

struct charge charge_take(struct address_table *table, uint64_t key)
{
    struct charge charge = {0};

    if (accounts_apply())
        table_take(table, key, &charge);
    return charge;
}

CUresult charge_settle(struct address_table *table, struct charge *charge, CUresult code)
{
    if (charge->key == 0)
        return code;

    /* A record that is put back may displace another, whose charge then ends instead. */
    if (code == CUDA_SUCCESS || table_put(table, charge))
        charge_credit(charge);
    return code;
}

void charge_follow(CUdevice device, uint64_t *charged, uint64_t bytes)
{
    if (bytes > *charged)
        accounts_impose(device, bytes - *charged);
    else if (bytes < *charged)
        accounts_release(device, *charged - bytes);
    *charged = bytes;
}

CUresult charge_follow_within(CUdevice device, uint64_t *charged, uint64_t bytes, uint64_t prepaid,
                              uint64_t asked_bytes)
{
    uint64_t extra = rise(*charged + prepaid, bytes);

    if (extra > 0 && !accounts_reserve(device, extra)) {
        accounts_release(device, prepaid);
        return accounts_refuse(device, asked_bytes);
    }
    *charged += prepaid + extra;
    charge_follow(device, charged, bytes);
    accounts_note_grant(device);
    return CUDA_SUCCESS;
}
