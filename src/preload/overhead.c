#include "preload/overhead.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "gpu/nvidia/nvml_api.h"
#include "preload/charge.h"
#include "preload/libdl.h"
#include "preload/parts.h"

/* This guess stands in for a measurement where NVML is absent, or knows us by another pid. */
#define ASSUMED_CONTEXT_BYTES (300 * MIB)

enum { MAX_PROCESSES = 1024 };

static struct {
    bool tried;
    __typeof__(nvmlDeviceGetHandleByUUID) *find;
    __typeof__(nvmlDeviceGetComputeRunningProcesses_v2) *list; /* _v3's records vary in size */
} nvml;

static struct overhead {
    uint64_t charged;    /* under charge_lock() */
    nvmlDevice_t handle; /* the same */
    time_t measured_s;
    int64_t managed_bytes;
    int contexts;
} overheads[MAX_DEVICES];

/* Return a handle of NVML, or NULL.  The copy beside the driver is tried first, since it belongs to
 * it. */
static void *open_nvml(void)
{
    static const char name[] = "libnvidia-ml.so.1";
    const char *slash = NULL;
    char path[1024];
    Dl_info cuda;

    if (dladdr((void *)driver.cuCtxGetDevice, &cuda))
        slash = strrchr(cuda.dli_fname, '/');
    if (slash) {
        snprintf(path, sizeof(path), "%.*s/%s", (int)(slash - cuda.dli_fname), cuda.dli_fname,
                 name);

        void *library = dlopen(path, RTLD_LAZY);
        if (library)
            return library;
    }
    return dlopen(name, RTLD_LAZY);
}

/* Threads that race here come to the same result. */
void overhead_load_nvml(void)
{
    if (__atomic_load_n(&nvml.tried, __ATOMIC_ACQUIRE))
        return;

    lookup_function *look_up = driver_real_dlsym();
    void *library = open_nvml();
    __typeof__(nvmlInit_v2) *start = NULL;
    if (library)
        start = look_up(library, "nvmlInit_v2");
    if (start && start() == NVML_SUCCESS) {
        nvml.find = look_up(library, "nvmlDeviceGetHandleByUUID");
        nvml.list = look_up(library, "nvmlDeviceGetComputeRunningProcesses_v2");
    }
    dlerror();
    __atomic_store_n(&nvml.tried, true, __ATOMIC_RELEASE);
}

/* Return NVML's handle of the device, which may be a GPU or a MIG instance, or NULL. */
static nvmlDevice_t handle_of(CUdevice device)
{
    static const char *const kinds[] = {"GPU", "MIG"};
    nvmlDevice_t *handle = &overheads[device].handle;

    if (*handle || !nvml.find || !nvml.list)
        return *handle;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char uuid[LEDGER_UUID_SIZE + 4];

        snprintf(uuid, sizeof(uuid), "%s-%s", kinds[i], accounts_uuid(device));
        if (nvml.find(uuid, handle) != NVML_SUCCESS)
            *handle = NULL;
        if (*handle)
            break;
    }
    return *handle;
}

/* Return what NVML says that this process uses on the device.  That is unknown if it does not
 * say. */
static struct reading used_by_us(CUdevice device)
{
    static nvmlProcessInfo_t processes[MAX_PROCESSES]; /* under charge_lock() */
    unsigned int count = MAX_PROCESSES;
    unsigned int pid = (unsigned int)getpid();
    nvmlDevice_t handle = handle_of(device);

    if (!handle || nvml.list(handle, &count, processes) != NVML_SUCCESS)
        return (struct reading){0};
    for (unsigned int i = 0; i < count; i++)
        if (processes[i].pid == pid &&
            processes[i].usedGpuMemory != (unsigned long long)NVML_VALUE_NOT_AVAILABLE)
            return reading_of(processes[i].usedGpuMemory);
    return (struct reading){0};
}

/* Return how much of NVML's figure our other charges account for.  Managed memory is charged, but
 * NVML is not known to count it. */
static uint64_t explained(CUdevice device)
{
    int64_t managed = __atomic_load_n(&overheads[device].managed_bytes, __ATOMIC_SEQ_CST);

    return rise(overheads[device].charged + (uint64_t)managed, accounts_own(device));
}

/* Return the overhead as it is now.  Other threads allocate and free meanwhile, so the larger of
 * the charges before and after is subtracted, which errs towards too little. */
static uint64_t take_measure(CUdevice device)
{
    unsigned int flags;
    int active = 0;

    __atomic_store_n(&overheads[device].measured_s, time(NULL), __ATOMIC_RELAXED);

    uint64_t before = explained(device);
    struct reading used = used_by_us(device);
    uint64_t after = explained(device);
    if (used.known)
        return rise(MAX(before, after), used.value);
    driver.cuDevicePrimaryCtxGetState(device, &flags, &active);

    int contexts = __atomic_load_n(&overheads[device].contexts, __ATOMIC_SEQ_CST);
    if (active)
        contexts++;
    return ASSUMED_CONTEXT_BYTES * (uint64_t)contexts;
}

void overhead_measure(CUdevice device)
{
    charge_lock();
    charge_follow(device, &overheads[device].charged, take_measure(device));
    charge_unlock();
}

CUresult overhead_measure_within(CUdevice device)
{
    uint64_t *charged = &overheads[device].charged;

    charge_lock();

    uint64_t bytes = take_measure(device);
    if (rise(*charged, bytes) > accounts_room(device)) {
        pools_trim(device);
        graphs_trim(device);
    }

    CUresult code = charge_follow_within(device, charged, bytes, 0, rise(*charged, bytes));
    charge_unlock();
    return code;
}

void overhead_keep_fresh(CUdevice device)
{
    if (__atomic_load_n(&overheads[device].measured_s, __ATOMIC_RELAXED) != time(NULL))
        overhead_measure(device);
}

void overhead_has_changed(void)
{
    for (size_t i = 0; i < MAX_DEVICES; i++)
        __atomic_store_n(&overheads[i].measured_s, 0, __ATOMIC_RELAXED);
}

void overhead_count_managed(CUdevice device, int64_t bytes)
{
    __atomic_add_fetch(&overheads[device].managed_bytes, bytes, __ATOMIC_SEQ_CST);
}

void overhead_count_contexts(CUdevice device, int count)
{
    __atomic_add_fetch(&overheads[device].contexts, count, __ATOMIC_SEQ_CST);
}
