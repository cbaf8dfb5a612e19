#include "job/tasks.h"

#include <string.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

#define SHORTEST_WAIT_US (10 * MS_US)
#define LONGEST_WAIT_US (100 * MS_US)
#define EAGER_FOR_US (5 * SECOND_US)

enum { MAX_GENERATIONS = 64, BARE_LOOKS = 3 };

enum belonging { NOT_THE_JOBS, NO_VARIABLES, THE_JOBS };

static enum belonging read_task(const struct job_scope *scope, pid_t pid, struct job_task *task)
{
    AUTO_FREE char **environment = proc_read_environment(pid, "SLURM");
    struct job_place place;

    if (!environment)
        return NOT_THE_JOBS;
    job_place_parse(environment, &place);
    if (!*place.job)
        return NO_VARIABLES;
    if (strcmp(place.job, scope->job) != 0 || text_variable(environment, JOB_RECORDER_VARIABLE))
        return NOT_THE_JOBS;
    *task = (struct job_task){
        .number = reading_of(place.task),
        .is_root = place.task_pid == pid,
        .ours = !scope->run ||
                text_list_has(text_variable(environment, JOB_RUNS_VARIABLE) ?: "", scope->run),
        .gpus = job_gpus_of(environment, job_step_is_numbered(place.step)),
    };
    text_copy(task->step, sizeof(task->step), place.step);
    return THE_JOBS;
}

/* `srun env -i app` leaves only its parent to tell, and no sign of which run it is in. */
static bool is_bare_task(const struct job_scope *scope, const struct proc_stat *stat,
                         struct job_task *task)
{
    char job[JOB_ID_SIZE];

    *task = (struct job_task){.is_root = true, .ours = true};
    return job_stepd_title(stat->parent, job, task->step) && strcmp(job, scope->job) == 0;
}

bool job_task_of(const struct job_scope *scope, pid_t pid, struct job_task *task)
{
    struct proc_stat stat = {.parent = pid};

    for (int i = 0; i < MAX_GENERATIONS && proc_read_stat(stat.parent, &stat); i++) {
        enum belonging belonging = read_task(scope, stat.pid, task);

        if (belonging != NO_VARIABLES)
            return belonging == THE_JOBS;
        if (is_bare_task(scope, &stat, task))
            return true;
    }
    return false;
}

struct search {
    const struct job_scope *scope;
    const struct task_visitor *visitor;
};

static bool knows(pid_t pid, void *arg)
{
    const struct task_visitor *visitor = ((const struct search *)arg)->visitor;

    return visitor->knows(pid, visitor->arg);
}

/* In the middle of an exec, a process shows no variables, and no arguments either. */
static bool has_arguments(pid_t pid)
{
    AUTO_CLOSE int fd = proc_open(pid, "cmdline");
    char first[2];

    return fd >= 0 && fs_reread(fd, first, sizeof(first)) > 0;
}

static bool visit(const struct proc_stat *stat, void *arg)
{
    const struct search *search = arg;
    const struct task_visitor *visitor = search->visitor;
    char job[JOB_ID_SIZE], step[JOB_ID_SIZE];
    struct job_task task;

    if (visitor->adopts && visitor->adopts(stat, visitor->arg))
        return false;

    /* Forked by slurmstepd, and not yet the user's program. */
    if (strcmp(stat->name, "slurmstepd") == 0)
        return job_stepd_title(stat->parent, job, step) && job_step_is_numbered(step);

    enum belonging belonging = read_task(search->scope, stat->pid, &task);
    if (belonging != THE_JOBS && job_stepd_title(stat->parent, job, step)) {
        for (int look = 0;
             look < (belonging == NO_VARIABLES ? BARE_LOOKS : 1) && belonging != THE_JOBS; look++) {
            if (look > 0)
                clock_sleep_for(MS_US);
            if (!has_arguments(stat->pid))
                return stat->state != 'Z';
            belonging = read_task(search->scope, stat->pid, &task);
        }
        if (belonging != THE_JOBS && !has_arguments(stat->pid))
            return true;
        if (belonging == NO_VARIABLES && is_bare_task(search->scope, stat, &task))
            belonging = THE_JOBS;
    }
    if (belonging == THE_JOBS && job_step_is_numbered(task.step) &&
        strcmp(task.step, search->scope->own_step) != 0)
        visitor->found(stat, &task, visitor->arg);
    return false;
}

void task_finder_open(struct task_finder *finder, const struct job_scope *scope, int64_t now_us)
{
    *finder = (struct task_finder){.scope = *scope, .eager_since_us = now_us};
    new_pids_open(&finder->new_pids, 0, now_us);
    finder->new_pids.waits_for_hidden = true;
}

void task_finder_look(struct task_finder *finder, int64_t now_us,
                      const struct task_visitor *visitor)
{
    new_pids_look(
        &finder->new_pids, now_us,
        &(struct new_pids_visitor){knows, visit, &(struct search){&finder->scope, visitor}});
}

int64_t task_finder_due_us(struct task_finder *finder, int64_t origin_us, int64_t now_us,
                           bool any_running)
{
    bool eager = !any_running && now_us - finder->eager_since_us < EAGER_FOR_US;

    if (any_running)
        finder->eager_since_us = now_us;
    return clock_next_tick_us(
        origin_us, eager || finder->new_pids.asked_again ? SHORTEST_WAIT_US : LONGEST_WAIT_US,
        now_us);
}
