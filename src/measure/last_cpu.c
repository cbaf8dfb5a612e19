#include "measure/last_cpu.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "job/cgroups.h"

/* A task that was idle when last seen may have woken since. */
#define LEAST_CORES 0.001

/* A look can fall short by this much: the kernel rounds what each process has reaped down. */
#define ROUNDING_US (50 * MS_US)

static bool has_just_ended(const struct job_cpu *job, const char *cgroup_name)
{
    for (size_t i = 0; i < JOB_CPU_RECENT_STEPS; i++)
        if (strcmp(job->recent[i], cgroup_name) == 0)
            return true;
    return false;
}

/* Return the kernel's count for the job's ended steps, which is unknown if its cgroup has gone. */
static struct reading read_ended_us(const struct job_cpu *job)
{
    AUTO_NAMES struct fs_names steps = {0};
    uint64_t living_us = 0;

    if (fs_list(AT_FDCWD, job->cgroup.dir, "step_", &steps, NULL) != 0)
        return (struct reading){0};
    for (size_t i = 0; i < steps.count; i++) {
        struct cgroup step = job->cgroup;

        if (has_just_ended(job, steps.names[i]))
            continue;
        text_append(step.dir, sizeof(step.dir), "/%s", steps.names[i]);
        living_us += cgroup_cpu_us(&step).value;
    }

    struct reading ended_us = cgroup_cpu_us(&job->cgroup);
    ended_us.value = rise(living_us, ended_us.value);
    return ended_us;
}

void step_cpu_open(struct step_cpu *step, struct job_cpu *job, const struct cgroup *task,
                   bool is_alone)
{
    struct cgroup all_tasks = *task; /* on v1 this is the step's; on v2 that has slurmstepd too */
    struct cgroup whole = *task;

    if (!cgroup_go_up(&all_tasks) || !job_cgroup_climb(&whole, JOB_LEVEL_STEP))
        return;
    text_copy(step->cgroup_name, sizeof(step->cgroup_name), basename(whole.dir));
    if (whole.version != 1) {
        uint64_t whole_us = cgroup_cpu_us(&whole).value;

        step->ended_us = rise(cgroup_cpu_us(&all_tasks).value, whole_us);
    }
    if (!is_alone)
        return;
    job->cgroup = whole;
    if (job_cgroup_climb(&job->cgroup, JOB_LEVEL_JOB))
        job->ended_us = read_ended_us(job);
}

void step_cpu_add(struct step_cpu *step, struct job_cpu *job, uint64_t cpu_us)
{
    if (step->is_over)
        job->ended_us.value += cpu_us;
    else
        step->ended_us += cpu_us;
}

void step_cpu_end(struct step_cpu *step, struct job_cpu *job)
{
    if (step->is_over)
        return;
    step->is_over = true;
    job->ended_us.value += step->ended_us;
    text_copy(job->recent[job->recent_count % JOB_CPU_RECENT_STEPS], sizeof(*job->recent),
              step->cgroup_name);
    job->recent_count++;
}

void task_cpu_update(struct task_cpu *task, int64_t now_us, uint64_t cpu_us)
{
    if (now_us > task->time_us)
        task->cores = (double)rise(task->cpu_us, cpu_us) / (double)(now_us - task->time_us);
    if (cpu_us > task->cpu_us) /* it left a process behind */
        task->is_final = false;
    task->time_us = now_us;
    task->cpu_us = cpu_us;
}

/* Return the CPU time that the task would have used unseen if it kept `cores` busy. */
static double unseen_us(const struct task_cpu *task, double cores, int64_t now_us)
{
    if (task->is_final)
        return 0;
    return cores * (double)(MAX(now_us - task->time_us, 0) + ROUNDING_US);
}

void job_cpu_settle(const struct job_cpu *job, struct task_cpu *const *tasks, size_t count,
                    int64_t now_us)
{
    uint64_t seen_us = job->ended_us.value;
    double likely_us = 0;
    double most_us = 0;
    double missed_us = 0;

    for (size_t i = 0; i < count; i++) {
        tasks[i]->cores = MAX(tasks[i]->cores, LEAST_CORES);
        seen_us += tasks[i]->cpu_us;
        likely_us += unseen_us(tasks[i], tasks[i]->cores, now_us);
        most_us += unseen_us(tasks[i], ceil(tasks[i]->cores), now_us);
    }
    if (job->ended_us.known)
        missed_us = (double)rise(seen_us, read_ended_us(job).value);
    for (size_t i = 0; i < count; i++) {
        struct task_cpu *task = tasks[i];

        if (missed_us > 0 && missed_us <= most_us)
            task->cpu_us +=
                (uint64_t)(missed_us * unseen_us(task, task->cores, now_us) / likely_us);
        task->is_final = true;
    }
}
