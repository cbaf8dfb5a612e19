#include "measure/claims.h"

#include <string.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/clock.h"

void claims_open(struct claims *claims, const struct job_scope *scope,
                 const struct gpu_inventory *inventory, const struct gpu_options *options)
{
    *claims = (struct claims){.inventory = inventory, .options = options};
    task_finder_open(&claims->finder, scope, clock_now_us());
}

static bool knows(pid_t pid, void *arg)
{
    const struct claims *claims = arg;

    for (size_t i = 0; i < claims->holder_count; i++)
        if (claims->holders[i].pid == pid)
            return true;
    return false;
}

static void found(const struct proc_stat *stat, const struct job_task *task, void *arg)
{
    struct claims *claims = arg;
    struct holder *holder =
        task->is_root ? array_push(&claims->holders, &claims->holder_count, sizeof(*holder)) : NULL;

    if (holder)
        *holder = (struct holder){stat->pid, *task,
                                  job_gpus_in(task->gpus, claims->inventory, claims->options), 0};
}

int64_t claims_look(struct claims *claims, const struct tick *tick)
{
    size_t kept = 0;
    bool ours_run = false;

    task_finder_look(&claims->finder, tick->now_us,
                     &(struct task_callbacks){knows, NULL, found, claims});
    for (size_t i = 0; i < claims->holder_count; i++) {
        const struct holder *holder = &claims->holders[i];

        if (getpgid(holder->pid) < 0) {
            claims->used_now[holder->task.ours ? CLAIM_OURS : CLAIM_THEIRS] &= ~holder->used;
        } else {
            ours_run |= holder->task.ours;
            claims->holders[kept++] = *holder;
        }
    }
    claims->holder_count = kept;
    return task_finder_due_us(&claims->finder, tick->origin_us, tick->now_us, ours_run);
}

void claims_clear_use(struct claims *claims, size_t gpu)
{
    claims->used_now[CLAIM_OURS] &= ~(UINT64_C(1) << gpu);
    claims->used_now[CLAIM_THEIRS] &= ~(UINT64_C(1) << gpu);
}

void claims_add_use(struct claims *claims, size_t gpu, const struct job_task *task)
{
    claims->used_now[task->ours ? CLAIM_OURS : CLAIM_THEIRS] |= UINT64_C(1) << gpu;
    for (size_t i = 0; i < claims->holder_count; i++)
        if (strcmp(claims->holders[i].task.step, task->step) == 0)
            claims->holders[i].used |= UINT64_C(1) << gpu;
}

enum gpu_claim claims_on(const struct claims *claims, size_t gpu)
{
    enum gpu_claim by_use = CLAIM_NOBODY, by_gift = CLAIM_NOBODY;

    for (enum gpu_claim whose = CLAIM_THEIRS; whose <= CLAIM_OURS; whose++)
        by_use = claims->used_now[whose] >> gpu & 1 ? whose : by_use;
    for (size_t i = 0; i < claims->holder_count; i++) {
        const struct holder *holder = &claims->holders[i];
        enum gpu_claim whose = holder->task.ours ? CLAIM_OURS : CLAIM_THEIRS;

        by_use = holder->used >> gpu & 1 ? MAX(by_use, whose) : by_use;
        by_gift = holder->given >> gpu & 1 ? MAX(by_gift, whose) : by_gift;
    }
    return by_use ?: by_gift;
}
