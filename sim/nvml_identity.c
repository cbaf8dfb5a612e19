/* The simulated NVML: starting it, and finding and naming devices. */
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "device.h"

static struct nvmlDevice_st handles[SIM_MAX_GPUS][1 + SIM_MAX_SLICES];
static size_t visible_count;
static bool started;

nvmlReturn_t nvml_enter(const char *call, nvmlDevice_t device)
{
    if (!started)
        return NVML_ERROR_UNINITIALIZED;
    return device ? (nvmlReturn_t)sim_enter(call, device->gpu) : NVML_ERROR_INVALID_ARGUMENT;
}

static nvmlReturn_t give_text(char *to, unsigned int length, const char *text)
{
    if (strlen(text) >= length)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    text_copy(to, length, text);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    const struct scenario *scenario = scenario_get();
    nvmlReturn_t code =
        scenario ? (nvmlReturn_t)sim_enter(__func__, NULL) : NVML_ERROR_DRIVER_NOT_LOADED;

    if (code != NVML_SUCCESS || started)
        return code;
    for (size_t i = 0; i < scenario->gpu_count; i++) {
        if (!sim_gpu_visible(scenario, &scenario->gpus[i]))
            continue;
        for (size_t k = 0; k <= SIM_MAX_SLICES; k++)
            handles[visible_count][k] =
                (struct nvmlDevice_st){&scenario->gpus[i], k > 0, rise(1, k)};
        visible_count++;
    }
    started = true;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    return started ? (nvmlReturn_t)sim_enter(__func__, NULL) : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length)
{
    if (!started)
        return NVML_ERROR_UNINITIALIZED;
    return (nvmlReturn_t)sim_enter(__func__, NULL)
               ?: give_text(version, length, scenario_get()->version);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count)
{
    *count = (unsigned int)visible_count;
    return started ? (nvmlReturn_t)sim_enter(__func__, NULL) : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device)
{
    nvmlDevice_t board = index < visible_count ? &handles[index][0] : NULL;

    ENTER(board);
    if (handles[index][0].gpu->denied > 0)
        return NVML_ERROR_NO_PERMISSION;
    *device = board;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *pci, nvmlDevice_t *device)
{
    for (size_t i = 0; i < visible_count; i++) {
        char own[32];

        if (strcasecmp(pci, sim_gpu_pci(handles[i][0].gpu, own, sizeof(own))) != 0)
            continue;
        ENTER(&handles[i][0]);
        *device = &handles[i][0];
        return handles[i][0].gpu->denied > 0 ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
    }
    return started ? NVML_ERROR_NOT_FOUND : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    for (size_t i = 0; i < visible_count; i++) {
        const struct sim_gpu *gpu = handles[i][0].gpu;

        for (size_t k = 0; k <= SIM_MAX_SLICES && (k == 0 || (double)k <= gpu->slices); k++) {
            char own[64];

            if (strcmp(uuid, k == 0 ? gpu->uuid : sim_slice_uuid(gpu, k - 1, own, sizeof(own))) !=
                0)
                continue;
            ENTER(&handles[i][k]);
            *device = &handles[i][k];
            return gpu->denied > 0 ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
        }
    }
    return started ? NVML_ERROR_NOT_FOUND : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length)
{
    char text[64];

    ENTER(device);
    return give_text(name, length,
                     text_format(text, sizeof(text), "Simulated %s", device->gpu->model->name));
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length)
{
    char text[64];

    ENTER(device);
    if (!device->is_slice)
        return give_text(uuid, length, device->gpu->uuid);
    return give_text(uuid, length, sim_slice_uuid(device->gpu, device->slice, text, sizeof(text)));
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned int *minor)
{
    ENTER_BOARD(device);
    *minor = (unsigned int)device->gpu->minor;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    ENTER_BOARD(device);
    *pci = (nvmlPciInfo_t){.bus = (unsigned int)device->gpu->bus, .pciDeviceId = 0x10de};
    sim_gpu_pci(device->gpu, pci->busIdLegacy, sizeof(pci->busIdLegacy));
    text_format(pci->busId, sizeof(pci->busId), "00000000:%02X:00.0", pci->bus);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    ENTER(device);
    *major = device->gpu->model->major;
    *minor = device->gpu->model->minor;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned int *current, unsigned int *pending)
{
    ENTER_BOARD(device);
    if (device->gpu->model->major < 8 || device->gpu->model->minor != 0)
        return NVML_ERROR_NOT_SUPPORTED;
    *current = device->gpu->slices != 0 ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    *pending = device->gpu->mig_pending > 0 ? !*current : *current;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned int *count)
{
    ENTER_BOARD(device);
    *count = SIM_MAX_SLICES;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned int index,
                                                 nvmlDevice_t *slice)
{
    ENTER_BOARD(device);
    if (index >= SIM_MAX_SLICES || index >= device->gpu->slices)
        return NVML_ERROR_NOT_FOUND;
    *slice = device + 1 + index;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t slice, unsigned int *id)
{
    ENTER(slice);
    *id = (unsigned int)slice->slice + 7; /* real ids are not the slices' indexes either */
    return slice->is_slice ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t slice, unsigned int *id)
{
    ENTER(slice);
    *id = 0;
    return slice->is_slice ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}
