#include "live/collect/steps.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"

struct look {
    struct steps *steps;
    struct owners owners;
};

static bool knows(pid_t pid, void *arg)
{
    const struct steps *steps = ((const struct look *)arg)->steps;

    for (size_t i = 0; i < steps->count; i++)
        if (steps->all[i].daemon.pid == pid)
            return true;
    return false;
}

/* A new daemon has its parent's name at first, and then no job in its title.  A user's program of
 * that name counts only inside a job, and so names one that does run. */
static bool visit(const struct proc_stat *stat, void *arg)
{
    struct look *look = arg;
    struct live_step step, *kept;

    if (strcmp(stat->name, "slurmstepd") != 0)
        return strcmp(stat->name, "slurmd") == 0;
    if (process_is_contained(stat->pid) || !process_read(stat->pid, &step.daemon))
        return false;
    step.job = owner_of(&look->owners, stat->pid).job;
    if (step.job != 0 && (kept = array_push(&look->steps->all, &look->steps->count, sizeof(step))))
        *kept = step;
    return step.job == 0;
}

void steps_open(struct steps *steps)
{
    *steps = (struct steps){0};
    new_pids_open(&steps->new_pids, 0, clock_now_us());
}

void steps_close(struct steps *steps)
{
    fs_close(&steps->new_pids.loadavg_fd);
    free(steps->new_pids.retries);
    free(steps->all);
}

void steps_look(struct steps *steps, bool thorough)
{
    struct look look = {.steps = steps};
    size_t kept = 0;

    for (size_t i = 0; i < steps->count; i++)
        if (thorough ? process_is_alive(&steps->all[i].daemon)
                     : getpgid(steps->all[i].daemon.pid) >= 0)
            steps->all[kept++] = steps->all[i];
    steps->count = kept;
    new_pids_look(&steps->new_pids, clock_now_us(),
                  &(struct new_pids_callbacks){knows, visit, &look});
    owners_free(&look.owners);
}
