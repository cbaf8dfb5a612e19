/* This source samples tasks that Slurm started, and that we only follow.  slurmstepd reaps them, so
 * what one did after our last sample is known only from its cgroup, which we read the moment that
 * it exits, or else from the job's. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/memory.h"
#include "job/cgroups.h"
#include "measure/brief_steps.h"
#include "measure/step_cgroups.h"
#include "measure/task.h"

#define YOUNG_US (30 * SECOND_US)
#define YOUNG_WAIT_US (100 * MS_US)
#define LONGEST_WAIT_US SECOND_US

struct followed_task {
    struct task task;
    struct step_cgroups *step;
    uint64_t number;
    int exit_fd;
    int64_t start_us, due_us;
    bool sampled, exited; /* in this tick */
    struct task_cpu seen;

    struct cgroup *memory, *cpu; /* NULL unless it has them to itself */
    int peak_fd;
    struct reading peak_kib, kills;
    size_t last_count;
};

struct followed_tasks {
    struct task_kit kit;
    struct task_finder finder;
    struct job_cpu job_cpu;
    struct brief_steps brief;
    bool searches, bound_noted;
    struct followed_task **tasks;
    size_t count;
    int64_t now_us;
};

/* Return a new copy of the task's own cgroup, which is `found` or above it.  Return NULL if `found`
 * is NULL, or Slurm made none for the task. */
static struct cgroup *own_cgroup(const struct cgroup *found)
{
    if (!found)
        return NULL;

    struct cgroup *own = memory_alloc(sizeof(*own));
    if (!own)
        return NULL;
    *own = *found;
    if (job_cgroup_climb(own, JOB_LEVEL_TASK))
        return own;
    free(own);
    return NULL;
}

/* Fill in the process's cgroup for a controller and return it, or return NULL if it has none. */
static const struct cgroup *find_cgroup(pid_t pid, const char *controller, struct cgroup *cgroup)
{
    if (cgroup_find(pid, controller, cgroup, NULL) != 0)
        return NULL;
    return cgroup;
}

/* Say once why no cgroup gives the peak of a step's memory. */
static void note_no_peak(struct followed_tasks *self, const struct step_cgroups *step)
{
    const char *why = "cgroup v2 keeps no peak before Linux 5.19";

    if (self->bound_noted)
        return;
    self->bound_noted = true;
    if (step->series == 0)
        why = "Slurm makes no memory cgroup for a step here";
    sink_note(self->kit.outlet->sink, SEVERITY_OK, "memory.cgroup",
              "Peak memory comes from samples, because %s.", why);
}

/* Return the step of this name, which is opened if no task has it yet, or NULL if memory runs out.
 */
static struct step_cgroups *step_named(struct followed_tasks *self, const char *name,
                                       const struct cgroup *memory)
{
    for (size_t i = 0; i < self->count; i++)
        if (strcmp(self->tasks[i]->step->name, name) == 0)
            return self->tasks[i]->step;

    struct step_cgroups *step = memory_alloc(sizeof(*step));
    if (!step)
        return NULL;
    step_cgroups_open(step, name, memory, self->kit.outlet);
    if (step->peak_fd < 0)
        note_no_peak(self, step);
    return step;
}

/* Append a task of `step` to the list, and return it.  If memory runs out, or did and left `step`
 * NULL, the sampler exits, and its parent says that it was lost. */
static struct followed_task *add_task(struct followed_tasks *self, struct step_cgroups *step)
{
    struct followed_task *followed = array_new(1, sizeof(*followed));
    struct followed_task **slot = array_push(&self->tasks, &self->count, sizeof(void *));

    if (!step || !followed || !slot)
        _exit(1);
    *slot = followed;
    followed->step = step;
    followed->number = step->seen;
    followed->peak_fd = -1;
    step->seen++;
    step->running++;
    return followed;
}

