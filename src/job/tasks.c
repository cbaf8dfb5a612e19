#include "job/tasks.h"

#include <string.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

#define SHORTEST_WAIT_US (10 * MS_US)
#define LONGEST_WAIT_US (100 * MS_US)
#define EAGER_FOR_US (5 * SECOND_US)

enum { MAX_GENERATIONS = 64, BARE_LOOKS = 3 };

enum belonging { NOT_THE_JOBS, NO_VARIABLES, IN_EXEC, THE_JOBS };

/* Say by a process's variables whether it is the job's, and if it is, fill in its task. */
static enum belonging read_task(const struct job_scope *scope, pid_t pid, struct job_task *task)
{
    AUTO_FREE char **environment = proc_read_environment(pid, "SLURM");
    struct job_place place;

    if (!environment)
        return NOT_THE_JOBS;
    job_place_parse(environment, &place);
    if (!*place.job)
        return NO_VARIABLES;
    if (strcmp(place.job, scope->job) != 0)
        return NOT_THE_JOBS;

    const char *runs = text_or(text_variable(environment, JOB_RUNS_VARIABLE), "");
    bool is_recorder = text_variable(environment, JOB_RECORDER_VARIABLE) != NULL;
    *task = (struct job_task){
        .number = reading_of(place.task),
        .is_root = place.task_pid == pid && !is_recorder,
        .is_recorder = is_recorder,
        .ours = !scope->run || text_list_has(runs, scope->run),
        .gpus = job_gpus_of(environment, job_step_is_numbered(place.step)),
    };
    text_copy(task->step, sizeof(task->step), place.step);
    return THE_JOBS;
}

/* Return true, with its task, if a process without variables is a child of one of the job's
 * slurmstepds.  `srun env -i app` leaves only its parent to tell, and no sign of which run it is
 * in. */
static bool is_bare_task(const struct job_scope *scope, const struct proc_stat *stat,
                         struct job_task *task)
{
    char job[JOB_ID_SIZE];

    *task = (struct job_task){.is_root = true, .ours = true};
    return job_stepd_title(stat->parent, job, task->step) && strcmp(job, scope->job) == 0;
}

bool job_task_of(const struct job_scope *scope, pid_t pid, struct job_task *task)
{
    for (int i = 0; i < MAX_GENERATIONS; i++) {
        struct proc_stat stat;

        if (!proc_read_stat(pid, &stat))
            return false;

        enum belonging belonging = read_task(scope, stat.pid, task);
        if (belonging == THE_JOBS)
            return true;

        /* One that is exiting has no variables any more, so its parent speaks for it. */
        if (belonging != NO_VARIABLES && stat.virtual_kib > 0)
            return false;
        if (is_bare_task(scope, &stat, task))
            return true;
        pid = stat.parent;
    }
    return false;
}

struct task_search {
    const struct job_scope *scope;
    const struct task_callbacks *callbacks;
};

static bool knows(pid_t pid, void *arg)
{
    const struct task_search *search = arg;

    return search->callbacks->knows(pid, search->callbacks->arg);
}

/* Return true if the process shows arguments.  In the middle of an exec it shows none, and no
 * variables either. */
static bool has_arguments(pid_t pid)
{
    AUTO_CLOSE int fd = proc_open(pid, "cmdline");
    char first[2];

    return fd >= 0 && fs_reread(fd, first, sizeof(first)) > 0;
}

/* Read again a child of a slurmstepd that did not seem to be the job's, since it may have been in
 * the middle of an exec.  One without variables gets several looks before it counts as bare. */
static enum belonging reread_task(const struct job_scope *scope, const struct proc_stat *stat,
                                  struct job_task *task)
{
    enum belonging belonging = NO_VARIABLES;

    for (int look = 0; look < BARE_LOOKS && belonging == NO_VARIABLES; look++) {
        if (look > 0)
            clock_sleep_for(MS_US);
        if (!has_arguments(stat->pid)) {
            if (stat->state == 'Z')
                return NOT_THE_JOBS;
            return IN_EXEC;
        }
        belonging = read_task(scope, stat->pid, task);
    }
    if (belonging != THE_JOBS && !has_arguments(stat->pid))
        return IN_EXEC;
    if (belonging == NO_VARIABLES && is_bare_task(scope, stat, task))
        return THE_JOBS;
    return belonging;
}

/* Give a new process to the callbacks if it is of a step that srun launched for the job.  Return
 * true if it is too early to tell, so that the process is shown to us again. */
static bool consider_process(const struct proc_stat *stat, void *arg)
{
    const struct task_search *search = arg;
    const struct task_callbacks *callbacks = search->callbacks;
    char job[JOB_ID_SIZE], step[JOB_ID_SIZE];
    struct job_task task;

    if (callbacks->adopts && callbacks->adopts(stat, callbacks->arg))
        return false;

    /* A task has this name from its fork until it becomes the user's program. */
    if (strcmp(stat->name, "slurmstepd") == 0)
        return job_stepd_title(stat->parent, job, step) && job_step_is_numbered(step);

    enum belonging belonging = read_task(search->scope, stat->pid, &task);
    if (belonging != THE_JOBS && job_stepd_title(stat->parent, job, step))
        belonging = reread_task(search->scope, stat, &task);
    if (belonging != THE_JOBS)
        return belonging == IN_EXEC;
    if (job_step_is_numbered(task.step) && strcmp(task.step, search->scope->own_step) != 0)
        callbacks->found(stat, &task, callbacks->arg);
    return false;
}

void task_finder_open(struct task_finder *finder, const struct job_scope *scope, int64_t now_us)
{
    *finder = (struct task_finder){.scope = *scope, .eager_since_us = now_us};
    new_pids_open(&finder->new_pids, 0, now_us);
    finder->new_pids.waits_for_hidden = true;
}

void task_finder_look(struct task_finder *finder, int64_t now_us,
                      const struct task_callbacks *callbacks)
{
    struct task_search search = {.scope = &finder->scope, .callbacks = callbacks};
    const struct new_pids_callbacks pids = {
        .knows = knows, .found = consider_process, .arg = &search};

    new_pids_look(&finder->new_pids, now_us, &pids);
}

int64_t task_finder_due_us(struct task_finder *finder, int64_t origin_us, int64_t now_us,
                           bool any_running)
{
    bool eager = !any_running && now_us - finder->eager_since_us < EAGER_FOR_US;

    if (any_running)
        finder->eager_since_us = now_us;
    if (eager || finder->new_pids.asked_again)
        return clock_next_tick_us(origin_us, SHORTEST_WAIT_US, now_us);
    return clock_next_tick_us(origin_us, LONGEST_WAIT_US, now_us);
}
