#include "measure/claims.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

void claims_open(struct claims *claims, const struct job_scope *scope,
                 const struct gpu_inventory *inventory, const struct gpu_options *options)
{
    *claims = (struct claims){.inventory = inventory, .options = options};
    task_finder_open(&claims->finder, scope, clock_now_us());
}

static enum gpu_claim side_of(const struct job_task *task)
{
    if (task->ours)
        return CLAIM_OURS;
    return CLAIM_THEIRS;
}

static uint64_t bit_of(size_t gpu)
{
    return UINT64_C(1) << gpu;
}

static bool knows_task(pid_t pid, void *arg)
{
    const struct claims *claims = arg;

    for (size_t i = 0; i < claims->task_count; i++)
        if (claims->tasks[i].pid == pid)
            return true;
    return false;
}

/* Add a process to the list if it is a task itself, and not a descendant of one. */
static void add_task(const struct proc_stat *stat, const struct job_task *task, void *arg)
{
    struct claims *claims = arg;

    if (!task->is_root)
        return;

    struct claiming_task *added = array_push(&claims->tasks, &claims->task_count, sizeof(*added));
    if (!added)
        return;
    added->pid = stat->pid;
    added->task = *task;
    added->given = job_gpus_in(task->gpus, claims->inventory, claims->options);
}

int64_t claims_look(struct claims *claims, const struct tick *tick)
{
    const struct task_callbacks callbacks = {.knows = knows_task, .found = add_task, .arg = claims};
    size_t kept = 0;
    bool ours_run = false;

    task_finder_look(&claims->finder, tick->now_us, &callbacks);
    for (size_t i = 0; i < claims->task_count; i++) {
        const struct claiming_task *claiming = &claims->tasks[i];

        if (getpgid(claiming->pid) < 0) {
            claims->used_now[side_of(&claiming->task)] &= ~claiming->used;
            continue;
        }
        if (claiming->task.ours)
            ours_run = true;
        claims->tasks[kept++] = *claiming;
    }
    claims->task_count = kept;
    return task_finder_due_us(&claims->finder, tick->origin_us, tick->now_us, ours_run);
}

void claims_clear_use(struct claims *claims, size_t gpu)
{
    claims->used_now[CLAIM_OURS] &= ~bit_of(gpu);
    claims->used_now[CLAIM_THEIRS] &= ~bit_of(gpu);
}

void claims_add_use(struct claims *claims, size_t gpu, const struct job_task *task)
{
    claims->used_now[side_of(task)] |= bit_of(gpu);
    for (size_t i = 0; i < claims->task_count; i++)
        if (strcmp(claims->tasks[i].task.step, task->step) == 0)
            claims->tasks[i].used |= bit_of(gpu);
}

enum gpu_claim claims_on(const struct claims *claims, size_t gpu)
{
    enum gpu_claim by_use = CLAIM_NOBODY;
    enum gpu_claim by_allocation = CLAIM_NOBODY;

    if (claims->used_now[CLAIM_OURS] & bit_of(gpu))
        by_use = CLAIM_OURS;
    else if (claims->used_now[CLAIM_THEIRS] & bit_of(gpu))
        by_use = CLAIM_THEIRS;
    for (size_t i = 0; i < claims->task_count; i++) {
        const struct claiming_task *claiming = &claims->tasks[i];
        enum gpu_claim side = side_of(&claiming->task);

        if (claiming->used & bit_of(gpu))
            by_use = MAX(by_use, side);
        if (claiming->given & bit_of(gpu))
            by_allocation = MAX(by_allocation, side);
    }
    if (by_use != CLAIM_NOBODY)
        return by_use;
    return by_allocation;
}