/* Start to sample a task.  If its number is unknown, it is numbered in the order of discovery. */
static void follow(struct followed_tasks *self, const struct proc_stat *stat, const char *step_name,
                   struct reading number)
{
    struct cgroup cgroup;
    const struct cgroup *memory = find_cgroup(stat->pid, "memory", &cgroup);
    struct step_cgroups *step = step_named(self, step_name, memory);
    struct followed_task *followed = add_task(self, step);

    if (number.known)
        followed->number = number.value;
    followed->memory = own_cgroup(memory);
    followed->cpu = own_cgroup(find_cgroup(stat->pid, "cpuacct", &cgroup));
    if (followed->cpu && step->seen == 1)
        step_cpu_open(&step->cpu, &self->job_cpu, followed->cpu, self->count == 1);
    if (followed->memory)
        followed->peak_fd = cgroup_open_peak(followed->memory, NULL);
    followed->task.footprint.without_pss = followed->peak_fd >= 0;
    followed->start_us = proc_start_us(stat);
    followed->seen.time_us = followed->start_us;
    followed->sampled = true;
    followed->exit_fd = proc_open_pidfd(stat->pid);
    outlet_watch(self->kit.outlet, followed->exit_fd);
    task_declare(&followed->task, &self->kit,
                 json_object_of((struct json_member[]){
                     {"task", json_from_reading(reading_of(followed->number))},
                     {"step", json_from_text(step_name)},
                     {"pid", json_integer(stat->pid)},
                     {"time_us", json_integer(followed->start_us)},
                     {"memory_limit_bytes", json_from_reading(step->limit_bytes)},
                     {0},
                 }));
    tree_adopt(&followed->task.tree, stat, self->now_us);
}

/* Return the tree that has this process, or NULL. */
static struct tree *tree_with(const struct followed_tasks *self, pid_t pid)
{
    for (size_t i = 0; i < self->count; i++)
        if (tree_find(&self->tasks[i]->task.tree, pid))
            return &self->tasks[i]->task.tree;
    return NULL;
}

static bool knows_process(pid_t pid, void *arg)
{
    return tree_with(arg, pid) != NULL;
}

/* Add a process to its parent's tree.  Return false if no tree has the parent. */
static bool adopt_child(const struct proc_stat *stat, void *arg)
{
    const struct followed_tasks *self = arg;
    struct tree *tree = tree_with(self, stat->parent);

    if (!tree)
        return false;
    tree_adopt(tree, stat, self->now_us);
    return true;
}

/* Follow a new task of ours.  Any other process has lost its parent, and joins its task's tree. */
static void take_process(const struct proc_stat *stat, const struct job_task *task, void *arg)
{
    struct followed_tasks *self = arg;

    brief_steps_note(&self->brief, task, self->now_us, self->kit.outlet->sink);
    if (task->is_root) {
        if (task->ours && self->searches)
            follow(self, stat, task->step, task->number);
        return;
    }
    for (size_t i = 0; i < self->count; i++) {
        struct followed_task *followed = self->tasks[i];

        if (followed->number == task->number.value && strcmp(followed->step->name, task->step) == 0)
            tree_adopt(&followed->task.tree, stat, self->now_us);
    }
}

/* Read the task's peak from its cgroup, and its kills for want of memory if it is `ending` or has
 * lost a process. */
static void read_memory_cgroup(struct followed_task *followed, bool ending)
{
    reading_keep_max(&followed->peak_kib,
                     reading_scale(fs_reread_number(followed->peak_fd), 1, KIB));
    if (!ending && followed->task.tree.count >= followed->last_count)
        return;
    if (followed->memory)
        reading_keep_max(&followed->kills, cgroup_oom_kills(followed->memory));
    else
        reading_add(&followed->kills, step_cgroups_take_kills(followed->step));
}

