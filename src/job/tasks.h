/* tasks.h - finding a job's tasks on this node, as its user and with no cgroup.
 *
 * A task is no descendant of ours, but it is the user's, so its first environment can be read.
 */
#ifndef JOB_TASKS_H
#define JOB_TASKS_H

#include "job/gpus.h"
#include "job/place.h"
#include "node/new_pids.h"

/* This says whose work is being measured. */
struct job_scope {
    const char *job;      /* NULL outside one */
    const char *run;      /* what is inside this run; NULL for the whole job */
    const char *own_step; /* that the run itself is in, which is neither ours nor a rival */
};

struct job_task {
    char step[JOB_ID_SIZE];
    struct reading number; /* unknown if it has cleared its environment */
    bool is_root;          /* the process is the task itself, and not a descendant */
    bool is_recorder; /* it is one of gpuward's own, and then never counts as the task itself */
    bool ours;
    struct job_gpus gpus;
};

/* Find the task that the process says it belongs to, or failing that its nearest ancestor says.
 * Return false if that is no task of the job. */
bool job_task_of(const struct job_scope *scope, pid_t pid, struct job_task *task);

struct task_callbacks {
    /* This returns true for a process that need not be read again. */
    bool (*knows)(pid_t pid, void *arg);
    /* This may be NULL.  It is asked first of each new process, and returns true to claim it. */
    bool (*adopts)(const struct proc_stat *stat, void *arg);
    /* This is given each process of a step that srun launched. */
    void (*found)(const struct proc_stat *stat, const struct job_task *task, void *arg);
    void *arg;
};

struct task_finder {
    struct job_scope scope;
    struct new_pids new_pids;
    int64_t eager_since_us;
};

/* Start to look for the scope's tasks.  The first look also finds those that run already. */
void task_finder_open(struct task_finder *finder, const struct job_scope *scope, int64_t now_us);

/* Give the callbacks the processes that may have started since the last look. */
void task_finder_look(struct task_finder *finder, int64_t now_us,
                      const struct task_callbacks *callbacks);

/* Return when to look next.  That is soon while no task runs, since the next step may be short. */
int64_t task_finder_due_us(struct task_finder *finder, int64_t origin_us, int64_t now_us,
                           bool any_running);

#endif
