#include "node/footprint.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

/* Reaping gives most high-water marks, so this is for a run that is cut short. */
#define HIGH_WATER_READ_US (30 * SECOND_US)

/* PSS may take 1/200 of a core, and may borrow two minutes of that, which reads 60 GiB. */
enum { PSS_BUDGET_DIVISOR = 200 };
#define PSS_CREDIT_US (120 * SECOND_US)
#define PSS_SPACING_US (250 * MS_US)
#define LONGEST_FAULT_WAIT_US (60 * SECOND_US)

static uint64_t faults_of(const struct tree_process *process)
{
    return process->stat.own.of[USAGE_MINOR_FAULTS] + process->stat.own.of[USAGE_MAJOR_FAULTS];
}

/* Read the high-water mark of each process that has had a page fault since it was last read. */
static void read_high_water(struct footprint *footprint, struct tree *tree)
{
    for (size_t i = 0; i < tree->count; i++) {
        struct tree_process *process = tree->processes[i];

        if (faults_of(process) == process->faults_at_peak_read)
            continue;
        process->faults_at_peak_read = faults_of(process);

        struct reading peak_kib = proc_read_kib(process->stat.pid, "status", "VmHWM:");
        footprint->largest_kib = MAX(footprint->largest_kib, peak_kib.value);
    }
}

/* Return true if the process seems to be between vfork() and exec.  It then shows its parent's
 * pages as its own, undivided. */
static bool borrows_memory(const struct tree *tree, const struct tree_process *process)
{
    const struct tree_process *parent = tree_find(tree, process->stat.parent);

    return parent && parent->stat.state == 'D' &&
           parent->stat.virtual_kib == process->stat.virtual_kib &&
           parent->stat.rss_kib == process->stat.rss_kib;
}

/* Return the summed PSS of the tree in KiB, which is unknown if no process could be read. */
static struct reading sum_pss(const struct tree *tree)
{
    AUTO_FREE struct reading *pss = array_new(tree->count, sizeof(*pss));
    struct reading sum = {0};

    if (!pss)
        return sum;
    for (size_t i = 0; i < tree->count; i++)
        if (!borrows_memory(tree, tree->processes[i]))
            pss[i] = proc_read_kib(tree->processes[i]->stat.pid, "smaps_rollup", "Pss:");

    /* What one process let go of meanwhile went to those read after it, and would count twice. */
    for (size_t i = 0; i < tree->count; i++) {
        const struct proc_stat *before = &tree->processes[i]->stat;
        struct proc_stat after;

        if (!pss[i].known || !proc_read_stat(before->pid, &after))
            continue;

        uint64_t released_kib = rise(after.rss_kib, before->rss_kib);
        reading_add(&sum, reading_of(rise(released_kib, pss[i].value)));
    }
    return sum;
}

/* Return the size above which a new figure differs enough from `bound_kib` to matter. */
static uint64_t worth_noting_kib(uint64_t bound_kib)
{
    return bound_kib + MAX(bound_kib / 100, 4 * KIB);
}

/* Return true if reading PSS now could raise the bound.  PSS never exceeds RSS, and grows only with
 * RSS or by copying a shared page, which is a fault.  But most faults copy nothing, so each false
 * lead doubles the wait before the next. */
static bool pss_could_raise_bound(const struct footprint *footprint, uint64_t rss_kib,
                                  uint64_t faults, int64_t now_us)
{
    uint64_t bound_kib = MAX(footprint->largest_kib, footprint->peak_pss_kib);
    uint64_t grown_kib = rise(footprint->last.rss_kib, rss_kib);

    if (now_us - footprint->last.time_us >= footprint->fault_wait_us) {
        uint64_t copied_kib =
            rise(footprint->last.faults, faults) * ((uint64_t)getpagesize() / KIB);

        grown_kib = MAX(grown_kib, copied_kib);
    }
    return MIN(rss_kib, footprint->last.pss_kib + grown_kib) > worth_noting_kib(bound_kib);
}

/* Return true if PSS is wanted for this tree, and neither its spacing nor its budget forbids a
 * read. */
static bool may_read_pss(const struct footprint *footprint, const struct tree *tree, int64_t now_us)
{
    if (footprint->without_pss || tree->count < 2)
        return false;
    if (now_us - footprint->last.time_us < PSS_SPACING_US)
        return false;
    return footprint->paid_off_us - now_us <= PSS_CREDIT_US;
}

struct reading footprint_update(struct footprint *footprint, struct tree *tree, int64_t now_us,
                                bool last_time)
{
    const struct usage usage = tree_usage(tree);
    uint64_t faults = usage.of[USAGE_MINOR_FAULTS] + usage.of[USAGE_MAJOR_FAULTS];
    uint64_t rss_kib = 0;

    for (size_t i = 0; i < tree->count; i++) {
        rss_kib += tree->processes[i]->stat.rss_kib;
        footprint->largest_kib = MAX(footprint->largest_kib, tree->processes[i]->stat.rss_kib);
    }
    if (last_time || now_us - footprint->high_water_read_us >= HIGH_WATER_READ_US) {
        read_high_water(footprint, tree);
        footprint->high_water_read_us = now_us;
    }
    if (last_time || !may_read_pss(footprint, tree, now_us) ||
        !pss_could_raise_bound(footprint, rss_kib, faults, now_us))
        return (struct reading){0};

    int64_t cpu_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID);
    struct reading pss = sum_pss(tree);
    cpu_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID) - cpu_us;

    footprint->paid_off_us = MAX(footprint->paid_off_us, now_us) + cpu_us * PSS_BUDGET_DIVISOR;
    if (footprint->last.time_us == 0 || pss.value > worth_noting_kib(footprint->last.pss_kib))
        footprint->fault_wait_us = 0;
    else
        footprint->fault_wait_us =
            MIN(2 * (now_us - footprint->last.time_us), LONGEST_FAULT_WAIT_US);
    footprint->peak_pss_kib = MAX(footprint->peak_pss_kib, pss.value);
    footprint->last.time_us = now_us;
    footprint->last.pss_kib = pss.value;
    footprint->last.rss_kib = rss_kib;
    footprint->last.faults = faults;
    return pss;
}
