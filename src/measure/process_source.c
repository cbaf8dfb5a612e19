/* The command's processes: a series for the whole tree, and one for each process that is seen. */
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "measure/source.h"
#include "measure/usage_row.h"
#include "node/cgroup.h"
#include "node/cpufreq.h"
#include "node/footprint.h"

#define CGROUP_CHECK_US (10 * SECOND_US)

/* However rare the rows, a peak of many processes together must be seen. */
#define LONGEST_WAIT_US SECOND_US

struct processes {
    struct outlet *outlet;
    const struct usage *reaped;
    uint32_t series;
    struct tree tree;
    struct usage total;
    struct footprint footprint;
    struct reading pss_kib; /* the greatest since the last row */
    bool launcher_noted, dropped_noted;
    struct cpufreq cpufreq;
    bool has_cpufreq, has_io;

    struct cgroup cgroup;
    int peak_fd; /* -1 once the cgroup is known not to be the command's alone */
    uint64_t peak_before_bytes;
    int64_t cgroup_checked_us;
    int64_t now_us;
};

static void give_up_cgroup(struct processes *processes, const char *why)
{
    sink_note(processes->outlet->sink, NOTE_INFO, "memory.cgroup",
              "Peak memory is a lower bound, because %s. A Slurm task or 'systemd-run --user "
              "--scope' gives a command a cgroup of its own.",
              why);
    fs_close(&processes->peak_fd);
}

static void check_cgroup(struct processes *processes)
{
    const struct tree *tree = &processes->tree;

    processes->cgroup_checked_us = processes->now_us;
    if (!cgroup_holds_only(&processes->cgroup, tree->root.reaper))
        give_up_cgroup(processes, "other processes share the command's cgroup");
    for (size_t i = 0; i < tree->count && processes->peak_fd >= 0; i++)
        if (cgroup_was_left_by(&processes->cgroup, tree->processes[i]->stat.pid))
            give_up_cgroup(processes, "the command moved to another cgroup");
}

static struct reading read_cgroup_peak(struct processes *processes, enum tick_cause cause)
{
    if (processes->peak_fd >= 0 &&
        (cause == TICK_FIRST || cause == TICK_LAST ||
         processes->now_us - processes->cgroup_checked_us >= CGROUP_CHECK_US))
        check_cgroup(processes);

    /* The peak cannot be reset without write access, so it is ours only once we have raised it. */
    struct reading peak = fs_reread_number(processes->peak_fd);
    if (cause == TICK_FIRST)
        processes->peak_before_bytes = peak.value;
    if (peak.value > processes->peak_before_bytes)
        return reading_scale(peak, 1, KIB);
    if (cause == TICK_LAST && processes->peak_fd >= 0)
        give_up_cgroup(processes, "the cgroup's peak dates from before the command");
    return (struct reading){0};
}

static void close_series(const struct tree_process *process, void *arg)
{
    const struct processes *processes = arg;
    struct sink *sink = processes->outlet->sink;

    if (process->series != 0)
        sink->row(sink, &(struct row){.series = process->series, .time_us = processes->now_us});
}

static void store_process(struct processes *processes, struct tree_process *process)
{
    const struct proc_stat *stat = &process->stat;
    struct row row;

    /* After exec it is another program, so its series starts again under the new name. */
    if (process->series == 0 || strcmp(process->series_name, stat->name) != 0) {
        close_series(process, processes);
        text_copy(process->series_name, sizeof(process->series_name), stat->name);
        process->series =
            outlet_declare(processes->outlet, SERIES_PROCESS,
                           json_pack("{sisiso}", "pid", stat->pid, "parent", stat->parent, "name",
                                     json_from_text(stat->name)));
    }
    row.series = process->series;
    row.time_us = processes->now_us;
    row.present = 0;
    row_set_usage(&row, SERIES_PROCESS, &stat->own, process->io_known);
    row_set(&row, TASK_RSS_KIB, reading_of(stat->rss_kib));
    row_set(&row, TASK_VIRTUAL_KIB, reading_of(stat->virtual_kib));
    processes->outlet->sink->row(processes->outlet->sink, &row);
}

/* These only ask for work to be done, by processes that are not their descendants. */
static bool is_launcher(const char *name)
{
    return strcmp(name, "srun") == 0 || strcmp(name, "docker") == 0;
}

static void note_unseen_work(struct processes *processes)
{
    const struct tree *tree = &processes->tree;
    struct sink *sink = processes->outlet->sink;

    for (size_t i = 0; i < tree->count && !processes->launcher_noted; i++) {
        const char *name = tree->processes[i]->stat.name;

        processes->launcher_noted = tree->processes[i]->fresh && is_launcher(name);
        if (processes->launcher_noted)
            sink_note(sink, NOTE_WARNING, "process.launcher",
                      "The command ran %s, whose work is not in these CPU, memory and I/O figures. "
                      "Put gpuward inside it: %s ... gpuward run PROGRAM",
                      name, name);
    }
    if (tree->dropped.of[USAGE_CPU_US] > 0 && !processes->dropped_noted) {
        processes->dropped_noted = true;
        sink_note(sink, NOTE_WARNING, "process.unwaited",
                  "A process ignores SIGCHLD, so its children count only up to their last sample, "
                  "and CPU time and I/O are lower bounds.");
    }
}

