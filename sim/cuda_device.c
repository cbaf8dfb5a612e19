/* The simulated CUDA: devices.  It numbers them as CUDA does by default, the fastest first and then
 * by PCI address, and then applies $CUDA_VISIBLE_DEVICES. */
#include <string.h>

#include "base/text.h"
#include "cuda_state.h"

struct device_list {
    struct cuda_device at[SIM_MAX_GPUS];
    int count;
};

static struct device_list devices;
static bool started;

const struct cuda_device *cuda_device(CUdevice ordinal)
{
    return ordinal >= 0 && ordinal < devices.count ? &devices.at[ordinal] : NULL;
}

static int fastest_first(const void *a, const void *b)
{
    const struct sim_gpu *left = ((const struct cuda_device *)a)->gpu,
                         *right = ((const struct cuda_device *)b)->gpu;

    return right->model->major - left->model->major ?: (int)(left->bus - right->bus);
}

/* Does `entry` name this device, which has this ordinal, or one of its slices? */
static bool is_named(struct cuda_device *device, int ordinal, const char *entry)
{
    struct reading number = text_number(entry);
    char uuid[64];

    if (number.known || !*entry)
        return number.known && number.value == (uint64_t)ordinal;
    for (size_t slice = 0; (double)slice < device->gpu->slices; slice++) {
        if (text_after(sim_slice_uuid(device->gpu, slice, uuid, sizeof(uuid)), entry)) {
            device->slice = slice;
            return true;
        }
    }
    return text_after(device->gpu->uuid, entry) != NULL;
}

/* The first entry that names nothing ends the list. */
static struct device_list keep_named(struct device_list *all, const char *names)
{
    struct device_list kept = {0};

    for (char entry[64]; names && kept.count < SIM_MAX_GPUS;) {
        int ordinal = 0;

        text_copy_until(entry, sizeof(entry), names, ',');
        while (ordinal < all->count && !is_named(&all->at[ordinal], ordinal, entry))
            ordinal++;
        if (ordinal == all->count)
            break;
        kept.at[kept.count++] = all->at[ordinal];
        names = strchr(names, ',') ? strchr(names, ',') + 1 : NULL;
    }
    return kept;
}

CUresult cuInit(unsigned int flags)
{
    const struct scenario *scenario = scenario_get();
    const char *names = getenv("CUDA_VISIBLE_DEVICES");
    CUresult code = flags == 0 ? (CUresult)sim_enter(__func__, NULL) : CUDA_ERROR_INVALID_VALUE;
    struct device_list all = {0};

    if (code != CUDA_SUCCESS || started)
        return code;
    for (size_t i = 0; scenario && i < scenario->gpu_count; i++) {
        const struct sim_gpu *gpu = &scenario->gpus[i];

        if (sim_gpu_visible(scenario, gpu) && gpu->denied == 0 && gpu->slices >= 0)
            all.at[all.count++].gpu = gpu;
    }
    qsort(all.at, (size_t)all.count, sizeof(all.at[0]), fastest_first);
    devices = names ? keep_named(&all, names) : all;
    started = devices.count > 0;
    return started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = devices.count;
    return started ? (CUresult)sim_enter(__func__, NULL) : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    if (!cuda_device(ordinal))
        return started ? CUDA_ERROR_INVALID_DEVICE : CUDA_ERROR_NOT_INITIALIZED;
    *device = ordinal;
    return (CUresult)sim_enter(__func__, cuda_device(ordinal)->gpu);
}

CUresult cuDeviceGetPCIBusId(char *pci, int length, CUdevice device)
{
    if (!cuda_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    sim_gpu_pci(cuda_device(device)->gpu, pci, (size_t)length);
    return (CUresult)sim_enter(__func__, cuda_device(device)->gpu);
}
