#include "job/gpus.h"

#include <string.h>

#include "base/text.h"
#include "job/slurm_gpus.h"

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

/* NVML leaves out the GPUs that we may not open, and a census those whose health it cannot read. */
static void count_all(const struct node_gres *gres, const struct gpu_list *list,
                      struct gpu_census *census)
{
    *census = (struct gpu_census){0};
    gpu_census_take(&list->options, MAX(gres->expected.value, list->count), false, census);
    if (census->count > 0)
        return;
    for (; census->count < list->count; census->count++) {
        const struct gpu *gpu = list->gpus[census->count];
        struct gpu_board *board = &census->boards[census->count];

        board->driven = true;
        text_copy(board->pci, sizeof(board->pci), gpu->pci);
        text_copy(board->model, sizeof(board->model), gpu->model);
        text_copy(board->device, sizeof(board->device), gpu->device);
    }
}

void job_gpus_number(const struct node_gres *gres, const struct gpu_list *list,
                     uint64_t gpus_by_id[GPU_MAX])
{
    static struct gpu_census census;
    static struct offered offered[NODE_GRES_MAX];

    count_all(gres, list, &census);

    size_t count = offered_list(&(struct node_facts){gres, &census, list->options.root}, offered);
    for (size_t id = 0; id < GPU_MAX; id++) {
        const struct gpu_board *board = id < count ? offered[id].choice.board : NULL;

        gpus_by_id[id] = 0;
        for (size_t i = 0; board && i < list->count; i++)
            gpus_by_id[id] |= (uint64_t)(strcmp(list->gpus[i]->pci, board->pci) == 0) << i;
    }
}

/* Every task of a step asks, so the answer is kept. */
static const uint64_t *numbers_here(const struct gpu_list *list)
{
    static struct node_gres gres;
    static uint64_t gpus_by_id[GPU_MAX];
    static bool known;

    if (known)
        return gpus_by_id;
    if (getenv("SLURMD_NODENAME"))
        node_gres_read(NULL, getenv("SLURMD_NODENAME"), &gres, NULL);
    job_gpus_number(&gres, list, gpus_by_id);
    known = true;
    return gpus_by_id;
}

uint64_t job_gpus_in(struct job_gpus held, const struct gpu_list *list)
{
    uint64_t allowed = 0, named = 0;

    for (size_t i = 0; i < list->count; i++)
        allowed |= (uint64_t)list->gpus[i]->allowed << i;
    if (held.count >= (uint64_t)__builtin_popcountll(allowed))
        return allowed;
    for (size_t id = 0; id < GPU_MAX; id++)
        named |= held.ids >> id & 1 ? numbers_here(list)[id] : 0;
    return allowed & named;
}
