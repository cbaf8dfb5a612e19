/* This sums up tasks, each counted once. */
#include "report/summary/judge.h"

#include <string.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/compare.h"
#include "base/text.h"

const struct usage_summary usage_unknown = {
    .cpu_s = NAN,
    .system_s = NAN,
    .minor_faults = NAN,
    .major_faults = NAN,
    .read_bytes = NAN,
    .written_bytes = NAN,
    .storage_read_bytes = NAN,
    .storage_written_bytes = NAN,
    .oom_kills = NAN,
};

const struct spread spread_unknown = {.least = NAN, .mean = NAN, .greatest = NAN, .imbalance = NAN};

void usage_summary_add(struct usage_summary *sum, const struct usage_summary *term)
{
    add_known(&sum->cpu_s, term->cpu_s);
    add_known(&sum->system_s, term->system_s);
    add_known(&sum->minor_faults, term->minor_faults);
    add_known(&sum->major_faults, term->major_faults);
    add_known(&sum->read_bytes, term->read_bytes);
    add_known(&sum->written_bytes, term->written_bytes);
    add_known(&sum->storage_read_bytes, term->storage_read_bytes);
    add_known(&sum->storage_written_bytes, term->storage_written_bytes);
    add_known(&sum->oom_kills, term->oom_kills);
}

void spread_add(struct spread *spread, double value, size_t at)
{
    if (isnan(value))
        return;
    if (!(value >= spread->least)) {
        spread->least = value;
        spread->least_at = at;
    }
    if (!(value <= spread->greatest)) {
        spread->greatest = value;
        spread->greatest_at = at;
    }
    spread->count++;
    if (spread->count == 1) {
        spread->mean = value;
        spread->imbalance = NAN;
        return;
    }
    spread->mean += (value - spread->mean) / (double)spread->count;
    spread->imbalance = fmax(1 - spread->mean / spread->greatest, 0);
}

struct ending ending_of(const json_t *exit)
{
    return (struct ending){
        .code = json_real_at(exit, "code"),
        .signal = json_real_at(exit, "signal"),
    };
}

/* Return true if the task's writer only watched it, and did not start it. */
static bool is_followed(const struct task_tally *task)
{
    return role_follows(task->part->role);
}

/* Return the fact that says how a task ended, or NULL.  A command's is that of its part. */
static const json_t *exit_of(const struct task_tally *task)
{
    if (!is_followed(task) && task == task->part->first_task)
        return task->part->exit;
    return task->exit;
}

/* Return a task's total in one channel, times `scale`: the greater of what the sampler saw and what
 * reaping it gave.  The sampler sees processes that outlive the command.  The totals from reaping
 * survive a sampler that was killed.  Neither can count too much. */
static double total(const struct task_tally *task, enum task_channel channel, double scale)
{
    const char *name = schema_channel(SERIES_TASK, channel).name;

    return fmax(levels_greatest(&task->levels, channel, scale),
                json_real_at(exit_of(task), name) * scale);
}

static struct usage_summary usage_of(const struct task_tally *task)
{
    double cpu_s = total(task, TASK_CPU_US, 1e-6);
    double system_s = total(task, TASK_SYSTEM_MS, 1e-3);

    if (system_s > cpu_s)
        system_s = cpu_s;
    return (struct usage_summary){
        .cpu_s = cpu_s,
        .system_s = system_s,
        .minor_faults = total(task, TASK_MINOR_FAULTS, 1),
        .major_faults = total(task, TASK_MAJOR_FAULTS, 1),
        .read_bytes = total(task, TASK_READ_BYTES, 1),
        .written_bytes = total(task, TASK_WRITE_BYTES, 1),
        .storage_read_bytes = total(task, TASK_STORAGE_READ_KIB, KIB),
        .storage_written_bytes = total(task, TASK_STORAGE_WRITE_KIB, KIB),
        .oom_kills = total(task, TASK_OOM_KILLS, 1),
    };
}

/* Return a task's peak memory.  Its cgroup's peak counts only if the sampler was there at the end,
 * and the cgroup was still the command's alone. */
static struct peak_memory memory_of(const struct task_tally *task)
{
    const struct levels *levels = &task->levels;
    const struct part *part = task->part;
    bool has_own_cgroup = (levels->latest & CHANNEL_BIT(TASK_CGROUP_PEAK_KIB)) != 0;
    bool sampled_to_end = is_followed(task) || !part->exit || task->last_us >= part->exit_us;

    if (has_own_cgroup && sampled_to_end)
        return (struct peak_memory){
            .bytes = levels_greatest(levels, TASK_CGROUP_PEAK_KIB, KIB),
            .basis = MEMORY_CGROUP,
        };

    double largest_rss_bytes = total(task, TASK_LARGEST_RSS_KIB, KIB);
    double pss_bytes = levels_greatest(levels, TASK_PSS_KIB, KIB);
    return (struct peak_memory){
        .bytes = fmax(largest_rss_bytes, pss_bytes),
        .basis = MEMORY_LOWER_BOUND,
    };
}

