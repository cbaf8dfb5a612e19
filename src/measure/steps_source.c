/* Tasks that Slurm started, and that we only follow.  slurmstepd reaps them, so what one did after
 * our last sample is known only from its cgroup, which we read the moment that it exits. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/memory.h"
#include "job/cgroups.h"
#include "measure/step_cgroups.h"
#include "measure/task.h"

#define YOUNG_US (30 * SECOND_US)
#define YOUNG_WAIT_US (100 * MS_US)
#define LONGEST_WAIT_US SECOND_US

struct followed {
    struct task task;
    struct step_cgroups *step;
    uint64_t number;
    int exit_fd;
    int64_t start_us, due_us;
    bool sampled; /* in this tick */

    struct cgroup *memory, *cpu; /* NULL unless it has them to itself */
    int peak_fd;
    struct reading peak_kib, kills;
    size_t last_count;
};

struct steps {
    struct task_kit kit;
    struct task_finder finder;
    bool searches, bound_noted;
    struct followed **tasks;
    size_t count;
    int64_t now_us;
};

static struct cgroup *own_cgroup(const struct cgroup *found)
{
    struct cgroup *own = found ? memory_alloc(sizeof(*own)) : NULL;

    if (own && job_cgroup_climb(memcpy(own, found, sizeof(*own)), JOB_LEVEL_TASK))
        return own;
    free(own);
    return NULL;
}

static struct step_cgroups *step_named(struct steps *self, const char *name,
                                       const struct cgroup *memory)
{
    for (size_t i = 0; i < self->count; i++)
        if (strcmp(self->tasks[i]->step->name, name) == 0)
            return self->tasks[i]->step;

    struct step_cgroups *step = memory_alloc(sizeof(*step));
    if (step)
        step_cgroups_open(step, name, memory, self->kit.outlet);
    if (step && step->peak_fd < 0 && !self->bound_noted) {
        self->bound_noted = true;
        sink_note(self->kit.outlet->sink, SEVERITY_OK, "memory.cgroup",
                  "Peak memory comes from samples, because %s.",
                  step->series != 0 ? "cgroup v2 keeps no peak before Linux 5.19"
                                    : "Slurm makes no memory cgroup for a step here");
    }
    return step;
}

static void follow(struct steps *self, const struct proc_stat *stat, const char *step_name,
                   struct reading number)
{
    struct cgroup cgroup;
    const struct cgroup *memory =
        cgroup_find(stat->pid, "memory", &cgroup, NULL) == 0 ? &cgroup : NULL;
    struct step_cgroups *step = step_named(self, step_name, memory);
    struct followed *new = step ? array_new(1, sizeof(*new)) : NULL;
    struct followed **slot = new ? array_push(&self->tasks, &self->count, sizeof(void *)) : NULL;

    if (!slot)
        _exit(1); /* the supervisor says that the sampler was lost */
    *slot = new;
    new->step = step;
    new->number = number.known ? number.value : step->seen;
    step->seen++;
    step->running++;
    new->memory = own_cgroup(memory);
    new->cpu = own_cgroup(cgroup_find(stat->pid, "cpuacct", &cgroup, NULL) == 0 ? &cgroup : NULL);
    new->peak_fd = new->memory ? cgroup_open_peak(new->memory, NULL) : -1;
    new->task.footprint.without_pss = new->peak_fd >= 0;
    new->start_us = proc_start_us(stat);
    new->exit_fd = proc_open_pidfd(stat->pid);
    outlet_watch(self->kit.outlet, new->exit_fd);
    task_declare(&new->task, &self->kit,
                 json_object_of((struct json_member[]){
                     {"task", json_from_reading(reading_of(new->number))},
                     {"step", json_from_text(step_name)},
                     {"pid", json_integer(stat->pid)},
                     {"time_us", json_integer(new->start_us)},
                     {"memory_limit_bytes", json_from_reading(step->limit_bytes)},
                     {0},
                 }));
    tree_adopt(&new->task.tree, stat, self->now_us);
}

static struct tree *tree_with(const struct steps *self, pid_t pid)
{
    for (size_t i = 0; i < self->count; i++)
        if (tree_find(&self->tasks[i]->task.tree, pid))
            return &self->tasks[i]->task.tree;
    return NULL;
}

static bool knows(pid_t pid, void *arg)
{
    return tree_with(arg, pid) != NULL;
}

static bool adopts(const struct proc_stat *stat, void *arg)
{
    const struct steps *self = arg;
    struct tree *tree = tree_with(self, stat->parent);

    if (tree)
        tree_adopt(tree, stat, self->now_us);
    return tree != NULL;
}

