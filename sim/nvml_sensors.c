/* The simulated NVML: power, energy, use, memory and processes. */
#include <math.h>
#include <string.h>

#include "device.h"
#include "vram.h"

#define UTILIZATION_WINDOW_S 0.2

enum { MAX_PROCESSES = 64 };

static unsigned long long bytes(double mib)
{
    return (unsigned long long)(mib * MIB);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned int *milliwatts)
{
    ENTER_BOARD(device);
    *milliwatts = (unsigned int)lround(device->gpu->model->limit_w * 1000);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned int *milliwatts)
{
    ENTER_BOARD(device);
    *milliwatts =
        (unsigned int)lround(board_watts(device->gpu, device->gpu->model->plain_window_s) * 1000);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *mj)
{
    ENTER_BOARD(device);
    if (device->gpu->has_counter == 0)
        return NVML_ERROR_NOT_SUPPORTED;
    *mj = (unsigned long long)llround(board_counter_joules(device->gpu) * 1000);
    return NVML_SUCCESS;
}

/* NaN if this GPU lacks the field. */
static double field_value(const struct sim_gpu *gpu, const nvmlFieldValue_t *field)
{
    switch (field->fieldId) {
    case NVML_FI_DEV_POWER_INSTANT:
        return field->scopeId == NVML_POWER_SCOPE_GPU && gpu->has_instant > 0
                   ? 1000 * board_watts(gpu, gpu->model->instant_window_s)
                   : NAN;
    case NVML_FI_DEV_GET_GPU_RECOVERY_ACTION:
        return gpu->recovery_action;
    case NVML_FI_DEV_RETIRED_SBE:
        return remaps_rows(gpu) ? NAN : floor(gpu->retired / 2);
    case NVML_FI_DEV_RETIRED_DBE:
        return remaps_rows(gpu) ? NAN : ceil(gpu->retired / 2);
    default:
        return NAN;
    }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *values)
{
    ENTER_BOARD(device);
    for (nvmlFieldValue_t *field = values; field < values + count; field++) {
        double value = field_value(device->gpu, field);

        /* The call succeeds even when a field fails, and that field's value is then rubbish. */
        field->nvmlReturn = isnan(value) ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.ullVal = UINT64_MAX;
        if (!isnan(value))
            field->value.uiVal = (unsigned int)lround(value);
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *percent)
{
    ENTER_BOARD(device);
    if (device->gpu->slices > 0)
        return NVML_ERROR_NOT_SUPPORTED;
    percent->gpu = (unsigned int)lround(100 * board_load(device->gpu, UTILIZATION_WINDOW_S));
    percent->memory = percent->gpu / 2;
    return NVML_SUCCESS;
}

/* Only processes that did some work are given. */
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *samples,
                                             unsigned int *count, unsigned long long since_us)
{
    struct sim_load found[MAX_PROCESSES];
    unsigned int room = samples ? *count : 0;

    ENTER_BOARD(device);
    if (device->gpu->slices > 0)
        return NVML_ERROR_NOT_SUPPORTED;
    *count = 0;
    for (size_t i = 0, all = board_processes(device->gpu, found, MAX_PROCESSES); i < all; i++)
        if (found[i].level > 0 && (*count)++ < room)
            samples[*count - 1] = (nvmlProcessUtilizationSample_t){
                .pid = (unsigned int)found[i].pid,
                .timeStamp = since_us + 1,
                .smUtil = (unsigned int)lround(100 * found[i].level),
            };
    return *count == 0     ? NVML_ERROR_NOT_FOUND
           : *count > room ? NVML_ERROR_INSUFFICIENT_SIZE
                           : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned int *celsius)
{
    ENTER_BOARD(device);
    *celsius = (unsigned int)lround(32 + 40 * board_load(device->gpu, 3));
    return sensor == NVML_TEMPERATURE_GPU ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned int *mhz)
{
    ENTER_BOARD(device);
    *mhz = type == NVML_CLOCK_MEM                              ? 1600
           : board_load(device->gpu, UTILIZATION_WINDOW_S) > 0 ? 1400
                                                               : 300;
    return NVML_SUCCESS;
}

