#include "job/gpus.h"

#include "base/text.h"
#include "job/slurm_gpus.h"

struct job_gpus job_gpus_of(char *const *environment, bool numbered_step)
{
    const char *list =
        text_variable(environment, numbered_step ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS");
    const char *count_text = text_variable(environment, "SLURM_GPUS_ON_NODE");
    uint64_t count = text_number(text_or(count_text, "")).value;
    struct job_gpus held = {0};
    char entry[32];

    if (!list)
        return held;
    while (text_take_entry(&list, entry, sizeof(entry))) {
        struct reading id = text_number(entry);

        if (!id.known)
            continue;
        held.count++;
        if (id.value < GPU_MAX)
            held.ids |= UINT64_C(1) << id.value;
    }
    if (held.count > 0 && count > held.count)
        return (struct job_gpus){.count = count};
    return held;
}

/* Return the whole node's GPUs.  The driver leaves out those that we may not open, but Slurm counts
 * them.  Every task of a step asks, so the answer is kept. */
static const struct node_gpus *whole_node(const struct gpu_inventory *ours,
                                          const struct gpu_options *options)
{
    static struct node_gpus node;
    static bool is_read;
    const struct inventory_request request = {
        .depth = INVENTORY_FROM_FILES, .expected = ours->count, .skips_hung = true};

    if (!is_read)
        node_gpus_read(&node, options, request, NULL, getenv("SLURMD_NODENAME"));
    is_read = true;
    return &node;
}

uint64_t job_gpus_in(struct job_gpus held, const struct gpu_inventory *inventory,
                     const struct gpu_options *options)
{
    uint64_t allowed = 0;
    uint64_t named = 0;

    for (size_t i = 0; i < inventory->count; i++)
        if (gpu_is_measurable(&inventory->gpus[i]) &&
            !gpu_is_incidental(inventory, &inventory->gpus[i]))
            allowed |= UINT64_C(1) << i;
    if (held.count >= (uint64_t)__builtin_popcountll(allowed))
        return allowed;
    if (held.ids == 0)
        return 0;

    const struct node_gpus *node = whole_node(inventory, options);
    for (size_t id = 0; id < MIN(node->slurm.count, GPU_MAX); id++) {
        const struct slurm_gpu *place = &node->slurm.of[id];

        if (!(held.ids >> id & 1) || !place->is_present)
            continue;

        const struct gpu *gpu =
            gpu_inventory_find(inventory, node->inventory.gpus[place->ref.gpu].pci);
        if (gpu)
            named |= UINT64_C(1) << gpu->index;
    }
    return allowed & named;
}
