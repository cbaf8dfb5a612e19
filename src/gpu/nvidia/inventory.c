/* Which GPUs NVIDIA's driver has taken: by its files in /proc, and by its library. */
#include "gpu/health_backend.h"

#include <string.h>

#include "base/fs.h"
#include "base/text.h"

enum { INFORMATION_SIZE = 2048 };

static void copy_field(char *to, size_t size, const char *text, const char *key)
{
    text_copy_until(to, size, text_field(text, key) ?: "", '\n');
    text_trim(to);
}

static bool has_mig_instances(int root, uint64_t minor)
{
    AUTO_NAMES struct fs_names instances = {0};
    char dir[FS_PATH_SIZE];

    text_format(dir, sizeof(dir), "proc/driver/nvidia/capabilities/gpu%u/mig", (unsigned)minor);
    fs_list(root, dir, "gi", &instances, NULL);
    return instances.count > 0;
}

/* False if the GPU is excluded. */
static bool read_information(int root, const char *pci, char text[INFORMATION_SIZE])
{
    char dir[FS_PATH_SIZE];

    fs_read(root, text_format(dir, sizeof(dir), NVIDIA_PROC_GPUS "/%s", pci), "information", text,
            INFORMATION_SIZE, NULL);
    return !text_after(text_field(text, "GPU Excluded:") ?: "", "Yes");
}

bool nvidia_is_excluded(int root, const char *pci)
{
    char text[INFORMATION_SIZE];

    return !read_information(root, pci, text);
}

bool nvidia_count(int root, struct gpu_census *census)
{
    AUTO_NAMES struct fs_names gpus = {0};
    bool any_mig = false;

    driver_note_call(&census->errors, "/" NVIDIA_PROC_GPUS);
    fs_list(root, NVIDIA_PROC_GPUS, "", &gpus, NULL);
    for (size_t i = 0; i < gpus.count; i++) {
        char text[INFORMATION_SIZE], pci[GPU_PCI_SIZE];
        struct gpu_board *board;

        if (!gpu_parse_pci(gpus.names[i], pci) || !read_information(root, gpus.names[i], text) ||
            !(board = census_board(census, GPU_BY_NVIDIA, pci)))
            continue;

        struct reading minor = text_field_number(text, "Device Minor:");
        board->driven = minor.known;
        copy_field(board->model, sizeof(board->model), text, "Model:");
        copy_field(board->uuid, sizeof(board->uuid), text, "GPU UUID:");
        if (!minor.known)
            continue;
        text_format(board->device, sizeof(board->device), "/dev/nvidia%u", (unsigned)minor.value);
        any_mig |= has_mig_instances(root, minor.value);
    }
    return any_mig;
}

static void describe(struct nvml_device device, struct gpu_board *board)
{
    unsigned minor, mode = NVML_DEVICE_MIG_DISABLE, pending;
    struct nvml_device slices[GPU_MAX_PARTS] = {0};

    board->driven = true;
    NVML_CALL_ON(device, nvmlDeviceGetName, board->model, sizeof(board->model));
    NVML_CALL_ON(device, nvmlDeviceGetUUID, board->uuid, sizeof(board->uuid));
    if (NVML_CALL_ON(device, nvmlDeviceGetMinorNumber, &minor) == NVML_SUCCESS)
        text_format(board->device, sizeof(board->device), "/dev/nvidia%u", minor);
    NVML_CALL_ON(device, nvmlDeviceGetMigMode, &mode, &pending);
    if (mode == NVML_DEVICE_MIG_ENABLE)
        nvml_list_slices(device, slices, &board->slice_count);
    for (size_t i = 0; i < board->slice_count; i++)
        NVML_CALL_ON(slices[i], nvmlDeviceGetUUID, board->slices[i], GPU_SLICE_UUID_SIZE);
}

void nvidia_count_by_driver(const struct gpu_options *options, struct gpu_census *census)
{
    struct driver_errors *errors = &census->errors;
    void *nvml = nvidia_start_noting(options, errors);
    unsigned count = 0;

    if (!nvml || !NVML_ASK(errors, nvml, nvmlDeviceGetCount_v2, &count))
        return;
    for (unsigned i = 0; i < count; i++) {
        char pci[GPU_PCI_SIZE];
        nvmlPciInfo_t address = {0};
        nvmlDevice_t device = NULL;

        if (!NVML_ASK(errors, nvml, nvmlDeviceGetHandleByIndex_v2, i, &device) ||
            !NVML_ASK(errors, nvml, nvmlDeviceGetPciInfo_v3, device, &address))
            continue;
        gpu_format_pci(pci, address.domain, address.bus, address.device, 0);

        struct gpu_board *board = census_board(census, GPU_BY_NVIDIA, pci);
        driver_note_call(errors, "asking for a GPU's name and slices");
        if (board)
            describe((struct nvml_device){.nvml = nvml, .handle = device}, board);
    }
}
