/* This file writes the Tasks groups of an export. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "tools/hdf5/job.h"

enum {
    CPU_FREQUENCY = TIME_FIELD_COUNT,
    CPU_TIME,
    CPU_UTILIZATION,
    GPU_MEM_MB,
    GPU_UTILIZATION,
    RSS,
    VM_SIZE,
    PAGES,
    READ_MB,
    WRITE_MB,
    TASK_FIELD_COUNT
};

static const struct table_field task_fields[TASK_FIELD_COUNT] = {
    [CPU_FREQUENCY] = {"CPUFrequency", true},
    {"CPUTime", false},
    {"CPUUtilization", false},
    {"GPUMemMB", true},
    {"GPUUtilization", false},
    {"RSS", true},
    {"VMSize", true},
    {"Pages", true},
    {"ReadMB", false},
    {"WriteMB", false},
};

/* A task's table is open from its first sample to its last. */
struct task_writer {
    struct hdf5_table *table;
    size_t row; /* of the grid, which `values` is being gathered for */
    double values[TASK_FIELD_COUNT], seconds;
    bool owns_gpus, after_gap;
};

struct task_sink {
    struct timeline_sink sink;
    const struct job_file *job;
    struct task_writer *all; /* beside the node's series */
    bool lacks_memory;
};

/* Add the memory and the use of the GPUs that were recorded with a task to its row. */
static void add_own_gpus(const struct job_file *job, const struct timeline_series *series,
                         struct task_writer *task)
{
    for (size_t i = 0; i < job->grid->gpu_count; i++) {
        if (job->node->series[i].writer != series->writer)
            continue;

        double mib =
            grid_value(job->grid, task->row, grid_gpu_column(job->grid, i, GRID_GPU_JOB_MEMORY));
        double percent =
            grid_value(job->grid, task->row, grid_gpu_column(job->grid, i, GRID_GPU_BUSY));

        if (isnan(mib))
            mib = grid_value(job->grid, task->row, grid_gpu_column(job->grid, i, GRID_GPU_MEMORY));
        task->values[GPU_MEM_MB] += fmax(mib, 0);
        task->values[GPU_UTILIZATION] += fmax(percent, 0);
    }
}

/* Append the row that has gathered to the task's table, and start the next.  Only the frequency and
 * the count of page faults carry over. */
static void finish_row(const struct job_file *job, const struct timeline_series *series,
                       struct task_writer *task)
{
    double *values = task->values;

    if (task->seconds > 0)
        values[CPU_UTILIZATION] = 100 * values[CPU_TIME] / task->seconds;
    if (task->owns_gpus)
        add_own_gpus(job, series, task);
    job_put_row(job, task->table, &job->node->steps[series->step], task->row, values);
    for (size_t i = 0; i < TASK_FIELD_COUNT; i++)
        if (i != CPU_FREQUENCY && i != PAGES)
            values[i] = 0;
    task->seconds = 0;
}

/* Write a task's last row and close its table, if that is open. */
static void close_task(const struct job_file *job, const struct timeline_series *series,
                       struct task_writer *task)
{
    if (!task->table)
        return;
    finish_row(job, series, task);
    table_close(task->table);
    free(task->table);
    task->table = NULL;
}

/* Return true if no other task was recorded with this one.  Only then are its GPUs its own. */
static bool is_alone(const struct timeline_series *task)
{
    for (const struct timeline_series *other = task->node->series;
         other < task->node->series + task->node->series_count; other++)
        if (other != task && other->kind == SERIES_TASK && other->writer == task->writer)
            return false;
    return true;
}

/* Return true if a series is of the same task as the one before it.  Runs that follow each other in
 * a batch script are, and share its task's table. */
static bool continues_task(const struct timeline_series *series)
{
    if (series == series->node->series)
        return false;

    const struct timeline_series *before = series - 1;
    return before->kind == SERIES_TASK && before->step == series->step &&
           before->number == series->number;
}

/* Open a task's table.  As in Slurm, its first row is the start, and has nothing used yet.  Return
 * false if memory runs out. */
static bool open_task(const struct job_file *job, const struct timeline_series *series,
                      struct task_writer *task)
{
    const struct timeline_slice *step = &job->node->steps[series->step];
    AUTO_ID hid_t group = job_open_group(job, step);
    AUTO_ID hid_t tasks = h5_make_group(group, "Tasks");
    char name[NAME_SIZE];

    if (continues_task(series))
        close_task(job, series - 1, task - 1);
    task->table = memory_alloc(sizeof(*task->table));
    if (!task->table)
        return false;
    *task->table = job_new_table();
    for (size_t i = TIME_FIELD_COUNT; i < TASK_FIELD_COUNT; i++)
        table_add_field(task->table, task_fields[i].name, task_fields[i].is_whole);
    text_format(name, sizeof(name), "%" PRIu64, series->number);
    table_create(task->table, tasks, name, job_count_rows(job, step));
    task->row = MAX(grid_row_at(job->grid, series->from_us + 1) - 1, job_first_row(job, step));
    task->owns_gpus = is_alone(series);
    if (!task->owns_gpus && job->grid->gpu_count > 0)
        h5_put_text(task->table->dataset, "Unmeasured", "GPUMemMB GPUUtilization");
    return true;
}

static void on_task_sample(struct timeline_sink *sink, const struct timeline_series *series,
                           const struct sample *sample)
{
    struct task_sink *tasks = (struct task_sink *)sink;
    const struct job_file *job = tasks->job;
    struct task_writer *task = &tasks->all[series - series->node->series];
    size_t row = grid_row_at(job->grid, sample->to_us);
    double *values = task->values;
    const double *of = sample->of;

    if (!task->table && !open_task(job, series, task)) {
        tasks->lacks_memory = true;
        return;
    }
    /* What was used in a gap goes into the row after it. */
    if (row > task->row && !task->after_gap)
        finish_row(job, series, task);
    task->after_gap = sample->is_gap;
    task->row = MAX(task->row, row);
    task->seconds += clock_seconds(sample->to_us - sample->from_us);
    if (!isnan(of[Q_CPU_CLOCK]))
        values[CPU_FREQUENCY] = of[Q_CPU_CLOCK] / 1e6;
    values[CPU_TIME] += fmax(of[Q_CPU_TIME], 0);
    values[RSS] = fmax(values[RSS], of[Q_RSS] / KIB);
    values[VM_SIZE] = fmax(values[VM_SIZE], of[Q_VIRTUAL] / KIB);
    values[PAGES] += fmax(of[Q_MAJOR_FAULTS], 0);
    values[READ_MB] += fmax(of[Q_READ], 0) / MIB;
    values[WRITE_MB] += fmax(of[Q_WRITTEN], 0) / MIB;
}

int job_put_tasks(const struct job_file *job, struct err *err)
{
    const struct timeline_node *node = job->node;
    AUTO_FREE struct task_writer *all = array_new(node->series_count, sizeof(*all));
    struct task_sink tasks = {
        .sink = {.sample = on_task_sample, .kinds = 1U << SERIES_TASK},
        .job = job,
        .all = all,
    };

    if (!all)
        return err_set(err, ENOMEM, "cannot export the run");

    int result =
        job->timeline->play(job->timeline, (size_t)(node - job->timeline->nodes), &tasks.sink, err);
    for (size_t i = 0; i < node->series_count; i++)
        close_task(job, &node->series[i], &all[i]);
    if (tasks.lacks_memory)
        return err_set(err, ENOMEM, "cannot export the run");
    return result;
}