/* Read the cgroups of a task that is ending, if Slurm has not removed them yet. */
static void read_ending(struct followed_task *followed)
{
    uint64_t *total_us = &followed->task.total.of[USAGE_CPU_US];
    struct reading cpu_us = {0};

    if (followed->cpu)
        cpu_us = cgroup_cpu_us(followed->cpu);
    read_memory_cgroup(followed, true);
    if (cpu_us.known) {
        *total_us = MAX(*total_us, cpu_us.value);
        followed->seen.cpu_us = *total_us;
        followed->seen.is_final = true;
    }
}

/* Give the tasks whose cgroups Slurm has removed the CPU time that they used unseen. */
static void settle_ended_steps(struct followed_tasks *self)
{
    AUTO_FREE struct task_cpu **ended = array_new(self->count, sizeof(void *));
    size_t count = 0;

    if (!ended)
        return;
    for (size_t i = 0; i < self->count; i++)
        if (self->tasks[i]->cpu && !cgroup_cpu_us(self->tasks[i]->cpu).known)
            step_cpu_end(&self->tasks[i]->step->cpu, &self->job_cpu);
    for (size_t i = 0; i < self->count; i++)
        if (self->tasks[i]->step->cpu.is_over)
            ended[count++] = &self->tasks[i]->seen;
    job_cpu_settle(&self->job_cpu, ended, count, self->now_us);
}

/* Bring the totals of a task that has been refreshed up to date. */
static void add_up(struct followed_tasks *self, struct followed_task *followed, bool last_time)
{
    struct task *task = &followed->task;
    uint64_t *total_us = &task->total.of[USAGE_CPU_US];
    bool ending = task->tree.count == 0 || last_time;

    task_add_up(task, &(struct usage){0}, last_time);
    if (ending)
        read_ending(followed);
    else
        read_memory_cgroup(followed, false);
    if (ending && followed->cpu && !followed->seen.is_final)
        settle_ended_steps(self);
    *total_us = MAX(*total_us, followed->seen.cpu_us);
    task_cpu_update(&followed->seen, self->now_us, *total_us);
}

/* End the task's series and free it, and likewise its step if it was the last. */
static void release(struct followed_tasks *self, struct followed_task *followed)
{
    struct sink *sink = self->kit.outlet->sink;

    sink->row(sink, &(struct row){.series = followed->task.series, .time_us = self->now_us});
    step_cpu_add(&followed->step->cpu, &self->job_cpu, followed->seen.cpu_us);
    followed->step->running--;
    if (followed->step->running == 0) {
        step_cpu_end(&followed->step->cpu, &self->job_cpu);
        step_cgroups_close(followed->step, self->kit.outlet);
        free(followed->step);
    }
    tree_free(&followed->task.tree);
    fs_close(&followed->exit_fd);
    fs_close(&followed->peak_fd);
    free(followed->memory);
    free(followed->cpu);
    free(followed);
}

/* Return when a task is next to be sampled.  While it is young, a second would be much of its life.
 * One that has exited is a zombie, and about to go. */
static int64_t next_sample_us(const struct followed_task *followed, const struct tick *tick)
{
    if (followed->exited)
        return tick->now_us + MS_US;
    if (tick->now_us - followed->start_us < YOUNG_US)
        return clock_next_tick_us(tick->origin_us, YOUNG_WAIT_US, tick->now_us);
    return clock_next_tick_us(tick->origin_us, LONGEST_WAIT_US, tick->now_us);
}

/* Record the row of a task that has been added up, if one is wanted.  If the task has gone, release
 * it and return false. */
static bool finish_sample(struct followed_tasks *self, struct followed_task *followed,
                          const struct tick *tick)
{
    struct task *task = &followed->task;
    bool gone = task->tree.count == 0;
    struct row row = {0};

    followed->last_count = task->tree.count;
    followed->due_us = next_sample_us(followed, tick);
    if (tick->cause != TICK_POLL || gone || followed->exited) {
        row_set(&row, TASK_CGROUP_PEAK_KIB, followed->peak_kib);
        row_set(&row, TASK_OOM_KILLS, followed->kills);
        task_store(task, &row);
        step_cgroups_store(followed->step, self->kit.outlet, tick->now_us);
    }
    if (gone)
        release(self, followed);
    return !gone;
}

