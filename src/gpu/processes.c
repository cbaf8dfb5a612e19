#include "gpu/processes.h"

#include "base/memory.h"

/* Return the list's entry for this process, which may be new, or NULL if memory runs out. */
static struct gpu_process *entry_for(struct gpu_processes *list, struct gpu_process found)
{
    struct gpu_process *entry = NULL;

    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].pid == found.pid)
            entry = &list->items[i];
    if (!entry)
        entry = array_push(&list->items, &list->count, sizeof(*entry));
    if (!entry)
        return NULL;
    entry->pid = found.pid;
    if (found.draws)
        entry->draws = true;
    return entry;
}

void gpu_processes_put(struct gpu_processes *list, struct gpu_process found)
{
    struct gpu_process *entry = entry_for(list, found);

    if (entry)
        reading_keep_max(&entry->memory_bytes, found.memory_bytes);
}

void gpu_processes_add_up(struct gpu_processes *list, struct gpu_process found)
{
    struct gpu_process *entry = entry_for(list, found);

    if (entry)
        reading_add(&entry->memory_bytes, found.memory_bytes);
}

struct reading gpu_processes_unlisted_bytes(const struct gpu_processes *list,
                                            struct reading used_bytes)
{
    for (size_t i = 0; i < list->count; i++) {
        if (!list->items[i].memory_bytes.known)
            used_bytes.known = false;
        used_bytes.value = rise(list->items[i].memory_bytes.value, used_bytes.value);
    }
    return used_bytes;
}
