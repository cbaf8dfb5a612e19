#include "live/collect/steps.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"

struct step_search {
    struct steps *steps;
    struct owners owners;
};

static bool knows_daemon(pid_t pid, void *arg)
{
    const struct step_search *search = arg;
    const struct steps *steps = search->steps;

    for (size_t i = 0; i < steps->count; i++)
        if (steps->all[i].daemon.pid == pid)
            return true;
    return false;
}

/* Add a new process to the steps if it is a job's slurmstepd.  Return true if it may yet become
 * one: a new daemon has its parent's name at first, and then no job in its title.  A user's program
 * of that name counts only inside a job, and so names one that does run. */
static bool add_daemon(const struct proc_stat *stat, void *arg)
{
    struct step_search *search = arg;
    struct steps *steps = search->steps;
    struct live_step step;

    if (strcmp(stat->name, "slurmstepd") != 0)
        return strcmp(stat->name, "slurmd") == 0;
    if (process_is_contained(stat->pid) || !process_read(stat->pid, &step.daemon))
        return false;
    step.job = owner_of(&search->owners, stat->pid).job;
    if (step.job == 0)
        return true;

    struct live_step *added = array_push(&steps->all, &steps->count, sizeof(*added));
    if (added)
        *added = step;
    return false;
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

static bool still_runs(const struct process *daemon, bool thorough)
{
    if (thorough)
        return process_is_alive(daemon);
    return getpgid(daemon->pid) >= 0;
}

void steps_look(struct steps *steps, bool thorough)
{
    struct step_search search = {.steps = steps};
    const struct new_pids_callbacks callbacks = {
        .knows = knows_daemon, .found = add_daemon, .arg = &search};
    size_t kept = 0;

    for (size_t i = 0; i < steps->count; i++)
        if (still_runs(&steps->all[i].daemon, thorough))
            steps->all[kept++] = steps->all[i];
    steps->count = kept;
    new_pids_look(&steps->new_pids, clock_now_us(), &callbacks);
    owners_free(&search.owners);
    if (memory_ran_out())
        new_pids_start_over(&steps->new_pids);
}
