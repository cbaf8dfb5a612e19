/* The simulated NVML: modes, memory errors and their repair, and links. */
#include "base/text.h"
#include "device.h"

static nvmlEnableState_t state_of(bool on)
{
    return on ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
}

nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t device, nvmlEnableState_t *mode)
{
    ENTER_BOARD(device);
    REPLAY(device, "", INTO(*mode));
    *mode = state_of(device->gpu->persistence > 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode)
{
    ENTER_BOARD(device);
    REPLAY(device, "", INTO(*mode));
    *mode = (nvmlComputeMode_t)device->gpu->compute_mode;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long *count)
{
    char with[32];

    ENTER_BOARD(device);
    REPLAY(device, text_format(with, sizeof(with), "%u,%u", type, counter), INTO(*count));

    const struct sim_gpu *gpu = device->gpu;
    double earlier = counter == NVML_AGGREGATE_ECC ? gpu->lifetime_uncorrected : 0;
    *count =
        (unsigned long long)(type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? gpu->corrected
                                                                      : gpu->uncorrected + earlier);
    return gpu->model->minor == 6 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS; /* a GeForce */
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned int *corrected,
                                       unsigned int *uncorrected, unsigned int *pending,
                                       unsigned int *failed)
{
    ENTER_BOARD(device);
    REPLAY(device, "", INTO(*corrected), INTO(*uncorrected), INTO(*pending), INTO(*failed));
    if (!remaps_rows(device->gpu) || device->gpu->slices > 0)
        return NVML_ERROR_NOT_SUPPORTED;
    *corrected = 0;
    *uncorrected = (unsigned int)device->gpu->remapped;
    *pending = device->gpu->remap_pending > 0;
    *failed = device->gpu->remap_failed > 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t device, nvmlEnableState_t *pending)
{
    ENTER_BOARD(device);
    REPLAY(device, "", INTO(*pending));
    *pending = state_of(device->gpu->retire_pending > 0);
    return remaps_rows(device->gpu) ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t device, nvmlEccSramErrorStatus_t *status)
{
    ENTER_BOARD(device);
    REPLAY(device, "", INTO(status->bThresholdExceeded));
    if (status->version != nvmlEccSramErrorStatus_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    status->bThresholdExceeded = device->gpu->sram_threshold > 0;
    return remaps_rows(device->gpu) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetRepairStatus(nvmlDevice_t device, nvmlRepairStatus_t *status)
{
    ENTER_BOARD(device);
    REPLAY(device, "", INTO(status->bChannelRepairPending), INTO(status->bTpcRepairPending));
    if (status->version != nvmlRepairStatus_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    status->bChannelRepairPending = device->gpu->repair_pending > 0;
    status->bTpcRepairPending = 0;
    return remaps_rows(device->gpu) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetUnrepairableMemoryFlag_v1(nvmlDevice_t device,
                                                    nvmlUnrepairableMemoryStatus_v1_t *status)
{
    ENTER_BOARD(device);
    REPLAY(device, "", INTO(status->bUnrepairableMemory));
    status->bUnrepairableMemory = device->gpu->unrepairable > 0;
    return remaps_rows(device->gpu) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t device, nvmlGpuFabricInfo_t *fabric)
{
    ENTER_BOARD(device);
    REPLAY(device, "", INTO(fabric->state), INTO(fabric->status));
    *fabric = (nvmlGpuFabricInfo_t){.state = (unsigned char)device->gpu->fabric_state,
                                    .status = (nvmlReturn_t)device->gpu->fabric_status};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t *fabric)
{
    ENTER_BOARD(device);

    bool has_summary = fabric->version == nvmlGpuFabricInfo_v3;
    if ((!has_summary && fabric->version != nvmlGpuFabricInfo_v2) ||
        fabric->version >> 24 > device->gpu->fabric_version)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (has_summary)
        REPLAY(device, "3", INTO(fabric->state), INTO(fabric->status), INTO(fabric->healthMask),
               INTO(fabric->healthSummary));
    REPLAY(device, "2", INTO(fabric->state), INTO(fabric->status), INTO(fabric->healthMask));
    fabric->state = (unsigned char)device->gpu->fabric_state;
    fabric->status = (nvmlReturn_t)device->gpu->fabric_status;
    fabric->healthMask = (unsigned int)device->gpu->fabric_mask;
    if (has_summary)
        fabric->healthSummary = (unsigned char)device->gpu->fabric_health;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceValidateInforom(nvmlDevice_t device)
{
    ENTER_BOARD(device);
    REPLAY(device, "", {0});
    return device->gpu->bad_inforom > 0 ? NVML_ERROR_CORRUPTED_INFOROM : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetInforomConfigurationChecksum(nvmlDevice_t device, unsigned int *checksum)
{
    ENTER_BOARD(device);
    *checksum = 0;
    REPLAY(device, "", {0});
    return device->gpu->bad_inforom > 0 ? NVML_ERROR_CORRUPTED_INFOROM : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned int link,
                                      nvmlEnableState_t *active)
{
    char with[16];

    ENTER_BOARD(device);
    REPLAY(device, text_format(with, sizeof(with), "%u", link), INTO(*active));
    if (link >= device->gpu->links)
        return device->gpu->links > 0 ? NVML_ERROR_INVALID_ARGUMENT : NVML_ERROR_NOT_SUPPORTED;
    *active = state_of(link < device->gpu->links_up);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned int *lanes)
{
    ENTER_BOARD(device);
    REPLAY(device, "", INTO(*lanes));
    *lanes = (unsigned int)device->gpu->lanes;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned int *lanes)
{
    ENTER_BOARD(device);
    REPLAY(device, "", INTO(*lanes));
    *lanes = (unsigned int)device->gpu->max_lanes;
    return NVML_SUCCESS;
}
