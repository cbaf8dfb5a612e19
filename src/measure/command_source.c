/* This source samples the command and its descendants, as one task. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "job/cgroups.h"
#include "measure/other_work.h"
#include "measure/task.h"
#include "node/cgroup.h"

#define CGROUP_CHECK_US (10 * SECOND_US)
#define CHECKED_RISE_BYTES (16 * MIB)

/* However rare the rows, a peak of many processes together must be seen. */
#define LONGEST_WAIT_US SECOND_US

struct sampled_command {
    struct task_kit kit;
    struct task task;
    struct plan_command plan;
    struct new_pids new_pids;
    uint64_t start_ticks;
    bool in_job, launcher_noted, dropped_noted;

    struct cgroup cgroup;
    int peak_fd;     /* -1 once the cgroup is known not to be the command's alone */
    int job_peak_fd; /* of the job's whole cgroup; -1 outside one */
    uint64_t peak_before_bytes, peak_checked_bytes;
    struct reading kills_before;
    int64_t cgroup_checked_us;
    struct other_work other_work;
};

/* Stop reading the cgroup's peak, and say why in the recording. */
static void give_up_cgroup(struct sampled_command *self, const char *why)
{
    sink_note(self->kit.outlet->sink, SEVERITY_OK, "memory.cgroup",
              "Peak memory is a lower bound, because %s. A Slurm task or 'systemd-run --user "
              "--scope' gives a command a cgroup of its own.",
              why);
    fs_close(&self->peak_fd);
}

/* Give the cgroup up unless it holds all of the command, and nothing else. */
static void check_cgroup(struct sampled_command *self)
{
    const struct tree *tree = &self->task.tree;

    self->cgroup_checked_us = self->task.now_us;
    if (!cgroup_holds_only(&self->cgroup, self->plan.reaper))
        give_up_cgroup(self, "other processes may share the command's cgroup");
    if (self->peak_fd < 0)
        return;
    for (size_t i = 0; i < tree->count; i++) {
        if (cgroup_was_left_by(&self->cgroup, tree->processes[i]->stat.pid)) {
            give_up_cgroup(self, "the command moved to another cgroup");
            return;
        }
    }
}

/* Return the cgroup's peak in KiB.  It is unknown unless it is certainly the command's. */
static struct reading read_cgroup_peak(struct sampled_command *self, enum tick_cause cause)
{
    struct reading peak = fs_reread_number(self->peak_fd);
    uint64_t risen_bytes = rise(self->peak_checked_bytes, peak.value);

    /* A neighbour that raises the peak may be gone again by the next regular check. */
    bool check_is_due = cause == TICK_FIRST || cause == TICK_LAST ||
                        self->task.now_us - self->cgroup_checked_us >= CGROUP_CHECK_US ||
                        risen_bytes > MAX(CHECKED_RISE_BYTES, peak.value / 50);

    if (self->peak_fd >= 0 && check_is_due) {
        self->peak_checked_bytes = peak.value;
        check_cgroup(self);
    }
    if (self->peak_fd < 0)
        return (struct reading){0};

    /* The peak cannot be reset without write access, so it is ours only once we have raised it. */
    if (cause == TICK_FIRST)
        self->peak_before_bytes = peak.value;
    if (peak.value > self->peak_before_bytes)
        return reading_scale(peak, 1, KIB);
    if (cause == TICK_LAST)
        give_up_cgroup(self, "the cgroup's peak dates from before the command");
    return (struct reading){0};
}

/* Return how many processes of the cgroup were killed for want of memory during the run.  Outside
 * a job, a cgroup that others share may be a whole desktop's, so its count is not taken. */
static struct reading read_kills(const struct sampled_command *self)
{
    if (!self->kills_before.known || (!self->in_job && self->peak_fd < 0))
        return (struct reading){0};

    struct reading kills = cgroup_oom_kills(&self->cgroup);
    kills.value = rise(self->kills_before.value, kills.value);
    return kills;
}

/* Tell the parent of the first srun or docker that the command runs.  These only ask for work to
 * be done, by processes that are not their descendants. */
static void note_launcher(struct sampled_command *self, const char *name)
{
    if (self->launcher_noted || (strcmp(name, "srun") != 0 && strcmp(name, "docker") != 0))
        return;
    self->launcher_noted = true;
    sink_give(self->kit.outlet->sink, FRAME_ACK, json_pack("{ss}", "launcher", name));
}

