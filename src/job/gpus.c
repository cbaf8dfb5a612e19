#include "job/gpus.h"

#include <string.h>

#include "base/fs.h"
#include "base/text.h"

struct job_gpus job_gpus_of(char *const *environment, bool numbered_step)
{
    const char *list =
        text_variable(environment, numbered_step ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS");
    struct reading count = text_number(text_variable(environment, "SLURM_GPUS_ON_NODE") ?: "");
    struct job_gpus held = {0};

    for (char entry[32]; list && text_take_entry(&list, entry, sizeof(entry));) {
        struct reading id = text_number(entry);

        held.ids |= id.known && id.value < GPU_MAX ? UINT64_C(1) << id.value : 0;
        held.count += id.known;
    }
    if (held.count > 0 && count.value > held.count)
        held = (struct job_gpus){0, count.value};
    return held;
}

/* NVML leaves out the GPUs that we may not open, but the driver's folder lists them all. */
static uint64_t rank_on_bus(const struct gpu_list *list, const struct gpu *gpu)
{
    AUTO_NAMES struct fs_names all = {0};
    uint64_t rank = 0;

    if (gpu_runs_cuda(gpu))
        fs_list(list->options.root, "proc/driver/nvidia/gpus", "", &all, NULL);
    for (size_t i = 0; i < all.count; i++)
        rank += strcmp(all.names[i], gpu->pci) < 0;
    for (size_t i = 0; i < list->count && all.count == 0; i++)
        rank += list->gpus[i]->backend == gpu->backend && strcmp(list->gpus[i]->pci, gpu->pci) < 0;
    return rank;
}

uint64_t job_gpu_id(const struct node_gres *gres, const struct gpu_list *list,
                    const struct gpu *gpu)
{
    uint64_t rank = 0;

    if (gres->order == GRES_ORDER_BY_BUS)
        return rank_on_bus(list, gpu);
    for (size_t i = 0; i < gres->file_count; i++)
        if (strcmp(gres->files[i], gpu->device) == 0)
            return i;
    if (gpu_runs_cuda(gpu) && gres->file_count > 0)
        return GPU_MAX;
    if (text_after(gpu->device, "/dev/nvidia"))
        return text_number(gpu->device + strlen("/dev/nvidia")).value;
    for (size_t i = 0; i < list->count; i++)
        rank += list->gpus[i]->backend == gpu->backend &&
                strverscmp(list->gpus[i]->device, gpu->device) < 0;
    return rank;
}

uint64_t job_gpus_in(struct job_gpus held, const struct gpu_list *list)
{
    static struct node_gres gres;
    uint64_t allowed = 0, named = 0;

    for (size_t i = 0; i < list->count; i++)
        allowed |= (uint64_t)list->gpus[i]->allowed << i;
    if (held.count >= (uint64_t)__builtin_popcountll(allowed))
        return allowed;
    if (held.ids != 0 && !*gres.sources && getenv("SLURMD_NODENAME"))
        node_gres_read(NULL, getenv("SLURMD_NODENAME"), &gres, NULL);
    for (size_t i = 0; i < list->count && held.ids != 0; i++) {
        uint64_t id = job_gpu_id(&gres, list, list->gpus[i]);

        named |= (uint64_t)(id < GPU_MAX && held.ids >> id & 1) << i;
    }
    return allowed & named;
}
