/* The simulated libcuda.so.1.  It numbers devices as CUDA does by default: the fastest first, then
 * by PCI address. */
#include "base/text.h"
#include "gpu/cuda_api.h"
#include "scenario.h"

static const struct sim_gpu *devices[SIM_MAX_GPUS];
static int device_count;

static int fastest_first(const void *a, const void *b)
{
    const struct sim_gpu *left = *(const struct sim_gpu *const *)a,
                         *right = *(const struct sim_gpu *const *)b;

    return right->model->major - left->model->major ?: (int)(left->bus - right->bus);
}

CUresult cuInit(unsigned int flags)
{
    const struct scenario *scenario = scenario_get();
    CUresult code = (CUresult)sim_enter(__func__, NULL);

    (void)flags;
    device_count = 0;
    for (size_t i = 0; scenario && i < scenario->gpu_count; i++)
        if (sim_gpu_visible(scenario, &scenario->gpus[i]) && scenario->gpus[i].denied == 0)
            devices[device_count++] = &scenario->gpus[i];
    qsort(devices, (size_t)device_count, sizeof(void *), fastest_first);
    return code ?: device_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = device_count;
    return (CUresult)sim_enter(__func__, NULL);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    if (ordinal < 0 || ordinal >= device_count)
        return CUDA_ERROR_INVALID_DEVICE;
    *device = ordinal;
    return (CUresult)sim_enter(__func__, devices[ordinal]);
}

CUresult cuDeviceGetPCIBusId(char *pci, int length, CUdevice device)
{
    if (device < 0 || device >= device_count)
        return CUDA_ERROR_INVALID_DEVICE;
    text_format(pci, (size_t)length, "0000:%02X:00.0", (unsigned int)devices[device]->bus);
    return (CUresult)sim_enter(__func__, devices[device]);
}
