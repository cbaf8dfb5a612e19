#include "job/gpus.h"

#include <string.h>

#include "base/text.h"

enum { FIRST_RENDER_NODE = 128 };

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

/* Slurm numbers a node's GPUs in the order of their device files. */
static uint64_t id_bit(const struct gpu *gpu)
{
    struct reading number = text_number(gpu->device + strcspn(gpu->device, "0123456789"));
    uint64_t id = number.value % FIRST_RENDER_NODE;

    return number.known && id < GPU_MAX ? UINT64_C(1) << id : 0;
}

uint64_t job_gpus_in(struct job_gpus held, const struct gpu_list *list)
{
    uint64_t allowed = 0, named = 0;

    for (size_t i = 0; i < list->count; i++) {
        allowed |= (uint64_t)list->gpus[i]->allowed << i;
        named |= (uint64_t)((held.ids & id_bit(list->gpus[i])) != 0) << i;
    }
    return held.count >= (uint64_t)__builtin_popcountll(allowed) ? allowed : allowed & named;
}
