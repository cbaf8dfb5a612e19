/* The peak memory of several tasks together.  Their peaks need not have come at once, so a cgroup
 * that holds them all is asked first, and a sum is called a sum. */
#include "report/summary/judge.h"

#include "base/memory.h"

struct edge {
    double time_s;
    struct peak_memory memory;
    bool begins;
};

static int by_time(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return (a->time_s > b->time_s) - (a->time_s < b->time_s) ?: b->begins - a->begins;
}

/* The most that was held at once, if each held its peak from its first edge to its second. */
static struct peak_memory most_at_once(struct edge *edges, size_t count)
{
    struct peak_memory most = {NAN, MEMORY_LOWER_BOUND};
    size_t holders = 0;
    double bytes = 0;

    qsort(edges, count, sizeof(*edges), by_time);
    for (const struct edge *edge = edges; edge < edges + count; edge++) {
        holders = edge->begins ? holders + 1 : holders - 1;
        bytes += edge->begins ? edge->memory.bytes : -edge->memory.bytes;
        if (edge->begins && !(bytes <= most.bytes))
            most = (struct peak_memory){bytes, holders > 1 ? MEMORY_SUMMED : edge->memory.basis};
    }
    return most;
}

static void add_edges(struct edge *edges, size_t *count, struct peak_memory memory,
                      const struct task_summary *tasks, size_t task_count)
{
    double from_s = NAN, to_s = NAN;

    for (size_t i = 0; i < task_count; i++) {
        from_s = fmin(from_s, tasks[i].start_s);
        to_s = fmax(to_s, tasks[i].start_s + tasks[i].seconds);
    }
    if (!isnan(memory.bytes)) {
        edges[(*count)++] = (struct edge){from_s, memory, true};
        edges[(*count)++] = (struct edge){to_s, memory, false};
    }
}

/* With `task`, only of its step. */
static double cgroup_peak(const struct node_tally *node, const struct task_summary *task,
                          enum step_channel channel)
{
    double bytes = NAN;

    for (size_t i = 0; i < node->step_count; i++) {
        const struct step_tally *step = node->steps[i];

        if (!task || fact_says(step->about, "step", task->step))
            bytes = fmax(bytes, levels_greatest(&step->levels, channel, KIB));
    }
    return bytes;
}

struct peak_memory judge_memory_of(const struct task_summary *tasks, size_t count)
{
    if (count == 1 && tasks->memory.basis == MEMORY_CGROUP)
        return tasks->memory;

    double step_bytes = cgroup_peak(tasks->node, tasks, STEP_PEAK_KIB);
    if (!isnan(step_bytes))
        return (struct peak_memory){step_bytes, MEMORY_CGROUP};

    AUTO_FREE struct edge *edges = array_new(2 * count + 1, sizeof(*edges));
    size_t edge_count = 0;
    for (size_t i = 0; edges && i < count; i++)
        add_edges(edges, &edge_count, tasks[i].memory, &tasks[i], 1);
    return edges ? most_at_once(edges, edge_count) : tasks->memory;
}

void judge_node_memory(const struct summary *summary, struct node_summary *node)
{
    const struct task_summary *end = node->tasks + node->task_count;
    AUTO_FREE struct edge *edges = array_new(2 * node->task_count + 1, sizeof(*edges));
    size_t edge_count = 0;

    node->memory.bytes = node->memory_limit_bytes = NAN;
    if (!edges)
        return;
    for (const struct task_summary *first = node->tasks, *next; first < end; first = next) {
        for (next = first; next < end && same_step(first, next); next++)
            node->memory_limit_bytes = fmax(node->memory_limit_bytes, next->memory_limit_bytes);

        size_t count = (size_t)(next - first);
        add_edges(edges, &edge_count, judge_memory_of(first, count), first, count);
    }
    node->memory = most_at_once(edges, edge_count);

    /* The job's own peak bounds the sum.  Where it is higher, it holds what was not recorded. */
    double job_bytes = cgroup_peak(node->tally, NULL, STEP_JOB_PEAK_KIB);
    bool is_whole_job = run_is_batch_step(summary->run);
    if (node->memory.basis == MEMORY_SUMMED &&
        job_bytes <= (is_whole_job ? INFINITY : 1.02 * node->memory.bytes))
        node->memory = (struct peak_memory){job_bytes, MEMORY_CGROUP};
}

double node_memory_ceiling(const struct node_summary *node)
{
    return isnan(node->requested_memory_bytes) ? node->memory_limit_bytes
                                               : node->requested_memory_bytes;
}
