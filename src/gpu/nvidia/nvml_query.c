#include "gpu/nvidia/nvml_query.h"

#include <fnmatch.h>
#include <string.h>

/* No driver reserves more, and the older call for memory counts that as used. */
#define MOST_RESERVED_BYTES (1536 * MIB)

/* An idle MIG slice shows up to 0.75% of its memory as used. */
enum { IDLE_SLICE_DIVISOR = 100 };

enum { UNWRITTEN_BYTE = 0xa5 };

bool nvml_is_refusal(nvmlReturn_t code)
{
    return code == NVML_ERROR_NOT_SUPPORTED || code == NVML_ERROR_FUNCTION_NOT_FOUND ||
           code == NVML_ERROR_ARGUMENT_VERSION_MISMATCH || code == NVML_ERROR_DEPRECATED;
}

struct reading nvml_field_value(const nvmlFieldValue_t *field)
{
    if (field->nvmlReturn != NVML_SUCCESS)
        return (struct reading){0};
    switch (field->valueType) {
    case NVML_VALUE_TYPE_UNSIGNED_INT:
        return reading_of(field->value.uiVal);
    case NVML_VALUE_TYPE_UNSIGNED_LONG:
        return reading_of(field->value.ulVal);
    case NVML_VALUE_TYPE_UNSIGNED_LONG_LONG:
        return reading_of(field->value.ullVal);
    }
    return (struct reading){0};
}

void nvml_read_fields(struct nvml_device device, nvmlFieldValue_t *fields, size_t count)
{
    nvmlReturn_t code = NVML_CALL_ON(device, nvmlDeviceGetFieldValues, (int)count, fields);

    for (size_t i = 0; i < count; i++) {
        if (code != NVML_SUCCESS)
            fields[i].nvmlReturn = code;
        else if (fields[i].nvmlReturn == NVML_ERROR_INVALID_ARGUMENT) /* newer than the driver */
            fields[i].nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
    }
}

nvmlReturn_t nvml_read_memory(struct nvml_device device, struct nvml_memory *memory)
{
    nvmlMemory_v2_t found = {.version = nvmlMemory_v2};
    nvmlReturn_t code = NVML_CALL_ON(device, nvmlDeviceGetMemoryInfo_v2, &found);
    uint64_t idle_bytes = device.is_slice ? found.total / IDLE_SLICE_DIVISOR : 0;

    if (nvml_is_refusal(code)) {
        nvmlMemory_t old = {0};

        code = NVML_CALL_ON(device, nvmlDeviceGetMemoryInfo, &old);
        found = (nvmlMemory_v2_t){.total = old.total, .used = old.used};
        idle_bytes = MOST_RESERVED_BYTES;
    }
    if (code == NVML_SUCCESS)
        *memory = (struct nvml_memory){.total_bytes = found.total,
                                       .used_bytes = found.used,
                                       .reserved_bytes = found.reserved,
                                       .idle_bytes = idle_bytes};
    return code;
}

nvmlReturn_t nvml_read_temperature(struct nvml_device device, struct reading *celsius)
{
    nvmlTemperature_t found = {.version = nvmlTemperature_v1, .sensorType = NVML_TEMPERATURE_GPU};
    nvmlReturn_t code = NVML_CALL_ON(device, nvmlDeviceGetTemperatureV, &found);
    unsigned value = (unsigned)MAX(found.temperature, 0);

    if (nvml_is_refusal(code))
        code = NVML_CALL_ON(device, nvmlDeviceGetTemperature, NVML_TEMPERATURE_GPU, &value);
    if (code == NVML_SUCCESS)
        *celsius = reading_of(value);
    return code;
}

nvmlReturn_t nvml_read_clock_reasons(struct nvml_device device, struct reading *reasons)
{
    unsigned long long bits = 0;
    nvmlReturn_t code = NVML_CALL_ON(device, nvmlDeviceGetCurrentClocksEventReasons, &bits);

    if (nvml_is_refusal(code))
        code = NVML_CALL_ON(device, nvmlDeviceGetCurrentClocksThrottleReasons, &bits);
    if (code == NVML_SUCCESS)
        *reasons = reading_of(bits);
    return code;
}

nvmlReturn_t nvml_read_fabric(struct nvml_device device, nvmlGpuFabricInfoV_t *fabric)
{
    nvmlGpuFabricInfoV_t found = {.version = nvmlGpuFabricInfo_v3};
    nvmlReturn_t code = NVML_CALL_ON(device, nvmlDeviceGetGpuFabricInfoV, &found);

    /* Version 2 is version 3 without its last member. */
    if (nvml_is_refusal(code)) {
        found = (nvmlGpuFabricInfoV_t){.version = nvmlGpuFabricInfo_v2};
        code = NVML_CALL_ON(device, nvmlDeviceGetGpuFabricInfoV, &found);
    }
    if (nvml_is_refusal(code)) {
        nvmlGpuFabricInfo_t old = {0};

        code = NVML_CALL_ON(device, nvmlDeviceGetGpuFabricInfo, &old);
        found = (nvmlGpuFabricInfoV_t){.state = old.state, .status = old.status};
    }
    if (code == NVML_SUCCESS)
        *fabric = found;
    return code;
}

