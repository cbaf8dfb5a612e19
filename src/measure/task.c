#include "measure/task.h"

#include <fcntl.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"

static const struct {
    enum task_channel channel;
    uint64_t divisor;
    bool is_io;
} conversions[USAGE_FIELD_COUNT] = {
    [USAGE_CPU_US] = {TASK_CPU_US, 1, false},
    [USAGE_SYSTEM_US] = {TASK_SYSTEM_MS, 1000, false},
    [USAGE_MINOR_FAULTS] = {TASK_MINOR_FAULTS, 1, false},
    [USAGE_MAJOR_FAULTS] = {TASK_MAJOR_FAULTS, 1, false},
    [USAGE_READ_BYTES] = {TASK_READ_BYTES, 1, true},
    [USAGE_WRITE_BYTES] = {TASK_WRITE_BYTES, 1, true},
    [USAGE_STORAGE_READ_BYTES] = {TASK_STORAGE_READ_KIB, KIB, true},
    [USAGE_STORAGE_WRITE_BYTES] = {TASK_STORAGE_WRITE_KIB, KIB, true},
};

void row_set_usage(struct row *row, enum series_kind kind, const struct usage *usage, bool io_known)
{
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++) {
        if (conversions[i].channel >= schemas[kind].channel_count)
            continue;
        if (conversions[i].is_io && !io_known)
            continue;
        row_set(row, conversions[i].channel, reading_of(usage->of[i] / conversions[i].divisor));
    }
}

bool task_kit_open(struct task_kit *kit, struct outlet *outlet)
{
    struct err err;

    if (proc_check(&err) != 0) {
        sink_note(outlet->sink, SEVERITY_WARN, "process.proc",
                  "Processes were not sampled, so only their totals are known: %s.", err.text);
        return false;
    }
    kit->outlet = outlet;
    kit->has_io = fs_exists(AT_FDCWD, "/proc/self", "io");
    if (!kit->has_io)
        sink_note(outlet->sink, SEVERITY_OK, "process.io",
                  "I/O is unknown: this kernel lacks CONFIG_TASK_IO_ACCOUNTING.");
    kit->has_cpufreq = cpufreq_open(&kit->cpufreq, outlet->root, &err) == 0;
    if (!kit->has_cpufreq)
        sink_note(outlet->sink, SEVERITY_OK, "cpu.frequency", "CPU frequency: %s.", err.text);
    return true;
}

void task_declare(struct task *task, const struct task_kit *kit, json_t *attributes)
{
    json_object_set_new(attributes, "cpu_clock_nominal",
                        json_boolean(kit->cpufreq.nominal_mhz.known));
    task->kit = kit;
    task->series = outlet_declare(kit->outlet, SERIES_TASK, attributes);
}

/* End a process's series, if it has one.  `arg` is its task. */
static void close_series(const struct tree_process *process, void *arg)
{
    const struct task *task = arg;
    struct sink *sink = task->kit->outlet->sink;

    if (process->series != 0)
        sink->row(sink, &(struct row){.series = process->series, .time_us = task->now_us});
}

/* Record a row for one process, and declare its series first if need be. */
static void store_process(struct task *task, struct tree_process *process)
{
    const struct proc_stat *stat = &process->stat;
    struct row row;

    /* After exec it is another program, so its series starts again under the new name. */
    if (process->series == 0 || strcmp(process->series_name, stat->name) != 0) {
        close_series(process, task);
        text_copy(process->series_name, sizeof(process->series_name), stat->name);
        process->series =
            outlet_declare(task->kit->outlet, SERIES_PROCESS,
                           json_pack("{sisisosI}", "pid", stat->pid, "parent", stat->parent, "name",
                                     json_from_text(stat->name), "of", (json_int_t)task->series));
    }
    row.series = process->series;
    row.time_us = task->now_us;
    row.present = 0;
    row_set_usage(&row, SERIES_PROCESS, &stat->own, process->io_known);
    row_set(&row, TASK_RSS_KIB, reading_of(stat->rss_kib));
    row_set(&row, TASK_VIRTUAL_KIB, reading_of(stat->virtual_kib));
    task->kit->outlet->sink->row(task->kit->outlet->sink, &row);
}

void task_refresh(struct task *task, int64_t now_us, bool last_time)
{
    task->now_us = now_us;
    tree_refresh(&task->tree, now_us, last_time, close_series, task);
}

void task_add_up(struct task *task, const struct usage *reaped, bool last_time)
{
    struct usage sum = tree_usage(&task->tree);

    usage_add(&sum, reaped);
    for (size_t i = 0; i < USAGE_FIELD_COUNT; i++)
        task->total.of[i] = MAX(task->total.of[i], sum.of[i]);
    reading_keep_max(&task->pss_kib,
                     footprint_update(&task->footprint, &task->tree, task->now_us, last_time));
}

void task_store(struct task *task, struct row *row)
{
    const struct task_kit *kit = task->kit;
    const struct tree *tree = &task->tree;
    uint64_t rss_kib = 0;
    uint64_t virtual_kib = 0;
    uint64_t living = 0;

    for (size_t i = 0; i < tree->count; i++) {
        struct tree_process *process = tree->processes[i];

        rss_kib += process->stat.rss_kib;
        virtual_kib += process->stat.virtual_kib;
        if (process->stat.state != 'Z')
            living++;
        if (process->fresh)
            store_process(task, process);
        process->fresh = false;
    }
    row->series = task->series;
    row->time_us = task->now_us;
    row_set_usage(row, SERIES_TASK, &task->total, kit->has_io);
    row_set(row, TASK_RSS_KIB, reading_of(rss_kib));
    row_set(row, TASK_VIRTUAL_KIB, reading_of(virtual_kib));
    row_set(row, TASK_PROCESSES, reading_of(living));
    if (kit->has_cpufreq)
        row_set(row, TASK_CPU_MHZ, cpufreq_of_tree(&kit->cpufreq, tree));
    row_set(row, TASK_PSS_KIB, task->pss_kib);
    row_set(row, TASK_LARGEST_RSS_KIB, reading_of(task->footprint.largest_kib));
    kit->outlet->sink->row(kit->outlet->sink, row);
    task->pss_kib = (struct reading){0};
}