static struct task_summary judge_task(const struct summary *summary, const struct task_tally *task)
{
    const struct part *part = task->part;
    const json_t *named = part->run;
    int64_t from_us = part->start_us;
    int64_t to_us = part_end_us(part);

    /* A task that names its step speaks for itself; a command's is named by its file. */
    if (*json_text_at(task->about, "step") || task != part->first_task)
        named = task->about;
    if (is_followed(task)) {
        from_us = task->first_us;
        to_us = task->last_us;
    }
    if (part->role == ROLE_STEP) /* its tasks were forked earlier, and held */
        from_us = MAX(from_us, part->start_us);
    return (struct task_summary){
        .tally = task,
        .node = part->node,
        .job = json_text_at(part->run, "job_id"),
        .step = json_text_at(named, "step"),
        .restarts = part->attempt->restarts,
        .number = json_reading_at(named, "task").value,
        .start_s = clock_seconds(MAX(from_us + part->offset_us - summary->start_us, 0)),
        .seconds = clock_seconds(MAX(to_us - from_us, 0)),
        .ending = ending_of(exit_of(task)),
        .usage = usage_of(task),
        .memory = memory_of(task),
        .peak_cpu_cores = task->peak_cpu_cores,
        .cpu_hz = ratio(task->clock_sum_mhz * 1e6, task->clock_cpu_s),
        .memory_limit_bytes = json_real_at(task->about, "memory_limit_bytes"),
    };
}

static int compare_steps(const struct task_summary *a, const struct task_summary *b)
{
    int order = compare_unsigned(a->restarts, b->restarts);

    if (order == 0)
        order = strverscmp(a->job, b->job);

    if (order != 0)
        return order;
    return strverscmp(a->step, b->step);
}

static bool same_step(const struct task_summary *a, const struct task_summary *b)
{
    return compare_steps(a, b) == 0;
}

size_t count_tasks_of_step(const struct task_summary *tasks, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (tasks[i].node != tasks[0].node || !same_step(&tasks[0], &tasks[i]))
            return i;
    return count;
}

/* Order tasks by step and number.  Of several views of one task, those that followed it come first,
 * and then the earliest. */
static int by_identity(const void *left, const void *right)
{
    const struct task_summary *a = left;
    const struct task_summary *b = right;
    int order = compare_steps(a, b);

    if (order != 0)
        return order;
    if (a->number != b->number)
        return compare_unsigned(a->number, b->number);
    if (is_followed(a->tally) != is_followed(b->tally))
        return is_followed(a->tally) ? -1 : 1;
    return compare_reals(a->start_s, b->start_s);
}

/* Return true if the run of `inner` was started, at any depth, by the command of `outer`. */
static bool ran_within(const struct task_summary *inner, const struct task_summary *outer)
{
    return text_list_has(json_text_at(inner->tally->part->run, "within"),
                         json_text_at(outer->tally->part->run, "launch"));
}

/* Return true if one of `kept`, the views of the same task that count already, includes this
 * one. */
static bool is_counted(const struct task_summary *task, const struct task_summary *kept,
                       size_t count)
{
    bool nested = *json_text_at(task->tally->part->run, "within") != '\0';

    /* A view that followed the task sorts first, so only a nested run need look further. */
    if (!nested)
        count = MIN(count, 1);
    for (size_t i = 0; i < count; i++)
        if (is_followed(kept[i].tally) || ran_within(task, &kept[i]))
            return true;
    return false;
}

/* Sort the tasks, and remove each that another file has counted too.  Return how many are left. */
static size_t drop_second_views(struct task_summary *tasks, size_t count)
{
    size_t kept = 0;
    size_t first = 0; /* of the views of the current task that are kept */

    qsort(tasks, count, sizeof(*tasks), by_identity);
    for (size_t i = 0; i < count; i++) {
        if (!same_step(&tasks[first], &tasks[i]) || tasks[first].number != tasks[i].number)
            first = kept;
        if (!is_counted(&tasks[i], tasks + first, kept - first))
            tasks[kept++] = tasks[i];
    }
    return kept;
}

void judge_node_tasks(struct summary *summary, struct node_summary *node)
{
    size_t count = 0;

    node->tasks = summary->tasks + summary->task_count;
    node->usage = usage_unknown;
    for (size_t i = 0; i < node->tally->task_count; i++)
        if (node->tally->tasks[i]->part->run)
            node->tasks[count++] = judge_task(summary, node->tally->tasks[i]);
    count = drop_second_views(node->tasks, count);
    for (size_t i = 0; i < count; i++) {
        const struct task_summary task = node->tasks[i];

        usage_summary_add(&summary->usage, &task.usage);
        if (task.tally->part->role == ROLE_LAUNCHER && summary->launchers) {
            summary->launchers[summary->launcher_count++] = task;
            continue;
        }
        usage_summary_add(&node->usage, &task.usage);
        node->tasks[node->task_count++] = task;
    }
    summary->task_count += node->task_count;
}