/* Read the cgroups of the tasks that have just exited, before Slurm removes them. */
static void read_exits(const struct followed_tasks *self, const struct tick *tick)
{
    for (size_t i = 0; i < self->count; i++) {
        struct followed_task *followed = self->tasks[i];

        followed->exited = tick_woken_by(tick, followed->exit_fd);
        if (followed->exited)
            read_ending(followed);
    }
}

/* Tell the parent how many tasks are followed, and whether one is a task 0. */
static void report_tasks(const struct followed_tasks *self)
{
    bool leads = false;

    for (size_t i = 0; i < self->count; i++)
        if (self->tasks[i]->number == 0)
            leads = true;
    sink_give(self->kit.outlet->sink, FRAME_ACK,
              json_pack("{sIsb}", "running", (json_int_t)self->count, "leads", leads));
}

static int64_t step_tasks(void *state, const struct tick *tick)
{
    struct followed_tasks *self = state;
    const struct task_callbacks callbacks = {
        .knows = knows_process, .adopts = adopt_child, .found = take_process, .arg = self};
    int64_t next_us = NEVER_US;
    size_t known = self->count;
    size_t kept = 0;

    self->now_us = tick->now_us;
    read_exits(self, tick);
    for (size_t i = 0; i < self->count; i++) {
        struct followed_task *followed = self->tasks[i];

        followed->sampled =
            tick->cause != TICK_POLL || tick->now_us >= followed->due_us || followed->exited;
        if (followed->sampled)
            task_refresh(&followed->task, tick->now_us, tick->cause == TICK_LAST);
    }
    task_finder_look(&self->finder, tick->now_us, &callbacks);
    brief_steps_look(&self->brief, tick->now_us, self->kit.outlet->sink);
    if (tick->cause == TICK_LAST)
        brief_steps_finish(&self->brief, tick->now_us, self->kit.outlet->sink);
    for (size_t i = 0; i < self->count; i++) {
        self->tasks[i]->task.now_us = tick->now_us;
        if (self->tasks[i]->sampled)
            add_up(self, self->tasks[i], tick->cause == TICK_LAST);
    }
    for (size_t i = 0; i < self->count; i++) {
        struct followed_task *followed = self->tasks[i];

        if (followed->sampled && !finish_sample(self, followed, tick))
            continue;
        self->tasks[kept++] = followed;
        next_us = MIN(next_us, followed->due_us);
    }

    bool has_changed = kept != known || kept != self->count;
    self->count = kept;
    if (has_changed)
        report_tasks(self);
    if (!self->searches)
        return next_us;

    int64_t search_us = task_finder_due_us(&self->finder, tick->origin_us, tick->now_us, kept > 0);
    return MIN(next_us, search_us);
}

static void *open_steps(const struct sampler_plan *plan, struct outlet *outlet)
{
    static struct followed_tasks self;
    struct job_scope scope = plan->scope;
    struct proc_stat stat;

    if (!task_kit_open(&self.kit, outlet))
        return NULL;
    self.now_us = clock_now_us();
    self.searches = plan->task_count == 0;
    self.brief.watch_fd = -1;
    if (self.searches)
        brief_steps_open(&self.brief);
    else
        scope.own_step = "";
    task_finder_open(&self.finder, &scope, self.now_us);
    for (size_t i = 0; i < plan->task_count; i++)
        if (proc_read_stat(plan->tasks[i].pid, &stat))
            follow(&self, &stat, plan->scope.own_step, reading_of(plan->tasks[i].number));
    if (self.count > 0)
        report_tasks(&self);
    return &self;
}

const struct source steps_source = {.open = open_steps, .step = step_tasks};
