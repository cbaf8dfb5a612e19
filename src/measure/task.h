/* task.h - sampling one task: a series for its whole tree, and one for each process that is seen.
 */
#ifndef MEASURE_TASK_H
#define MEASURE_TASK_H

#include "measure/source.h"
#include "node/cpufreq.h"
#include "node/footprint.h"

/* What all of a sampler's tasks share. */
struct task_kit {
    struct outlet *outlet;
    struct cpufreq cpufreq;
    bool has_cpufreq, has_io;
};

/* Notes what this node lacks.  False if it is /proc. */
bool task_kit_open(struct task_kit *kit, struct outlet *outlet);

/* Zero-initialised until it is declared. */
struct task {
    const struct task_kit *kit;
    uint32_t series;
    struct tree tree;
    struct usage total;
    struct footprint footprint;
    struct reading pss_kib; /* the greatest since the last row */
    int64_t now_us;
};

void task_declare(struct task *task, const struct task_kit *kit, json_t *attributes);

/* A sample is these three in turn, with new processes adopted after the first.  `reaped` is what
 * the tree's reaper has counted, and `row` holds what the caller knows of cgroups. */
void task_refresh(struct task *task, int64_t now_us, bool last_time);
void task_add_up(struct task *task, const struct usage *reaped, bool last_time);
void task_store(struct task *task, struct row *row);

/* Put the kernel's counters in those channels that this kind of series has.  Without `io_known`,
 * the byte counts are left unknown. */
void row_set_usage(struct row *row, enum series_kind kind, const struct usage *usage,
                   bool io_known);

#endif
