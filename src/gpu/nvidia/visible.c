/* Which of NVIDIA's GPUs CUDA would show a program, and in which order. */
#include "gpu/nvidia/nvidia.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "gpu/nvidia/cuda_api.h"

/* Return true if CUDA numbers these GPUs in the order of the bus.  It puts the fastest first unless
 * told otherwise, and breaks ties by PCI address. */
static bool ordinals_follow_pci(char *const *environment, const struct gpu_order *order)
{
    const char *rule = text_variable(environment, "CUDA_DEVICE_ORDER");
    const char *model = NULL;

    if (rule && strcmp(rule, "PCI_BUS_ID") == 0)
        return true;
    for (size_t i = 0; i < order->count; i++) {
        const struct gpu *gpu = gpu_order_at(order, i);

        /* One that hangs has not given its model, and would hang CUDA too. */
        if (gpu->state == GPU_HUNG)
            continue;
        if (model && strcmp(gpu->model, model) != 0)
            return false;
        model = gpu->model;
    }
    return true;
}

static bool read_address(void *cuda, int ordinal, char pci[GPU_PCI_SIZE])
{
    char text[32];
    CUdevice device;

    return CUDA_TRY(cuda, cuDeviceGet, &device, ordinal) &&
           CUDA_TRY(cuda, cuDeviceGetPCIBusId, text, sizeof(text), device) &&
           gpu_parse_pci(text, pci);
}

/* Sort `order` as CUDA does, since only CUDA knows which GPU it thinks fastest.  Asking it makes no
 * context on any of them, but changes our environment.  Return false if it cannot be asked. */
static bool ask_cuda_for_order(const struct gpu_options *options, struct gpu_order *order)
{
    void *cuda = nvidia_load(options->driver_dir, "libcuda.so.1", NULL);
    struct gpu_order sorted = {.inventory = order->inventory};
    int count;

    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("CUDA_DEVICE_ORDER");
    if (!cuda || !CUDA_TRY(cuda, cuInit, 0) || !CUDA_TRY(cuda, cuDeviceGetCount, &count))
        return false;
    for (int ordinal = 0; ordinal < count && sorted.count < order->count; ordinal++) {
        char pci[GPU_PCI_SIZE];

        if (!read_address(cuda, ordinal, pci))
            return false;
        for (size_t i = 0; i < order->count; i++)
            if (strcmp(gpu_order_at(order, i)->pci, pci) == 0)
                gpu_order_add(&sorted, order->refs[i].gpu, order->refs[i].parts);
    }
    if (sorted.count != order->count)
        return false;
    *order = sorted;
    return true;
}

/* Return true if the value picks other GPUs when they are numbered otherwise.  It does not if it
 * names them all, or names them by UUID. */
static bool order_matters(const char *value, const struct gpu_order *order)
{
    struct gpu_order plain = *order;
    struct gpu_order rotated = *order;

    for (size_t i = 0; i < order->count; i++)
        rotated.refs[i] = order->refs[(i + 1) % order->count];
    gpu_order_filter(&plain, value);
    gpu_order_filter(&rotated, value);
    if (plain.count >= order->count)
        return false;
    for (size_t i = 0; i < plain.count; i++)
        if (plain.refs[i].gpu != rotated.refs[i].gpu)
            return true;
    return false;
}

void nvidia_keep_visible(struct gpu_inventory *inventory, const struct gpu_options *options,
                         char *const *environment, struct gpu_order *order)
{
    const char *given = text_variable(environment, "CUDA_VISIBLE_DEVICES");

    if (!given)
        return;

    AUTO_FREE char *value = memory_copy_text(given); /* asking CUDA changes the environment */
    if (!ordinals_follow_pci(environment, order) && order_matters(value, order) &&
        !ask_cuda_for_order(options, order))
        inventory_problem(
            inventory, "this node has GPUs of several models, and CUDA could not be asked how it "
                       "numbers them, so the wrong one may be measured; set "
                       "CUDA_DEVICE_ORDER=PCI_BUS_ID or use --devices");
    gpu_order_filter(order, value);
}
