/* Finding NVIDIA GPUs and their MIG slices, and which of them CUDA would show a program. */
#include "gpu/nvidia/nvidia.h"

#include <string.h>

#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"
#include "gpu/nvidia/cuda_api.h"

static void add_slice(struct gpu *gpu, struct nvml_device slice)
{
    struct nvidia_state *state = gpu->state;
    struct gpu_part *part = &gpu->parts[gpu->part_count];
    unsigned instance, compute;

    state->slices[gpu->part_count++] = slice;
    part->allowed = true;
    NVML_CALL_ON(slice, nvmlDeviceGetUUID, part->uuid, sizeof(part->uuid));

    /* The name that drivers before 470 gave a slice, and that CUDA still takes. */
    if (NVML_CALL_ON(slice, nvmlDeviceGetGpuInstanceId, &instance) != NVML_SUCCESS)
        return;
    part->instance = reading_of(instance);
    if (NVML_CALL_ON(slice, nvmlDeviceGetComputeInstanceId, &compute) == NVML_SUCCESS)
        text_format(part->alias, sizeof(part->alias), "MIG-%s/%u/%u", gpu->uuid, instance, compute);
}

static void find_slices(struct gpu *gpu)
{
    const struct nvidia_state *state = gpu->state;
    unsigned mode = NVML_DEVICE_MIG_DISABLE, pending;
    struct nvml_device slices[GPU_MAX_PARTS];
    size_t count;

    NVML_CALL_ON(state->board, nvmlDeviceGetMigMode, &mode, &pending);
    if (mode != NVML_DEVICE_MIG_ENABLE)
        return;

    /* The driver hides the slices that our cgroup may not open. */
    gpu->parts_hidden = true;
    nvml_list_slices(state->board, slices, &count);
    for (size_t i = 0; i < count; i++)
        add_slice(gpu, slices[i]);
}

static void describe(struct gpu *gpu, int root)
{
    const struct nvidia_state *state = gpu->state;
    nvmlPciInfo_t pci;
    unsigned minor;

    NVML_CALL(state->board.nvml, nvmlSystemGetDriverVersion, gpu->driver, sizeof(gpu->driver));
    NVML_CALL_ON(state->board, nvmlDeviceGetName, gpu->model, sizeof(gpu->model));
    NVML_CALL_ON(state->board, nvmlDeviceGetUUID, gpu->uuid, sizeof(gpu->uuid));
    if (NVML_CALL_ON(state->board, nvmlDeviceGetPciInfo_v3, &pci) == NVML_SUCCESS)
        gpu_format_pci(gpu->pci, pci.domain, pci.bus, pci.device, 0);

    gpu->allowed = true;
    if (NVML_CALL_ON(state->board, nvmlDeviceGetMinorNumber, &minor) == NVML_SUCCESS)
        gpu->allowed = gpu_device_allowed(
            root, text_format(gpu->device, sizeof(gpu->device), "/dev/nvidia%u", minor) + 1);
    find_slices(gpu);
}

/* Returns the library, started, or NULL.  On a node without the driver that is no problem, even
 * if the library is there: a cluster's nodes often share one image. */
static void *start_nvml(struct gpu_list *list)
{
    const struct gpu_options *options = &list->options;
    bool expected = *options->driver_dir || fs_exists(options->root, "proc/driver/nvidia", NULL);
    struct err err;
    void *nvml = nvidia_load(options->driver_dir, "libnvidia-ml.so.1", &err);

    if (!nvml) {
        if (expected)
            gpu_problem(list,
                        "cannot load NVIDIA's library: %s; DriverDir= in gpuward.conf names "
                        "its folder, and a container needs --nv or --gpus",
                        err.text);
        return NULL;
    }

    nvmlReturn_t code = NVML_CALL(nvml, nvmlInit_v2);
    if (code != NVML_SUCCESS && (expected || code != NVML_ERROR_DRIVER_NOT_LOADED))
        gpu_problem(list, "NVML did not start: %s", nvml_explain(code));
    return code == NVML_SUCCESS ? nvml : NULL;
}

