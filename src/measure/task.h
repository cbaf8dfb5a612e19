/* task.h - sampling one task: a series for its whole tree, and one for each process that is seen.
 */
#ifndef MEASURE_TASK_H
#define MEASURE_TASK_H

#include "measure/source.h"
#include "node/cpufreq.h"
#include "node/footprint.h"

/* All of a sampler's tasks share this. */
struct task_kit {
    struct outlet *outlet;
    struct cpufreq cpufreq;
    bool has_cpufreq, has_io;
};

/* Find what this node can measure, and note what it cannot.  Return false if /proc is unusable. */
bool task_kit_open(struct task_kit *kit, struct outlet *outlet);

/* A task is zero-initialised until it is declared. */
struct task {
    const struct task_kit *kit;
    uint32_t series;
    struct tree tree;
    struct usage total;
    struct footprint footprint;
    struct reading pss_kib; /* the greatest since the last row */
    int64_t now_us;
};

/* Declare the task's series, and release the attributes. */
void task_declare(struct task *task, const struct task_kit *kit, json_t *attributes);

/* Begin a sample by reading the task's known processes.  The caller then adopts any new ones. */
void task_refresh(struct task *task, int64_t now_us, bool last_time);

/* Update the task's totals from its processes.  `reaped` is what the tree's reaper has counted. */
void task_add_up(struct task *task, const struct usage *reaped, bool last_time);

/* Record the sample: a row for each process that was read afresh, and `row` for the task.  That
 * comes with what the caller knows of cgroups. */
void task_store(struct task *task, struct row *row);

/* Put the kernel's counters in those channels that this kind of series has.  Without `io_known`,
 * the byte counts are left unknown. */
void row_set_usage(struct row *row, enum series_kind kind, const struct usage *usage,
                   bool io_known);

#endif
