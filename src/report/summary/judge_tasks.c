/* Tasks, each counted once, and the steps that they make up. */
#include "report/summary/judge.h"

#include <string.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/text.h"

const struct usage_summary usage_unknown = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
const struct spread spread_unknown = {NAN, NAN, NAN, NAN, 0, 0, 0};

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
    spread->mean =
        spread->count == 1 ? value : spread->mean + (value - spread->mean) / (double)spread->count;
    spread->imbalance = spread->count < 2 ? NAN : fmax(1 - spread->mean / spread->greatest, 0);
}

struct ending ending_of(const json_t *exit)
{
    return (struct ending){json_real_at(exit, "code"), json_real_at(exit, "signal")};
}

static bool is_followed(const struct task_tally *task)
{
    return role_follows(task->part->role);
}

static const json_t *exit_of(const struct task_tally *task)
{
    return !is_followed(task) && task == task->part->first_task ? task->part->exit : task->exit;
}

/* The sampler sees processes that outlive the command.  The totals from reaping survive a sampler
 * that was killed.  Neither can count too much. */
static double total(const struct task_tally *task, enum task_channel channel, double scale)
{
    const char *name = schemas[SERIES_TASK].channels[channel].name;

    return fmax(levels_greatest(&task->levels, channel, scale),
                json_real_at(exit_of(task), name) * scale);
}

static struct usage_summary usage_of(const struct task_tally *task)
{
    double cpu_s = total(task, TASK_CPU_US, 1e-6), system_s = total(task, TASK_SYSTEM_MS, 1e-3);

    return (struct usage_summary){
        .cpu_s = cpu_s,
        .system_s = system_s > cpu_s ? cpu_s : system_s,
        .minor_faults = total(task, TASK_MINOR_FAULTS, 1),
        .major_faults = total(task, TASK_MAJOR_FAULTS, 1),
        .read_bytes = total(task, TASK_READ_BYTES, 1),
        .written_bytes = total(task, TASK_WRITE_BYTES, 1),
        .storage_read_bytes = total(task, TASK_STORAGE_READ_KIB, KIB),
        .storage_written_bytes = total(task, TASK_STORAGE_WRITE_KIB, KIB),
        .oom_kills = total(task, TASK_OOM_KILLS, 1),
    };
}

static struct peak_memory memory_of(const struct task_tally *task)
{
    /* Only if the sampler was there at the end, and the cgroup was still the command's alone. */
    if (task->levels.latest & CHANNEL_BIT(TASK_CGROUP_PEAK_KIB) &&
        (is_followed(task) || !task->part->exit || task->last_us >= task->part->exit_us))
        return (struct peak_memory){levels_greatest(&task->levels, TASK_CGROUP_PEAK_KIB, KIB),
                                    MEMORY_CGROUP};
    return (struct peak_memory){fmax(total(task, TASK_LARGEST_RSS_KIB, KIB),
                                     levels_greatest(&task->levels, TASK_PSS_KIB, KIB)),
                                MEMORY_LOWER_BOUND};
}

/* A task that names its step speaks for itself; a command's is named by its file. */
static struct task_summary judge_task(const struct summary *summary, const struct task_tally *task)
{
    const struct part *part = task->part;
    bool own = *json_text_at(task->about, "step") || task != part->first_task;
    const json_t *named = own ? task->about : part->run;
    int64_t from_us = is_followed(task) ? task->first_us : part->start_us;
    int64_t to_us = is_followed(task) ? task->last_us : part_end_us(part);

    return (struct task_summary){
        .tally = task,
        .node = part->node,
        .job = json_text_at(part->run, "job_id"),
        .step = json_text_at(named, "step"),
        .number = json_reading_at(named, "task").value,
        .start_s = clock_seconds(MAX(from_us + part->node->offset_us - summary->start_us, 0)),
        .seconds = clock_seconds(MAX(to_us - from_us, 0)),
        .ending = ending_of(exit_of(task)),
        .usage = usage_of(task),
        .memory = memory_of(task),
        .cpu_hz = ratio(task->clock_sum_mhz * 1e6, task->clock_cpu_s),
        .memory_limit_bytes = json_real_at(task->about, "memory_limit_bytes"),
    };
}

static int compare_steps(const struct task_summary *a, const struct task_summary *b)
{
    return strverscmp(a->job, b->job) ?: strverscmp(a->step, b->step);
}

