/* This keeps the peaks of a window within those of its whole run. */
#include "report/summary/summary.h"

#include <string.h>

/* Lower a figure to a limit.  An unknown figure stays unknown. */
static void limit(double *figure, double most)
{
    if (*figure > most)
        *figure = most;
}

static void limit_gpu(struct gpu_summary *gpu, const struct node_summary *whole)
{
    for (size_t i = 0; i < whole->gpu_count; i++) {
        const struct gpu_summary *same = &whole->gpus[i];

        if (!facts_agree(gpu->about, same->about, "uuid") ||
            !facts_agree(gpu->about, same->about, "pci") ||
            json_reading_at(gpu->about, "index").value !=
                json_reading_at(same->about, "index").value)
            continue;
        limit(&gpu->peak_w, same->peak_w);
        return;
    }
}

static bool is_same_task(const struct task_summary *a, const struct task_summary *b)
{
    return a->tally->part->number == b->tally->part->number &&
           json_reading_at(a->tally->about, "id").value ==
               json_reading_at(b->tally->about, "id").value;
}

/* Both lists are in one order, and the window's lacks some tasks. */
static void limit_tasks(struct node_summary *node, const struct node_summary *whole)
{
    size_t next = 0;

    for (size_t i = 0; i < node->task_count; i++) {
        struct task_summary *task = &node->tasks[i];
        size_t at = next;

        limit(&task->memory.bytes, whole->memory.bytes);
        while (at < whole->task_count && !is_same_task(task, &whole->tasks[at]))
            at++;
        if (at == whole->task_count)
            continue;
        limit(&task->memory.bytes, whole->tasks[at].memory.bytes);
        limit(&task->peak_cpu_cores, whole->tasks[at].peak_cpu_cores);
        next = at + 1;
    }
}

static bool is_same_step(const struct step_summary *a, const struct step_summary *b)
{
    return a->restarts == b->restarts && strcmp(a->job, b->job) == 0 &&
           strcmp(a->step, b->step) == 0;
}

static void limit_steps(struct summary *window, const struct summary *whole)
{
    size_t at = 0;

    for (size_t i = 0; i < window->step_count; i++) {
        size_t found = at;

        while (found < whole->step_count && !is_same_step(&window->steps[i], &whole->steps[found]))
            found++;
        if (found == whole->step_count)
            continue;
        limit(&window->steps[i].memory.bytes, whole->steps[found].memory.bytes);
        at = found + 1;
    }
}

static int by_name(const void *name, const void *node)
{
    return strverscmp(name, ((const struct node_summary *)node)->name);
}

void summary_limit_peaks(struct summary *window, const struct summary *whole)
{
    for (size_t n = 0; n < window->node_count; n++) {
        struct node_summary *node = &window->nodes[n];
        const struct node_summary *same =
            bsearch(node->name, whole->nodes, whole->node_count, sizeof(*same), by_name);

        if (!same)
            continue;
        limit(&node->memory.bytes, same->memory.bytes);
        limit_tasks(node, same);
        for (size_t i = 0; i < node->gpu_count; i++)
            limit_gpu(&node->gpus[i], same);
    }
    limit_steps(window, whole);
    limit(&window->job.used_memory_bytes, whole->job.used_memory_bytes);
}
