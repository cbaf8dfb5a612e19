#include "live/collect/devices.h"

#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "health/survey.h"

static void select_slices(struct gpu *gpu, uint32_t slices)
{
    gpu->selected = true;
    for (size_t i = 0; i < gpu->part_count; i++)
        gpu->parts[i].selected = slices == 0 || slices >> i & 1;
}

static struct cap_device *add(struct devices *devices, struct gpu *gpu, const char *slice)
{
    struct cap_device *device = &devices->of[devices->count];
    uint32_t slices = 0;

    for (size_t i = 0; i < gpu->part_count; i++)
        slices |= (uint32_t)(slice && strcmp(gpu->parts[i].uuid, slice) == 0) << i;
    if (devices->count == NODE_GRES_MAX || (slice && slices == 0))
        return NULL;
    select_slices(gpu, slices);
    gpu->memory_total_bytes = (struct reading){0};
    gpu_prepare(&devices->list, gpu);
    *device = (struct cap_device){
        .number = gpu->index,
        .usable_bytes = {gpu->memory_total_bytes.known,
                         rise(gpu->memory_reserved_bytes, gpu->memory_total_bytes.value)},
        .runs_cuda = gpu_runs_cuda(gpu),
        .is_slice = slice != NULL,
    };
    text_copy(device->uuid, sizeof(device->uuid), slice ?: gpu->uuid);
    text_copy(device->pci, sizeof(device->pci), gpu->pci);
    devices->gpus[devices->count] = gpu;
    devices->slices[devices->count++] = slices;
    return device;
}

static void add_offered(struct devices *devices, struct gpu *gpu, const struct offered *offered,
                        size_t index, const struct node_sharing *sharing)
{
    const struct choice *choice = &offered->choice;
    struct cap_device *device = add(
        devices, gpu, choice->slices ? choice->board->slices[__builtin_ctz(choice->slices)] : NULL);

    if (!device)
        return;
    device->index = reading_of(index);
    for (enum node_sharing_kind kind = 0; kind < SHARING_KIND_COUNT; kind++)
        device->parts[kind] = node_sharing_parts(
            sharing, kind, index, *offered->file ? offered->file : choice->board->device);
}

void devices_open(struct devices *devices, const struct settings *settings)
{
    static struct survey survey;
    static struct offered offered[NODE_GRES_MAX];
    static struct node_sharing sharing;
    const struct gpu_options options = {fs_open_root(settings->sys_root, NULL),
                                        fs_open_root("/proc", NULL), settings->driver_dir};

    survey_take(settings, true, &survey);
    node_sharing_read(settings->slurm_conf, settings_node_name(), &sharing, NULL);
    gpu_list_open(&devices->list, &options);

    size_t count = survey_offered(&survey, options.root, offered);
    for (size_t g = 0; g < devices->list.count; g++) {
        struct gpu *gpu = devices->list.gpus[g];
        size_t before = devices->count;

        for (size_t i = 0; i < count && gpu->allowed; i++)
            if (offered[i].choice.board && strcmp(offered[i].choice.board->pci, gpu->pci) == 0)
                add_offered(devices, gpu, &offered[i], i, &sharing);
        if (gpu->allowed && devices->count == before)
            add(devices, gpu, NULL);
    }
}

void devices_select(struct devices *devices, size_t which)
{
    select_slices(devices->gpus[which], devices->slices[which]);
}