/* The first drivers for Grace have neither call, and there the name is all that tells. */
static bool is_named_superchip(struct nvml_device device)
{
    char name[96] = "";

    NVML_CALL_ON(device, nvmlDeviceGetName, name, sizeof(name));
    return fnmatch("*G[HB][1-9]0*", name, 0) == 0;
}

nvmlReturn_t nvml_read_coherence(struct nvml_device device, bool *is_coherent)
{
    nvmlC2cModeInfo_v1_t link = {0};
    unsigned numa_node = 0;
    nvmlReturn_t code = NVML_CALL_ON(device, nvmlDeviceGetC2cModeInfoV, &link);

    if (code == NVML_SUCCESS)
        *is_coherent = link.isC2cEnabled;
    else if (!nvml_is_refusal(code))
        return code;
    else if (NVML_CALL_ON(device, nvmlDeviceGetNumaNodeId, &numa_node) == NVML_SUCCESS)
        *is_coherent = true;
    else
        *is_coherent = code == NVML_ERROR_FUNCTION_NOT_FOUND && is_named_superchip(device);
    return NVML_SUCCESS;
}

nvmlReturn_t nvml_list_slices(struct nvml_device board, struct nvml_device slices[GPU_MAX_PARTS],
                              size_t *count)
{
    unsigned most = 0;
    nvmlReturn_t result = NVML_CALL_ON(board, nvmlDeviceGetMaxMigDeviceCount, &most);

    *count = 0;
    for (unsigned i = 0; i < most && *count < GPU_MAX_PARTS; i++) {
        struct nvml_device slice = {.nvml = board.nvml, .is_slice = true};
        nvmlReturn_t code =
            NVML_CALL_ON(board, nvmlDeviceGetMigDeviceHandleByIndex, i, &slice.handle);

        if (code == NVML_SUCCESS)
            slices[(*count)++] = slice;
        else if (code != NVML_ERROR_NOT_FOUND)
            result = code;
    }
    return result;
}

typedef typeof(nvmlDeviceGetComputeRunningProcesses_v3) process_lister;

struct process_kind {
    const char *newer, *older;
    bool draws;
};

nvmlReturn_t nvml_call_lister(struct nvml_device device, const char *name,
                              struct nvml_process_list *list)
{
    process_lister *lister = (process_lister *)dlsym(device.nvml, name);
    nvmlReturn_t code = NVML_ERROR_FUNCTION_NOT_FOUND;

    list->count = NVML_MAX_LISTED;
    gpu_call_begins(name);
    if (lister)
        code = lister(device.handle, &list->count, list->records);
    gpu_call_ends(code);
    list->count = MIN(list->count, NVML_MAX_LISTED);
    return code;
}

/* True if the driver wrote past the records that it counted, so that they are of the long kind. */
static bool overran(const struct nvml_process_list *list)
{
    const unsigned char *after = (const unsigned char *)&list->records[list->count];

    for (size_t i = 0; i < sizeof(list->records[0]); i++)
        if (after[i] != UNWRITTEN_BYTE)
            return true;
    return false;
}

static nvmlReturn_t list_kind(struct nvml_device device, const struct process_kind *kind,
                              struct gpu_processes *processes)
{
    struct nvml_process_list newer, older;
    const struct nvml_process_list *list = &newer;

    memset(&newer, UNWRITTEN_BYTE, sizeof(newer));

    nvmlReturn_t code = nvml_call_lister(device, kind->newer, &newer);
    bool in_doubt = code == NVML_SUCCESS && newer.count > 1 && overran(&newer);
    if (in_doubt || nvml_is_refusal(code)) {
        nvmlReturn_t older_code = nvml_call_lister(device, kind->older, &older);

        if (older_code == NVML_SUCCESS || !in_doubt) {
            code = older_code;
            list = &older;
        }
    }
    for (unsigned i = 0; code == NVML_SUCCESS && i < list->count; i++) {
        const nvmlProcessInfo_t *process = &list->records[i];
        struct gpu_process found = {.pid = (pid_t)process->pid, .draws = kind->draws};

        if (process->usedGpuMemory != (unsigned long long)NVML_VALUE_NOT_AVAILABLE)
            found.memory_bytes = reading_of(process->usedGpuMemory);
        gpu_processes_put(processes, found);
    }
    return code;
}

nvmlReturn_t nvml_list_compute_processes(struct nvml_device device, struct gpu_processes *processes)
{
    static const struct process_kind compute = {"nvmlDeviceGetComputeRunningProcesses_v3",
                                                "nvmlDeviceGetComputeRunningProcesses_v2", false};

    return list_kind(device, &compute, processes);
}

nvmlReturn_t nvml_list_other_processes(struct nvml_device device, struct gpu_processes *processes)
{
    static const struct process_kind graphics = {"nvmlDeviceGetGraphicsRunningProcesses_v3",
                                                 "nvmlDeviceGetGraphicsRunningProcesses_v2", true};
    static const struct process_kind mps = {"nvmlDeviceGetMPSComputeRunningProcesses_v3",
                                            "nvmlDeviceGetMPSComputeRunningProcesses_v2", false};
    nvmlReturn_t graphics_code = list_kind(device, &graphics, processes);
    nvmlReturn_t mps_code = list_kind(device, &mps, processes);

    if (graphics_code == NVML_SUCCESS || nvml_is_refusal(graphics_code))
        return mps_code;
    return graphics_code;
}