void nvidia_find(struct gpu_list *list)
{
    void *nvml = start_nvml(list);
    unsigned count = 0;

    if (!nvml)
        return;

    nvmlReturn_t code = NVML_CALL(nvml, nvmlDeviceGetCount_v2, &count);
    if (code != NVML_SUCCESS)
        gpu_problem(list, "NVML cannot count the GPUs: %s", nvml_explain(code));
    for (unsigned i = 0; i < count; i++) {
        struct gpu *gpu = gpu_add(list, &gpu_nvidia, sizeof(struct nvidia_state));

        if (!gpu)
            return;

        /* One that we cannot reach stays in the list, not allowed, to keep the indexes true. */
        struct nvidia_state *state = gpu->state;
        state->board.nvml = nvml;
        code = NVML_CALL(nvml, nvmlDeviceGetHandleByIndex_v2, i, &state->board.handle);
        if (code == NVML_SUCCESS)
            describe(gpu, list->options.root);
        else if (code != NVML_ERROR_NO_PERMISSION)
            gpu_problem(list, "NVIDIA GPU %u cannot be reached: %s", i, nvml_explain(code));
    }
}

/* CUDA puts the fastest GPU first unless told otherwise, and breaks ties by PCI address. */
static bool ordinals_follow_pci(char *const *environment, const struct gpu_order *order)
{
    const char *rule = text_variable(environment, "CUDA_DEVICE_ORDER");

    if (rule && strcmp(rule, "PCI_BUS_ID") == 0)
        return true;
    for (size_t i = 1; i < order->count; i++)
        if (strcmp(order->devices[i].gpu->model, order->devices[0].gpu->model) != 0)
            return false;
    return true;
}

/* Only CUDA knows which GPU it thinks fastest.  Asking it makes no context on any of them. */
static bool ask_cuda_for_order(const struct gpu_list *list, struct gpu_order *order)
{
    void *cuda = nvidia_load(list->options.driver_dir, "libcuda.so.1", NULL);
    struct gpu_order sorted = {0};
    int count;

    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("CUDA_DEVICE_ORDER");
    if (!cuda || !CUDA_TRY(cuda, cuInit, 0) || !CUDA_TRY(cuda, cuDeviceGetCount, &count))
        return false;
    for (int ordinal = 0; ordinal < count && sorted.count < order->count; ordinal++) {
        char text[32], pci[GPU_PCI_SIZE];
        CUdevice device;

        if (!CUDA_TRY(cuda, cuDeviceGet, &device, ordinal) ||
            !CUDA_TRY(cuda, cuDeviceGetPCIBusId, text, sizeof(text), device) ||
            !gpu_parse_pci(text, pci))
            return false;
        for (size_t i = 0; i < order->count; i++)
            if (strcmp(order->devices[i].gpu->pci, pci) == 0)
                sorted.devices[sorted.count++] = order->devices[i];
    }
    if (sorted.count == order->count)
        *order = sorted;
    return sorted.count == order->count;
}

/* Does it matter how the GPUs are numbered?  Not if the value names them all, or by UUID. */
static bool order_matters(const char *value, const struct gpu_order *order)
{
    struct gpu_order plain = *order, rotated = {.count = order->count};

    for (size_t i = 0; i < order->count; i++)
        rotated.devices[i] = order->devices[(i + 1) % order->count];
    gpu_order_filter(&plain, value);
    gpu_order_filter(&rotated, value);
    return plain.count < order->count &&
           memcmp(plain.devices, rotated.devices, plain.count * sizeof(plain.devices[0])) != 0;
}

void nvidia_visible(struct gpu_list *list, char *const *environment, struct gpu_order *order)
{
    const char *given = text_variable(environment, "CUDA_VISIBLE_DEVICES");
    char *value = given ? memory_copy_text(given) : NULL; /* asking CUDA changes the environment */

    if (!ordinals_follow_pci(environment, order) && order_matters(value, order) &&
        !ask_cuda_for_order(list, order))
        gpu_problem(list,
                    "this node has GPUs of several models, and CUDA could not be asked how it "
                    "numbers them, so the wrong one may be measured; set "
                    "CUDA_DEVICE_ORDER=PCI_BUS_ID or use --devices");
    gpu_order_filter(order, value);
    free(value);
}
