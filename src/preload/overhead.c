#include "preload/overhead.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "gpu/nvidia/nvml_api.h"
#include "preload/charge.h"
#include "preload/libdl.h"
#include "preload/parts.h"

/* Where NVML is absent, or knows us by another pid.  It is a guess, not a measurement. */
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

/* The one beside the driver belongs to it. */
static void *open_nvml(void)
{
    static const char name[] = "libnvidia-ml.so.1";
    void *library = NULL;
    char path[1024];
    Dl_info cuda;

    if (dladdr((void *)driver.cuCtxGetDevice, &cuda) && strchr(cuda.dli_fname, '/')) {
        snprintf(path, sizeof(path), "%.*s/%s",
                 (int)(strrchr(cuda.dli_fname, '/') - cuda.dli_fname), cuda.dli_fname, name);
        library = dlopen(path, RTLD_LAZY);
    }
    return library ?: dlopen(name, RTLD_LAZY);
}

/* Threads that race here come to the same result. */
void overhead_load_nvml(void)
{
    if (__atomic_load_n(&nvml.tried, __ATOMIC_ACQUIRE))
        return;

    lookup_function *look_up = driver_real_dlsym();
    void *library = open_nvml();
    __typeof__(nvmlInit_v2) *start = library ? look_up(library, "nvmlInit_v2") : NULL;
    if (start && start() == NVML_SUCCESS) {
        nvml.find = look_up(library, "nvmlDeviceGetHandleByUUID");
        nvml.list = look_up(library, "nvmlDeviceGetComputeRunningProcesses_v2");
    }
    dlerror();
    __atomic_store_n(&nvml.tried, true, __ATOMIC_RELEASE);
}

static nvmlDevice_t handle_of(CUdevice device)
{
    static const char *const kinds[] = {"GPU", "MIG"};
    nvmlDevice_t *handle = &overheads[device].handle;

    for (size_t i = 0; nvml.find && nvml.list && !*handle && i < COUNT_OF(kinds); i++) {
        char uuid[LEDGER_UUID_SIZE + 4];

        snprintf(uuid, sizeof(uuid), "%s-%s", kinds[i], accounts_uuid(device));
        if (nvml.find(uuid, handle) != NVML_SUCCESS)
            *handle = NULL;
    }
    return *handle;
}

static struct reading used_by_us(CUdevice device)
{
    static nvmlProcessInfo_t processes[MAX_PROCESSES]; /* under charge_lock() */
    unsigned int count = MAX_PROCESSES, pid = (unsigned int)getpid();
    nvmlDevice_t handle = handle_of(device);

    if (!handle || nvml.list(handle, &count, processes) != NVML_SUCCESS)
        count = 0;
    for (unsigned int i = 0; i < count; i++)
        if (processes[i].pid == pid &&
            processes[i].usedGpuMemory != (unsigned long long)NVML_VALUE_NOT_AVAILABLE)
            return reading_of(processes[i].usedGpuMemory);
    return (struct reading){0};
}

/* Managed memory is charged, but NVML is not known to count it. */
static uint64_t explained(CUdevice device)
{
    int64_t managed = __atomic_load_n(&overheads[device].managed_bytes, __ATOMIC_SEQ_CST);

    return rise(overheads[device].charged + (uint64_t)managed, accounts_own(device));
}

/* Other threads allocate and free meanwhile.  Taking the larger side errs towards too little. */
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
    return ASSUMED_CONTEXT_BYTES *
           (uint64_t)(__atomic_load_n(&overheads[device].contexts, __ATOMIC_SEQ_CST) +
                      (active != 0));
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