static nvmlReturn_t give_reasons(const struct sim_gpu *gpu, unsigned long long *reasons)
{
    *reasons = (unsigned long long)gpu->throttle_reasons;
    if (board_load(gpu, UTILIZATION_WINDOW_S) == 0)
        *reasons |= nvmlClocksEventReasonGpuIdle;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *reasons)
{
    ENTER_BOARD(device);
    return give_reasons(device->gpu, reasons);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *reasons)
{
    ENTER_BOARD(device);
    return give_reasons(device->gpu, reasons);
}

/* With MIG on, only root may ask the board about all its slices together. */
static bool needs_a_slice(nvmlDevice_t device)
{
    return device->gpu->slices > 0 && !device->is_slice;
}

static size_t processes_of(nvmlDevice_t device, struct sim_load found[MAX_PROCESSES])
{
    size_t count = 0;

    for (size_t i = 0, all = board_processes(device->gpu, found, MAX_PROCESSES); i < all; i++)
        if (!device->is_slice || found[i].slice == device->slice)
            found[count++] = found[i];
    return count;
}

static nvmlReturn_t give_memory(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    if (needs_a_slice(device))
        return NVML_ERROR_NO_PERMISSION;

    struct vram_view view = vram_view(device->gpu, device->is_slice ? device->slice : VRAM_WHOLE);
    memory->total = view.usable + view.reserved;
    memory->reserved = view.reserved;
    memory->used = view.used;
    memory->free = view.free;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    ENTER(device);
    return memory->version == nvmlMemory_v2 ? give_memory(device, memory)
                                            : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    nvmlMemory_v2_t detail = {0};

    ENTER(device);
    nvmlReturn_t code = give_memory(device, &detail);
    *memory = (nvmlMemory_t){detail.total, detail.free, detail.used + detail.reserved};
    return code;
}

static nvmlReturn_t give_processes(nvmlDevice_t device, unsigned int *count,
                                   nvmlProcessInfo_t *processes)
{
    struct sim_load found[MAX_PROCESSES];
    unsigned int room = *count;

    if (needs_a_slice(device))
        return NVML_ERROR_NO_PERMISSION;
    *count = (unsigned int)processes_of(device, found);
    if (*count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned int i = 0; i < *count; i++)
        processes[i] = (nvmlProcessInfo_t){
            .pid = (unsigned int)found[i].pid,
            .usedGpuMemory = found[i].memory_mib < 0 ? (unsigned long long)NVML_VALUE_NOT_AVAILABLE
                                                     : bytes(found[i].memory_mib),
            .gpuInstanceId = UINT32_MAX,
            .computeInstanceId = UINT32_MAX,
        };
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned int *count,
                                                     nvmlProcessInfo_t *processes)
{
    ENTER(device);
    return give_processes(device, count, processes);
}

/* As in the first drivers of the 535 series, each record is longer than the header's. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
                                                     nvmlProcessInfo_t *processes)
{
    const size_t longer = sizeof(*processes) + sizeof(uint64_t);
    nvmlProcessInfo_t found[MAX_PROCESSES];

    ENTER(device);
    *count = MIN(*count, MAX_PROCESSES);

    nvmlReturn_t code = give_processes(device, count, found);
    for (unsigned int i = 0; code == NVML_SUCCESS && i < *count; i++)
        memcpy(memset((char *)processes + i * longer, 0, longer), &found[i], sizeof(found[i]));
    return code;
}

/* A process that computes and draws is on both lists, and must count once. */
nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned int *count,
                                                      nvmlProcessInfo_t *processes)
{
    ENTER(device);
    return give_processes(device, count, processes);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v2(nvmlDevice_t device, unsigned int *count,
                                                        nvmlProcessInfo_t *processes)
{
    (void)processes;
    ENTER(device);
    *count = 0;
    return NVML_SUCCESS;
}