static void refresh(struct processes *processes, bool last_time)
{
    struct usage sum;

    /* The reaper's share is read first, for the reason that tree_refresh() reads parents first. */
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++)
        sum.of[i] = __atomic_load_n(&processes->reaped->of[i], __ATOMIC_ACQUIRE);
    tree_refresh(&processes->tree, processes->now_us, last_time, close_series, processes);

    const struct usage living = tree_usage(&processes->tree);
    usage_add(&sum, &living);
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++)
        processes->total.of[i] = MAX(processes->total.of[i], sum.of[i]);
    reading_keep_max(&processes->pss_kib, footprint_update(&processes->footprint, &processes->tree,
                                                           processes->now_us, last_time));
    note_unseen_work(processes);
}

static void store_rows(struct processes *processes, struct reading cgroup_peak_kib)
{
    struct row row = {.series = processes->series, .time_us = processes->now_us};
    const struct tree *tree = &processes->tree;
    uint64_t rss_kib = 0, virtual_kib = 0, living = 0;

    for (size_t i = 0; i < tree->count; i++) {
        struct tree_process *process = tree->processes[i];

        rss_kib += process->stat.rss_kib;
        virtual_kib += process->stat.virtual_kib;
        living += process->stat.state != 'Z';
        if (process->fresh)
            store_process(processes, process);
        process->fresh = false;
    }
    row_set_usage(&row, SERIES_TASK, &processes->total, processes->has_io);
    row_set(&row, TASK_RSS_KIB, reading_of(rss_kib));
    row_set(&row, TASK_VIRTUAL_KIB, reading_of(virtual_kib));
    row_set(&row, TASK_PROCESSES, reading_of(living));
    if (processes->has_cpufreq)
        row_set(&row, TASK_CPU_MHZ, cpufreq_of_tree(&processes->cpufreq, tree));
    row_set(&row, TASK_PSS_KIB, processes->pss_kib);
    row_set(&row, TASK_LARGEST_RSS_KIB, reading_of(processes->footprint.largest_kib));
    row_set(&row, TASK_CGROUP_PEAK_KIB, cgroup_peak_kib);
    processes->outlet->sink->row(processes->outlet->sink, &row);
    processes->pss_kib = (struct reading){0};
}

static int64_t step(void *state, const struct tick *tick)
{
    struct processes *processes = state;

    processes->now_us = tick->now_us;

    /* At the first tick the command is still a copy of gpuward, waiting to be let go. */
    if (tick->cause != TICK_FIRST)
        refresh(processes, tick->cause == TICK_LAST);

    struct reading cgroup_peak_kib = read_cgroup_peak(processes, tick->cause);
    if (tick->cause != TICK_POLL)
        store_rows(processes, cgroup_peak_kib);
    return clock_next_tick_us(tick->origin_us, LONGEST_WAIT_US, tick->now_us);
}

static void *open_processes(const struct sampler_plan *plan, struct outlet *outlet)
{
    static struct processes processes;
    struct reading limit_bytes = {0};
    struct err err;

    if (tree_open(&processes.tree, &plan->tree, &err) != 0) {
        sink_note(outlet->sink, NOTE_WARNING, "process.proc",
                  "Processes were not sampled, so only their totals are known: %s.", err.text);
        return NULL;
    }
    processes.outlet = outlet;
    processes.reaped = plan->reaped;
    processes.has_io = fs_exists(AT_FDCWD, "/proc/self", "io");
    if (!processes.has_io)
        sink_note(outlet->sink, NOTE_INFO, "process.io",
                  "I/O is unknown: this kernel lacks CONFIG_TASK_IO_ACCOUNTING.");
    processes.has_cpufreq = cpufreq_open(&processes.cpufreq, outlet->root, &err) == 0;
    if (!processes.has_cpufreq)
        sink_note(outlet->sink, NOTE_INFO, "cpu.frequency", "CPU frequency: %s.", err.text);

    processes.peak_fd = -1;
    if (cgroup_find_own(&processes.cgroup, &err) == 0) {
        limit_bytes = cgroup_limit_bytes(&processes.cgroup);
        processes.peak_fd = cgroup_open_peak(&processes.cgroup, &err);
    }
    if (processes.peak_fd < 0)
        give_up_cgroup(&processes, err.text);

    processes.series =
        outlet_declare(outlet, SERIES_TASK,
                       json_object_of((struct json_member[]){
                           {"task", json_integer(0)},
                           {"pid", json_integer(plan->tree.command)},
                           {"memory_limit_bytes", json_from_reading(limit_bytes)},
                           {"cpu_clock_nominal", json_boolean(processes.cpufreq.nominal_mhz.known)},
                           {0},
                       }));
    return &processes;
}

const struct source process_source = {open_processes, step};
