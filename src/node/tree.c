#include "node/tree.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"

/* Reclaim shrinks a process without running it, so even an idle one is read now and then. */
#define IDLE_READ_US (30 * SECOND_US)

enum { RESERVED_FDS = 128 }; /* these, and half of all, are left for cgroups and meters */

/* How many descriptors all trees together keep open. */
static size_t open_fds;

static bool has_spare_fds(void)
{
    struct rlimit files = {0};

    getrlimit(RLIMIT_NOFILE, &files);
    return open_fds + RESERVED_FDS < files.rlim_cur / 2;
}

void tree_free(struct tree *tree)
{
    free(tree->processes);
    idmap_free(&tree->by_pid);
}

struct tree_process *tree_find(const struct tree *tree, pid_t pid)
{
    return idmap_get(&tree->by_pid, (uint32_t)pid);
}

/* Read a process's I/O counters.  A zombie or a setuid program refuses, and keeps its last
 * figures. */
static void read_io(struct tree_process *process)
{
    AUTO_CLOSE int once_fd = -1;
    int fd = process->io_fd;
    char text[512];

    if (fd < 0) {
        once_fd = proc_open(process->stat.pid, "io");
        fd = once_fd;
    }
    if (fd < 0 || fs_reread(fd, text, sizeof(text)) <= 0)
        return;
    if (proc_parse_io(text, &process->stat.own))
        process->io_known = true;
}

/* Read /proc/PID/stat, through the open descriptor if there is one.  Return false if it is gone. */
static bool read_stat(const struct tree_process *process, struct proc_stat *stat)
{
    if (process->stat_fd >= 0)
        return proc_reread_stat(process->stat_fd, stat);
    return proc_read_stat(process->stat.pid, stat);
}

/* Read a process again if it may have changed.  Return false if it is gone. */
static bool refresh_process(struct tree_process *process, int64_t now_us, bool thorough)
{
    /* Its CPU clock costs a tenth of its files, and they cannot change unless it runs. */
    int64_t cpu_us = clock_read_us(process->cpu_clock);
    const struct usage before = process->stat.own;
    struct proc_stat stat;

    process->ran_us = 0;
    bool due = thorough || (uint64_t)cpu_us != before.of[USAGE_CPU_US] ||
               process->stat.state == 'Z' || now_us - process->read_us >= IDLE_READ_US;
    if (!due)
        return true;

    if (!read_stat(process, &stat) || stat.start_ticks != process->stat.start_ticks)
        return false;
    if (cpu_us >= 0)
        stat.own.of[USAGE_CPU_US] = (uint64_t)cpu_us;
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++)
        stat.own.of[i] = MAX(stat.own.of[i], before.of[i]);
    process->stat = stat;
    process->ran_us = stat.own.of[USAGE_CPU_US] - before.of[USAGE_CPU_US];
    process->read_us = now_us;
    process->fresh = true;
    read_io(process);
    return true;
}

/* Return true if the usage of a process that has gone went to nobody whom we count.  A parent that
 * has gone too took its child's usage with it. */
static bool goes_uncounted(const struct tree *tree, const struct tree_process *process)
{
    const struct tree_process *parent = tree_find(tree, process->stat.parent);

    if (!parent)
        return !tree->has_reaper;
    return parent->stat.ignores_children || parent->uncounted;
}

/* Free a process that has gone, and keep its usage if nobody else has it. */
static void forget(struct tree *tree, struct tree_process *process)
{
    if (process->uncounted) {
        usage_add(&tree->dropped, &process->stat.own);
        usage_add(&tree->dropped, &process->stat.reaped);
    }
    if (process->stat_fd >= 0)
        open_fds -= 2;
    fs_close(&process->stat_fd);
    fs_close(&process->io_fd);
    idmap_remove(&tree->by_pid, (uint32_t)process->stat.pid);
}

void tree_adopt(struct tree *tree, const struct proc_stat *stat, int64_t now_us)
{
    struct tree_process **slot = array_push(&tree->processes, &tree->count, sizeof(void *));

    if (!slot)
        return;

    struct tree_process *process = idmap_add(&tree->by_pid, (uint32_t)stat->pid, sizeof(*process));
    if (!process) {
        tree->count--;
        return;
    }
    *slot = process;
    *process = (struct tree_process){.stat = *stat, .stat_fd = -1, .io_fd = -1};
    process->stat.own.of[USAGE_CPU_US] = 0;
    if (clock_getcpuclockid(stat->pid, &process->cpu_clock) != 0)
        process->cpu_clock = INT32_MAX; /* no such clock, so it is read every time */
    if (has_spare_fds())
        process->stat_fd = proc_open(stat->pid, "stat");
    if (process->stat_fd >= 0) {
        process->io_fd = proc_open(stat->pid, "io");
        open_fds += 2;
    }
    refresh_process(process, now_us, true);
}

void tree_refresh(struct tree *tree, int64_t now_us, bool thorough,
                  void (*gone)(const struct tree_process *process, void *arg), void *arg)
{
    size_t kept = 0;

    /* Parents are read first.  A child that is reaped meanwhile is then missed for one sample;
     * in the other order it would be counted twice. */
    for (size_t i = 0; i < tree->count; i++) {
        struct tree_process *process = tree->processes[i];

        process->gone = !refresh_process(process, now_us, thorough);
        process->uncounted = process->gone && goes_uncounted(tree, process);
    }
    for (size_t i = 0; i < tree->count; i++) {
        struct tree_process *process = tree->processes[i];

        if (process->gone) {
            gone(process, arg);
            forget(tree, process);
        } else {
            tree->processes[kept++] = process;
        }
    }
    tree->count = kept;
}

struct usage tree_usage(const struct tree *tree)
{
    struct usage sum = tree->dropped;

    for (size_t i = 0; i < tree->count; i++) {
        usage_add(&sum, &tree->processes[i]->stat.own);
        usage_add(&sum, &tree->processes[i]->stat.reaped);
    }
    return sum;
}