bool same_step(const struct task_summary *a, const struct task_summary *b)
{
    return compare_steps(a, b) == 0;
}

/* Of several views of one task, those that followed it come first. */
static int by_identity(const void *left, const void *right)
{
    const struct task_summary *a = left, *b = right;

    return compare_steps(a, b)
               ?: (a->number > b->number) - (a->number < b->number)
               ?: is_followed(b->tally) - is_followed(a->tally)
               ?: (a->start_s > b->start_s) - (a->start_s < b->start_s);
}

static bool ran_within(const struct task_summary *inner, const struct task_summary *outer)
{
    return text_list_has(json_text_at(inner->tally->part->run, "within"),
                         json_text_at(outer->tally->part->run, "launch"));
}

/* `kept` are the views of the same task that count already. */
static bool is_counted(const struct task_summary *task, const struct task_summary *kept,
                       size_t count)
{
    bool nested = *json_text_at(task->tally->part->run, "within");

    for (size_t i = 0; i < count && (i == 0 || nested); i++)
        if (is_followed(kept[i].tally) || ran_within(task, &kept[i]))
            return true;
    return false;
}

static size_t drop_second_views(struct task_summary *tasks, size_t count)
{
    size_t kept = 0, first = 0;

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

/* `tasks` are all of one step on one node. */
static void add_to_step(struct step_summary *step, const struct summary *summary,
                        const struct task_summary *tasks, size_t count)
{
    struct peak_memory memory = judge_memory_of(tasks, count);
    double end_s = step->start_s + step->seconds;

    for (const struct task_summary *task = tasks; task < tasks + count; task++) {
        step->start_s = fmin(step->start_s, task->start_s);
        end_s = fmax(end_s, task->start_s + task->seconds);
        usage_summary_add(&step->usage, &task->usage);

        /* Runs one after another in a batch script are all its task 0, and no peers. */
        if (task > tasks && task->number == task[-1].number)
            continue;
        step->task_count++;
        spread_add(&step->task_cpu_s, task->usage.cpu_s, (size_t)(task - summary->tasks));
        spread_add(&step->task_memory_bytes, task->memory.bytes, (size_t)(task - summary->tasks));
    }
    step->seconds = end_s - step->start_s;
    step->node_count++;
    step->memory =
        memory.bytes <= step->memory.bytes || isnan(memory.bytes) ? step->memory : memory;
}

static struct step_summary *step_of(struct summary *summary, json_t *numbers,
                                    const struct task_summary *task)
{
    AUTO_BUF struct buf key = {0};

    buf_printf(&key, "%s.%s", task->job, task->step);

    struct reading number = json_reading_at(numbers, buf_text(&key));
    if (number.known)
        return &summary->steps[number.value];

    struct step_summary *step = array_push(&summary->steps, &summary->step_count, sizeof(*step));
    if (!step)
        return NULL;
    json_object_set_new(numbers, buf_text(&key), json_integer(step - summary->steps));
    *step = (struct step_summary){
        .job = task->job,
        .step = task->step,
        .start_s = NAN,
        .usage = usage_unknown,
        .memory.bytes = NAN,
        .task_cpu_s = spread_unknown,
        .task_memory_bytes = spread_unknown,
    };
    return step;
}

/* The batch script, then by number, as sacct has them. */
static int in_slurms_order(const void *left, const void *right)
{
    const struct step_summary *a = left, *b = right;

    return strverscmp(a->job, b->job) ?: (*b->step > '9') - (*a->step > '9') ?: strverscmp(a->step, b->step);
}

void judge_steps(struct summary *summary)
{
    AUTO_JSON json_t *numbers = json_object();
    const struct task_summary *end = summary->tasks + summary->task_count;

    for (const struct task_summary *first = summary->tasks, *next; first < end; first = next) {
        struct step_summary *step = *first->step ? step_of(summary, numbers, first) : NULL;

        for (next = first; next < end && next->node == first->node && same_step(first, next);)
            next++;
        if (step)
            add_to_step(step, summary, first, (size_t)(next - first));
    }
    if (!summary->steps)
        return;
    qsort(summary->steps, summary->step_count, sizeof(*summary->steps), in_slurms_order);
    for (size_t i = 0; i < summary->step_count; i++)
        if (summary->steps[i].task_count > 1 &&
            (!summary->main_step ||
             summary->steps[i].usage.cpu_s > summary->main_step->usage.cpu_s))
            summary->main_step = &summary->steps[i];
}