/* Note the signs that the command causes work which we cannot count. */
static void note_unseen_work(struct sampled_command *self)
{
    const struct tree *tree = &self->task.tree;

    for (size_t i = 0; i < tree->count; i++)
        if (tree->processes[i]->fresh)
            note_launcher(self, tree->processes[i]->stat.name);
    if (tree->dropped.of[USAGE_CPU_US] > 0 && !self->dropped_noted) {
        self->dropped_noted = true;
        sink_note(self->kit.outlet->sink, SEVERITY_WARN, "process.unwaited",
                  "A process ignores SIGCHLD, so its children count only up to their last sample, "
                  "and CPU time and I/O are lower bounds.");
    }
}

static bool knows_process(pid_t pid, void *arg)
{
    struct sampled_command *self = arg;

    return tree_find(&self->task.tree, pid) != NULL;
}

/* Return true if the process is the command or descends from it, even if it has detached. */
static bool belongs(struct sampled_command *self, const struct proc_stat *stat)
{
    if (stat->parent != self->plan.reaper)
        return knows_process(stat->parent, self);
    for (size_t i = 0; i < PLAN_MAX_HELPERS; i++)
        if (stat->pid == self->plan.helpers[i] || stat->pid == getpid())
            return false;
    return stat->start_ticks > self->start_ticks || stat->pid >= self->plan.pid;
}

/* Add a new process to the tree if it is the command's.  It never needs a second look. */
static bool adopt(const struct proc_stat *stat, void *arg)
{
    struct sampled_command *self = arg;

    if (stat->start_ticks >= self->start_ticks && belongs(self, stat))
        tree_adopt(&self->task.tree, stat, self->task.now_us);
    return false;
}

/* Read every process of the command, the new ones too, and add up their counters. */
static void refresh(struct sampled_command *self, bool last_time)
{
    const struct new_pids_callbacks callbacks = {
        .knows = knows_process, .found = adopt, .arg = self};
    struct usage reaped;

    /* The reaper's share is read first, for the reason that tree_refresh() reads parents first. */
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++)
        reaped.of[i] = __atomic_load_n(&self->plan.reaped->of[i], __ATOMIC_ACQUIRE);
    task_refresh(&self->task, self->task.now_us, last_time);
    new_pids_look(&self->new_pids, self->task.now_us, &callbacks);
    task_add_up(&self->task, &reaped, last_time);
    note_unseen_work(self);
}

static int64_t step_command(void *state, const struct tick *tick)
{
    struct sampled_command *self = state;
    struct row row = {0};

    self->task.now_us = tick->now_us;

    /* At the first tick the command is still a copy of gpuward, waiting to be let go. */
    if (tick->cause != TICK_FIRST)
        refresh(self, tick->cause == TICK_LAST);
    row_set(&row, TASK_CGROUP_PEAK_KIB, read_cgroup_peak(self, tick->cause));
    if (tick->cause == TICK_LAST)
        row_set(&row, TASK_OOM_KILLS, read_kills(self));
    if (tick->cause != TICK_POLL) {
        row_set(&row, TASK_JOB_PEAK_KIB,
                reading_scale(fs_reread_number(self->job_peak_fd), 1, KIB));
        task_store(&self->task, &row);
    }
    if (tick->cause != TICK_LAST)
        other_work_search(&self->other_work, tick->now_us, self->kit.outlet->sink);
    return clock_next_tick_us(tick->origin_us, LONGEST_WAIT_US, tick->now_us);
}

static void *open_command(const struct sampler_plan *plan, struct outlet *outlet)
{
    static struct sampled_command self;
    struct reading limit_bytes = {0};
    struct proc_stat command = {0};
    struct err err;

    if (!task_kit_open(&self.kit, outlet))
        return NULL;
    proc_read_stat(plan->command.pid, &command);
    new_pids_open(&self.new_pids, plan->command.pid, clock_now_us());
    self.plan = plan->command;
    self.start_ticks = command.start_ticks;
    self.in_job = plan->scope.job != NULL;
    self.task.tree.has_reaper = true;

    self.peak_fd = -1;
    self.job_peak_fd = -1;
    other_work_open(&self.other_work, plan);
    if (cgroup_find_own(&self.cgroup, &err) == 0) {
        limit_bytes = cgroup_limit_bytes(&self.cgroup);
        self.kills_before = cgroup_oom_kills(&self.cgroup);
        self.peak_fd = cgroup_open_peak(&self.cgroup, &err);

        struct cgroup job = self.cgroup;
        if (self.in_job && job_cgroup_climb(&job, JOB_LEVEL_JOB))
            self.job_peak_fd = cgroup_open_peak(&job, NULL);
    }
    if (self.peak_fd < 0)
        give_up_cgroup(&self, err.text);

    task_declare(&self.task, &self.kit,
                 json_pack("{sisiso}", "task", 0, "pid", plan->command.pid, "memory_limit_bytes",
                           json_from_reading(limit_bytes)));
    return &self;
}

const struct source command_source = {.open = open_command, .step = step_command};