/* One that is not the task itself has lost its parent. */
static void found(const struct proc_stat *stat, const struct job_task *task, void *arg)
{
    struct steps *self = arg;

    if (task->is_root && task->ours && self->searches)
        follow(self, stat, task->step, task->number);
    for (size_t i = 0; i < self->count && !task->is_root; i++)
        if (self->tasks[i]->number == task->number.value &&
            strcmp(self->tasks[i]->step->name, task->step) == 0)
            tree_adopt(&self->tasks[i]->task.tree, stat, self->now_us);
}

static void read_cgroups(struct followed *followed, bool ending)
{
    struct task *task = &followed->task;

    reading_keep_max(&followed->peak_kib,
                     reading_scale(fs_reread_number(followed->peak_fd), 1, KIB));
    if (ending && followed->cpu)
        task->total.of[USAGE_CPU_US] =
            MAX(task->total.of[USAGE_CPU_US], cgroup_cpu_us(followed->cpu).value);
    if (!ending && task->tree.count >= followed->last_count)
        return;
    if (followed->memory)
        reading_keep_max(&followed->kills, cgroup_oom_kills(followed->memory));
    else
        reading_add(&followed->kills, step_cgroups_take_kills(followed->step));
}

static void release(struct steps *self, struct followed *followed)
{
    struct sink *sink = self->kit.outlet->sink;

    sink->row(sink, &(struct row){.series = followed->task.series, .time_us = self->now_us});
    if (--followed->step->running == 0) {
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

/* Returns false once it has gone. */
static bool finish_sample(struct steps *self, struct followed *followed, const struct tick *tick)
{
    struct task *task = &followed->task;
    bool last_time = tick->cause == TICK_LAST, gone = task->tree.count == 0;
    bool exited = tick_woken_by(tick, followed->exit_fd);
    struct row row = {0};

    task_add_up(task, &(struct usage){0}, last_time);
    read_cgroups(followed, gone || exited || last_time);
    followed->last_count = task->tree.count;

    /* While it is young, a second would be much of its life.  A zombie is about to go. */
    int64_t wait_us =
        tick->now_us - followed->start_us < YOUNG_US ? YOUNG_WAIT_US : LONGEST_WAIT_US;
    followed->due_us =
        exited ? tick->now_us + MS_US : clock_next_tick_us(tick->origin_us, wait_us, tick->now_us);
    if (tick->cause != TICK_POLL || gone || exited) {
        row_set(&row, TASK_CGROUP_PEAK_KIB, followed->peak_kib);
        row_set(&row, TASK_OOM_KILLS, followed->kills);
        task_store(task, &row);
        step_cgroups_store(followed->step, self->kit.outlet, tick->now_us);
    }
    if (gone)
        release(self, followed);
    return !gone;
}

static int64_t step(void *state, const struct tick *tick)
{
    struct steps *self = state;
    int64_t next_us = NEVER_US;
    size_t kept = 0, known = self->count;

    self->now_us = tick->now_us;
    for (size_t i = 0; i < self->count; i++) {
        struct followed *followed = self->tasks[i];

        followed->sampled = tick->cause != TICK_POLL || tick->now_us >= followed->due_us ||
                            tick_woken_by(tick, followed->exit_fd);
        if (followed->sampled)
            task_refresh(&followed->task, tick->now_us, tick->cause == TICK_LAST);
    }
    task_finder_look(&self->finder, tick->now_us,
                     &(struct task_callbacks){knows, adopts, found, self});
    for (size_t i = 0; i < self->count; i++) {
        struct followed *followed = self->tasks[i];

        followed->task.now_us = tick->now_us;
        if ((!followed->sampled && i < known) || finish_sample(self, followed, tick)) {
            self->tasks[kept++] = followed;
            next_us = MIN(next_us, followed->due_us);
        }
    }
    self->count = kept;
    if (kept != known)
        sink_give(self->kit.outlet->sink, FRAME_ACK,
                  json_pack("{sI}", "running", (json_int_t)kept));
    if (!self->searches)
        return next_us;
    return MIN(next_us, task_finder_due_us(&self->finder, tick->origin_us, tick->now_us, kept > 0));
}

static void *open_steps(const struct sampler_plan *plan, struct outlet *outlet)
{
    static struct steps self;
    struct job_scope scope = plan->scope;
    struct proc_stat stat;

    if (!task_kit_open(&self.kit, outlet))
        return NULL;
    self.now_us = clock_now_us();
    self.searches = plan->task_count == 0;
    scope.own_step = self.searches ? scope.own_step : "";
    task_finder_open(&self.finder, &scope, self.now_us);
    for (size_t i = 0; i < plan->task_count; i++)
        if (proc_read_stat(plan->tasks[i].pid, &stat))
            follow(&self, &stat, plan->scope.own_step, reading_of(plan->tasks[i].number));
    return &self;
}

const struct source steps_source = {.open = open_steps, .step = step};
