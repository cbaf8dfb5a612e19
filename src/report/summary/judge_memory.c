/* This finds the peak memory of several tasks together.  Their peaks need not have come at once, so
 * a cgroup that holds them all is asked first, and a sum is called a sum. */
#include "report/summary/judge.h"

#include "base/compare.h"
#include "base/memory.h"

/* The moment at which a task or a step began or ended, with its peak memory. */
struct memory_edge {
    double time_s;
    struct peak_memory memory;
    bool begins;
};

/* Order edges by time.  At the same time, a beginning comes before an end. */
static int by_time(const void *left, const void *right)
{
    const struct memory_edge *a = left;
    const struct memory_edge *b = right;
    int order = compare_reals(a->time_s, b->time_s);

    if (order != 0 || a->begins == b->begins)
        return order;
    return a->begins ? -1 : 1;
}

/* Sort the edges, and return the most memory that was in use at once, if each task used its peak
 * from its first edge to its second. */
static struct peak_memory most_at_once(struct memory_edge *edges, size_t count)
{
    struct peak_memory most = {.bytes = NAN, .basis = MEMORY_LOWER_BOUND};
    size_t running = 0;
    double bytes = 0;

    qsort(edges, count, sizeof(*edges), by_time);
    for (size_t i = 0; i < count; i++) {
        const struct memory_edge *edge = &edges[i];

        if (!edge->begins) {
            running--;
            bytes -= edge->memory.bytes;
            continue;
        }
        running++;
        bytes += edge->memory.bytes;
        if (bytes <= most.bytes)
            continue;
        most.bytes = bytes;
        most.basis = edge->memory.basis;
        if (running > 1)
            most.basis = MEMORY_SUMMED;
    }
    return most;
}

/* Append an edge for the first start of these tasks and one for their last end, unless their
 * `memory` is unknown. */
static void add_edges(struct memory_edge *edges, size_t *count, struct peak_memory memory,
                      const struct task_summary *tasks, size_t task_count)
{
    double from_s = NAN;
    double to_s = NAN;

    if (isnan(memory.bytes))
        return;
    for (size_t i = 0; i < task_count; i++) {
        from_s = fmin(from_s, tasks[i].start_s);
        to_s = fmax(to_s, tasks[i].start_s + tasks[i].seconds);
    }
    edges[(*count)++] = (struct memory_edge){.time_s = from_s, .memory = memory, .begins = true};
    edges[(*count)++] = (struct memory_edge){.time_s = to_s, .memory = memory, .begins = false};
}

/* Return the most bytes that a channel shows in the cgroups of a node's steps, or NaN.  With
 * `task`, only the cgroup of its step counts. */
static double cgroup_peak(const struct node_tally *node, const struct task_summary *task,
                          enum step_channel channel)
{
    double bytes = NAN;

    for (size_t i = 0; i < node->step_count; i++) {
        const struct step_tally *step = node->steps[i];

        if (!task ||
            (fact_says(step->about, "step", task->step) && step->restarts == task->restarts))
            bytes = fmax(bytes, levels_greatest(&step->levels, channel, KIB));
    }
    return bytes;
}

/* Return the peak of the job's cgroup on a node, as any step or command saw it, or NaN. */
static double job_cgroup_peak(const struct node_tally *node)
{
    double bytes = cgroup_peak(node, NULL, STEP_JOB_PEAK_KIB);

    for (size_t i = 0; i < node->task_count; i++)
        bytes = fmax(bytes, levels_greatest(&node->tasks[i]->levels, TASK_JOB_PEAK_KIB, KIB));
    return bytes;
}

struct peak_memory judge_memory_of(const struct task_summary *tasks, size_t count)
{
    if (count == 1 && tasks->memory.basis == MEMORY_CGROUP)
        return tasks->memory;

    double step_bytes = cgroup_peak(tasks->node, tasks, STEP_PEAK_KIB);
    if (!isnan(step_bytes))
        return (struct peak_memory){.bytes = step_bytes, .basis = MEMORY_CGROUP};

    AUTO_FREE struct memory_edge *edges = array_new(2 * count + 1, sizeof(*edges));
    size_t edge_count = 0;
    if (!edges)
        return tasks->memory;
    for (size_t i = 0; i < count; i++)
        add_edges(edges, &edge_count, tasks[i].memory, &tasks[i], 1);
    return most_at_once(edges, edge_count);
}

void judge_node_memory(const struct summary *summary, struct node_summary *node)
{
    AUTO_FREE struct memory_edge *edges = array_new(2 * node->task_count + 1, sizeof(*edges));
    size_t edge_count = 0;
    size_t done = 0;

    node->memory.bytes = NAN;
    node->memory_limit_bytes = NAN;
    node->job_peak_bytes = job_cgroup_peak(node->tally);
    if (!edges)
        return;
    for (size_t i = 0; i < node->task_count; i++)
        node->memory_limit_bytes =
            fmax(node->memory_limit_bytes, node->tasks[i].memory_limit_bytes);
    while (done < node->task_count) {
        const struct task_summary *tasks = &node->tasks[done];
        size_t count = count_tasks_of_step(tasks, node->task_count - done);

        add_edges(edges, &edge_count, judge_memory_of(tasks, count), tasks, count);
        done += count;
    }
    node->memory = most_at_once(edges, edge_count);
    if (node->memory.basis != MEMORY_SUMMED)
        return;

    /* The job's own peak bounds the sum.  Where it is higher, it holds what was not recorded, so
     * it counts only if the recording is of the whole job. */
    double job_bytes = node->job_peak_bytes;
    if (isnan(job_bytes))
        return;
    if (run_is_batch_step(summary->run) || job_bytes <= 1.02 * node->memory.bytes)
        node->memory = (struct peak_memory){.bytes = job_bytes, .basis = MEMORY_CGROUP};
}

double node_memory_ceiling(const struct node_summary *node)
{
    if (isnan(node->requested_memory_bytes))
        return node->memory_limit_bytes;
    return node->requested_memory_bytes;
}
