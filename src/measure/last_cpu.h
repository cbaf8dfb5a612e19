/* last_cpu.h - the CPU time that tasks used between our last look and their end.
 *
 * Slurm removes a step's cgroups a few milliseconds after its last task exits, and on a busy node
 * that can be before we run again.  The job's cgroup outlives them and still counts their time.  So
 * what it holds beyond its living steps, and beyond what we saw of the ended ones, is what we
 * missed.
 */
#ifndef MEASURE_LAST_CPU_H
#define MEASURE_LAST_CPU_H

#include "node/cgroup.h"

enum { JOB_CPU_RECENT_STEPS = 8 };

/* What we know of the job's CPU time on this node.  Zero-initialised is nothing. */
struct job_cpu {
    struct cgroup cgroup;
    struct reading ended_us; /* of the steps that have ended */

    /* The cgroups of the last steps to end, which Slurm may not have removed yet. */
    char recent[JOB_CPU_RECENT_STEPS][NAME_MAX + 1];
    size_t recent_count;
};

/* What we know of a step's. */
struct step_cpu {
    char cgroup_name[NAME_MAX + 1]; /* "" if it has none that counts CPU time */
    uint64_t ended_us;              /* of its slurmstepd, and of the tasks that we have released */
    bool is_over;                   /* then the job has taken over `ended_us` */
};

/* What we know of a task's. */
struct task_cpu {
    int64_t time_us; /* of the last look */
    uint64_t cpu_us;
    double cores;  /* since the look before that */
    bool is_final; /* nothing is missing */
};

/* Begin to count for the step of the task whose "cpuacct" cgroup this is.  If it `is_alone` among
 * the steps that we follow, the job's count starts afresh, which forgets steps that we never saw.
 */
void step_cpu_open(struct step_cpu *step, struct job_cpu *job, const struct cgroup *task,
                   bool is_alone);

/* Count the total of a task that we release. */
void step_cpu_add(struct step_cpu *step, struct job_cpu *job, uint64_t cpu_us);

/* Count the step among the job's ended ones, unless it is already. */
void step_cpu_end(struct step_cpu *step, struct job_cpu *job);

/* Note that the task had used `cpu_us` by `now_us`. */
void task_cpu_update(struct task_cpu *task, int64_t now_us, uint64_t cpu_us);

/* Add to each task what it used unseen, and make it final.  `tasks` are all those of ended steps
 * that we still follow.  The sum is the kernel's count, and is divided by how busy each last was.
 * Nothing is added if it is more than they can have used: a step that we did not follow has then
 * ended too. */
void job_cpu_settle(const struct job_cpu *job, struct task_cpu *const *tasks, size_t count,
                    int64_t now_us);

#endif
