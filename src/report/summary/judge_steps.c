/* This gathers tasks into the steps that they make up, and adds those that were too brief to be
 * sampled. */
#include "report/summary/judge.h"

#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "base/memory.h"
#include "base/text.h"

/* Add to a step its `tasks` on one node. */
static void add_to_step(struct step_summary *step, const struct summary *summary,
                        const struct task_summary *tasks, size_t count)
{
    struct peak_memory memory = judge_memory_of(tasks, count);
    double end_s = step->start_s + step->seconds;

    for (size_t i = 0; i < count; i++) {
        const struct task_summary *task = &tasks[i];
        size_t index = (size_t)(task - summary->tasks);

        step->start_s = fmin(step->start_s, task->start_s);
        end_s = fmax(end_s, task->start_s + task->seconds);
        usage_summary_add(&step->usage, &task->usage);

        /* Runs one after another in a batch script are all its task 0, and no peers. */
        if (i > 0 && task->number == tasks[i - 1].number)
            continue;
        step->task_count++;
        spread_add(&step->task_cpu_s, task->usage.cpu_s, index);
        spread_add(&step->task_memory_bytes, task->memory.bytes, index);
    }
    step->seconds = end_s - step->start_s;
    step->node_count++;
    if (isnan(memory.bytes))
        return;
    if (isnan(step->memory.bytes) || memory.bytes > step->memory.bytes)
        step->memory = memory;
}

/* Return a task's step, which is added to the summary if it is new, or NULL if memory runs out.
 * `numbers` maps "RESTARTS JOB.STEP" to the index of each step so far. */
static struct step_summary *step_of(struct summary *summary, json_t *numbers,
                                    const struct task_summary *task)
{
    AUTO_BUF struct buf key = {0};

    buf_printf(&key, "%" PRIu64 " %s.%s", task->restarts, task->job, task->step);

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
        .restarts = task->restarts,
        .start_s = NAN,
        .usage = usage_unknown,
        .memory.bytes = NAN,
        .task_cpu_s = spread_unknown,
        .task_memory_bytes = spread_unknown,
    };
    return step;
}

/* Return true if the recording has the recorders of more than one run. */
static bool has_several_runs(const struct tally *tally)
{
    const struct part *first = NULL;

    for (size_t i = 0; i < tally->part_count; i++) {
        const struct part *part = tally->parts[i];

        if (part->role != ROLE_RECORDER)
            continue;
        if (first && !facts_agree(first->run, part->run, "launch"))
            return true;
        first = part;
    }
    return false;
}

/* Add a step that a recorder saw come and go, unless its tasks were seen on another node. */
static void add_brief_step(struct summary *summary, json_t *numbers, const struct part *part,
                           const json_t *fact)
{
    const struct task_summary named = {
        .job = json_text_at(part->run, "job_id"),
        .step = json_text_at(fact, "step"),
        .restarts = part->attempt->restarts,
    };
    int64_t from_us = fact_time_us(fact, "time_us");
    int64_t until_us = fact_time_us(fact, "until_us");

    if (!*named.step || from_us < 0)
        return;

    struct step_summary *step = step_of(summary, numbers, &named);
    if (!step || step->task_count > 0)
        return;
    if (step->last_node != part->node)
        step->node_count++;
    step->last_node = part->node;
    step->start_s =
        fmin(step->start_s, clock_seconds(MAX(from_us + part->offset_us - summary->start_us, 0)));
    step->seconds = fmax(step->seconds, clock_seconds(until_us - from_us));
}

/* Nothing says which run launched a brief step.  So one that may be another run's counts only where
 * the other runs are in the recording too. */
static void add_brief_steps(struct summary *summary, json_t *numbers)
{
    const struct tally *tally = summary->tally;
    bool takes_all = has_several_runs(tally);

    for (size_t i = 0; i < tally->part_count; i++) {
        const json_t *fact;
        size_t k;

        json_array_foreach (tally->parts[i]->brief_steps, k, fact)
            if (takes_all || !fact_is_true(fact, "may_be_others"))
                add_brief_step(summary, numbers, tally->parts[i], fact);
    }
}

/* Order steps as sacct does: by attempt and job, then those with a name such as "batch", then by
 * number. */
static int in_slurms_order(const void *left, const void *right)
{
    const struct step_summary *a = left;
    const struct step_summary *b = right;
    bool a_is_named = *a->step > '9';
    bool b_is_named = *b->step > '9';
    int order = compare_unsigned(a->restarts, b->restarts);

    if (order == 0)
        order = strverscmp(a->job, b->job);
    if (order != 0)
        return order;
    if (a_is_named != b_is_named)
        return a_is_named ? -1 : 1;
    return strverscmp(a->step, b->step);
}

/* Return the step with the most CPU time among those with several tasks, or NULL. */
static const struct step_summary *find_main_step(const struct summary *summary)
{
    const struct step_summary *busiest = NULL;

    for (size_t i = 0; i < summary->step_count; i++) {
        const struct step_summary *step = &summary->steps[i];

        if (step->task_count < 2)
            continue;
        if (!busiest || step->usage.cpu_s > busiest->usage.cpu_s)
            busiest = step;
    }
    return busiest;
}

void judge_steps(struct summary *summary)
{
    AUTO_JSON json_t *numbers = json_object();
    size_t done = 0;

    while (done < summary->task_count) {
        const struct task_summary *tasks = &summary->tasks[done];
        size_t count = count_tasks_of_step(tasks, summary->task_count - done);

        done += count;
        if (!*tasks->step)
            continue;

        struct step_summary *step = step_of(summary, numbers, tasks);
        if (step)
            add_to_step(step, summary, tasks, count);
    }
    add_brief_steps(summary, numbers);
    if (!summary->steps)
        return;
    qsort(summary->steps, summary->step_count, sizeof(*summary->steps), in_slurms_order);
    summary->main_step = find_main_step(summary);
}

struct step_label summary_step_label(const struct summary *summary, const char *job,
                                     const char *step, uint64_t restarts)
{
    struct step_label label = {""};

    /* The components of a heterogeneous job number their steps apart. */
    if (strcmp(job, summary->job.id) != 0)
        text_format(label.text, sizeof(label.text), "%s.", job);
    text_append(label.text, sizeof(label.text), "%s", step);
    if (summary->attempt_count > 1 && restarts > 0)
        text_append(label.text, sizeof(label.text), ".r%" PRIu64, restarts);
    return label;
}
