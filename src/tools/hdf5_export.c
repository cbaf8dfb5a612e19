/* A timeline, in the layout of a job that sh5util has merged. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "tools/hdf5_grid.h"
#include "tools/hdf5_parts.h"
#include "tools/hdf5_table.h"

enum { NAME_SIZE = 256 };

enum {
    ELAPSED,
    EPOCH,
    CPU_FREQUENCY,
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
    {"ElapsedTime", true},     {"EpochTime", true}, {"CPUFrequency", true},    {"CPUTime", false},
    {"CPUUtilization", false}, {"GPUMemMB", true},  {"GPUUtilization", false}, {"RSS", true},
    {"VMSize", true},          {"Pages", true},     {"ReadMB", false},         {"WriteMB", false},
};

const struct gpu_attribute gpu_attributes[] = {{"Vendor", "vendor"},
                                               {"Model", "model"},
                                               {"Driver", "driver"},
                                               {"UUID", "uuid"},
                                               {"PCI", "pci"}};

/* Slurm counts packets and calls, which we do not. */
static const struct traffic_table {
    const char *name, *unmeasured;
    size_t column;
    struct table_field fields[4];
    size_t in_at, out_at;
} traffic_tables[] = {
    {"Network",
     "PacketsIn PacketsOut",
     GRID_NETWORK_IN,
     {{"PacketsIn", true}, {"PacketsOut", true}, {"InMB", false}, {"OutMB", false}},
     2,
     3},
    {"Filesystem",
     "Reads Writes",
     GRID_READ,
     {{"Reads", true}, {"ReadMB", false}, {"Writes", true}, {"WriteMB", false}},
     1,
     3},
};

/* A task's table is open from its first sample to its last. */
struct task {
    struct table *table;
    size_t row; /* of the grid, which `values` is being gathered for */
    double values[TASK_FIELD_COUNT], seconds;
    bool owns_gpus, after_gap;
};

struct job_file {
    struct timeline_sink sink;
    const struct timeline *timeline;
    hid_t steps;
    json_t *node_counts; /* by step */

    /* sh5util refuses a series that any step or node lacks. */
    bool has_energy, has_traffic[COUNT_OF(traffic_tables)];

    const struct timeline_node *node;
    struct grid *grid;
    struct task *tasks; /* beside its series */
    bool lacks_memory;
};

static char *link_name(char name[NAME_SIZE], const char *text, const char *fallback)
{
    text_copy(name, NAME_SIZE, *text && strcmp(text, ".") != 0 ? text : fallback);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return name;
}

static hid_t open_node_group(const struct job_file *job, const struct timeline_slice *step)
{
    char name[NAME_SIZE];
    AUTO_ID hid_t group = h5_make_group(job->steps, link_name(name, step->name, "0"));
    AUTO_ID hid_t nodes = h5_make_group(group, "Nodes");

    return h5_make_group(nodes, link_name(name, job->node->name, "node"));
}

/* The row that ends as the step begins, or just before. */
static size_t first_row(const struct job_file *job, const struct timeline_slice *step)
{
    return grid_row_at(job->grid, step->from_us + 1) - 1;
}

static size_t count_rows(const struct job_file *job, const struct timeline_slice *step)
{
    return rise(first_row(job, step), grid_row_at(job->grid, step->to_us)) + 1;
}

static void put_row(const struct job_file *job, struct table *table,
                    const struct timeline_slice *step, size_t row, double *values)
{
    values[EPOCH] = grid_epoch_s(job->grid, row);
    values[ELAPSED] = values[EPOCH] - grid_epoch_s(job->grid, first_row(job, step));
    table_append(table, values);
}

/* Each field after the times comes from a column of the grid, or is 0 where that is SIZE_MAX. */
static void put_columns(const struct job_file *job, struct table *table,
                        const struct timeline_slice *step, const size_t *columns)
{
    size_t first = first_row(job, step), end = first + count_rows(job, step);
    double values[TABLE_MAX_FIELDS];

    for (size_t row = first + 1; row < end; row++) {
        bool known = false;

        for (size_t i = EPOCH + 1; i < table->field_count; i++) {
            values[i] = columns[i] == SIZE_MAX ? NAN : grid_value(job->grid, row, columns[i]);
            known |= !isnan(values[i]);
        }
        if (known)
            put_row(job, table, step, row, values);
    }
}

static struct table timed_table(void)
{
    struct table table = TABLE_NONE;

    table_add_field(&table, task_fields[ELAPSED].name, true);
    table_add_field(&table, task_fields[EPOCH].name, true);
    return table;
}

static void put_energy(const struct job_file *job, hid_t group, const struct timeline_slice *step)
{
    const struct grid *grid = job->grid;
    AUTO_TABLE struct table table = timed_table();
    size_t columns[TABLE_MAX_FIELDS + 1];
    char name[NAME_SIZE];

    columns[table.field_count] = GRID_POWER;
    if (grid->meter)
        table_add_field(&table, "Power", true);
    for (size_t i = 0; i < grid->gpu_count; i++) {
        columns[table.field_count] = grid_gpu_column(i, GRID_GPU_POWER);
        table_add_field(
            &table,
            text_format(name, sizeof(name), "GPU%" PRIu64 "Power", job->node->series[i].number),
            true);
    }
    table_create(&table, group, "Energy", count_rows(job, step));
    h5_put_text(table.dataset, "Power Covers",
                grid->meter ? json_text_at(grid->meter->about, "covers") : "");
    put_columns(job, &table, step, columns);
}

static void put_traffic(const struct job_file *job, hid_t group, const struct timeline_slice *step,
                        const struct traffic_table *kind)
{
    AUTO_TABLE struct table table = timed_table();
    size_t columns[TABLE_MAX_FIELDS];

    for (size_t i = 0; i < COUNT_OF(kind->fields); i++) {
        columns[table.field_count] = i == kind->in_at    ? kind->column
                                     : i == kind->out_at ? kind->column + 1
                                                         : SIZE_MAX;
        table_add_field(&table, kind->fields[i].name, kind->fields[i].is_whole);
    }
    table_create(&table, group, kind->name, count_rows(job, step));
    h5_put_text(table.dataset, "Unmeasured", kind->unmeasured);
    put_columns(job, &table, step, columns);
}

static void put_gpu(const struct job_file *job, hid_t group, const struct timeline_slice *step,
                    size_t gpu)
{
    const struct timeline_series *series = &job->node->series[gpu];
    AUTO_ID hid_t gpus = h5_make_group(group, "GPUs");
    AUTO_TABLE struct table table = timed_table();
    size_t columns[TABLE_MAX_FIELDS];
    char name[NAME_SIZE];

    for (size_t i = 0; i < GRID_GPU_COLUMNS; i++) {
        columns[table.field_count] = grid_gpu_column(gpu, i);
        table_add_field(&table, grid_gpu_fields[i].name, false);
    }
    table_create(&table, gpus, text_format(name, sizeof(name), "%" PRIu64, series->number),
                 count_rows(job, step));
    for (size_t i = 0; i < COUNT_OF(gpu_attributes); i++)
        h5_put_text(table.dataset, gpu_attributes[i].name,
                    json_text_at(series->about, gpu_attributes[i].key));
    put_columns(job, &table, step, columns);
}

static void describe_node(const struct job_file *job, hid_t group,
                          const struct timeline_slice *step)
{
    const struct timeline_node *node = job->node;
    time_t start = (time_t)grid_epoch_s(job->grid, first_row(job, step));
    size_t index = json_reading_at(job->node_counts, step->name).value, tasks = 0;
    char text[NAME_SIZE];
    struct tm local;

    for (const struct timeline_series *series = node->series;
         series < node->series + node->series_count; series++)
        tasks += series->kind == SERIES_TASK && &node->steps[series->step] == step &&
                 (tasks == 0 || series->number != series[-1].number);
    json_object_set_new(job->node_counts, step->name, json_integer((json_int_t)index + 1));
    h5_put_number(group, "Node Index", index);
    h5_put_text(group, "Node Name", node->name);
    h5_put_number(group, "Number of Tasks", tasks);
    h5_put_number(group, "CPUs per Task",
                  (size_t)fmin(fmax(node->cpus / (double)MAX(tasks, 1), 1), INT32_MAX));
    if (localtime_r(&start, &local) && strftime(text, sizeof(text), "%a %b %e %H:%M:%S %Y", &local))
        h5_put_text(group, "Start Time", text);
}

static void put_step(const struct job_file *job, const struct timeline_slice *step)
{
    AUTO_ID hid_t group = open_node_group(job, step);
    AUTO_ID hid_t tasks = h5_make_group(group, "Tasks");

    (void)tasks;
    describe_node(job, group, step);
    if (job->has_energy)
        put_energy(job, group, step);
    for (size_t i = 0; i < COUNT_OF(traffic_tables); i++)
        if (job->has_traffic[i])
            put_traffic(job, group, step, &traffic_tables[i]);
    for (size_t i = 0; i < job->grid->gpu_count; i++)
        put_gpu(job, group, step, i);
}

static void settle_task(const struct job_file *job, const struct timeline_series *series,
                        struct task *task)
{
    double *values = task->values;

    values[CPU_UTILIZATION] = task->seconds > 0 ? 100 * values[CPU_TIME] / task->seconds : 0;
    for (size_t i = 0; task->owns_gpus && i < job->grid->gpu_count; i++) {
        double own_mb = grid_value(job->grid, task->row, grid_gpu_column(i, GRID_GPU_JOB_MEMORY));

        if (job->node->series[i].writer != series->writer)
            continue;
        values[GPU_MEM_MB] += fmax(
            isnan(own_mb) ? grid_value(job->grid, task->row, grid_gpu_column(i, GRID_GPU_MEMORY))
                          : own_mb,
            0);
        values[GPU_UTILIZATION] +=
            fmax(grid_value(job->grid, task->row, grid_gpu_column(i, GRID_GPU_BUSY)), 0);
    }
    put_row(job, task->table, &job->node->steps[series->step], task->row, values);
    values[CPU_TIME] = values[GPU_MEM_MB] = values[GPU_UTILIZATION] = values[READ_MB] =
        values[WRITE_MB] = 0;
    values[RSS] = values[VM_SIZE] = task->seconds = 0;
}

static void close_task(const struct job_file *job, const struct timeline_series *series,
                       struct task *task)
{
    if (!task->table)
        return;
    settle_task(job, series, task);
    table_close(task->table);
    free(task->table);
    task->table = NULL;
}

/* A GPU is a task's own only if no other task was recorded with it. */
static bool is_alone(const struct timeline_series *task)
{
    for (const struct timeline_series *other = task->node->series;
         other < task->node->series + task->node->series_count; other++)
        if (other != task && other->kind == SERIES_TASK && other->writer == task->writer)
            return false;
    return true;
}

/* As in Slurm, the first row is the start, and has nothing used yet. */
static bool open_task(const struct job_file *job, const struct timeline_series *series,
                      struct task *task)
{
    const struct timeline_slice *step = &job->node->steps[series->step];
    AUTO_ID hid_t group = open_node_group(job, step);
    AUTO_ID hid_t tasks = h5_make_group(group, "Tasks");
    char name[NAME_SIZE];

    /* Runs that follow each other in a batch script share its task's table. */
    if (series > job->node->series && series[-1].kind == SERIES_TASK &&
        series[-1].step == series->step && series[-1].number == series->number)
        close_task(job, series - 1, task - 1);
    if (!(task->table = malloc(sizeof(*task->table))))
        return false;
    *task->table = TABLE_NONE;
    for (size_t i = 0; i < TASK_FIELD_COUNT; i++)
        table_add_field(task->table, task_fields[i].name, task_fields[i].is_whole);
    table_create(task->table, tasks, text_format(name, sizeof(name), "%" PRIu64, series->number),
                 count_rows(job, step));
    task->row = MAX(grid_row_at(job->grid, series->from_us + 1) - 1, first_row(job, step));
    task->owns_gpus = is_alone(series);
    if (!task->owns_gpus && job->grid->gpu_count > 0)
        h5_put_text(task->table->dataset, "Unmeasured", "GPUMemMB GPUUtilization");
    return true;
}

static void on_task_sample(struct timeline_sink *sink, const struct timeline_series *series,
                           const struct sample *sample)
{
    struct job_file *job = (struct job_file *)sink;
    struct task *task = &job->tasks[series - series->node->series];
    size_t row = grid_row_at(job->grid, sample->to_us);
    double *values = task->values;
    const double *of = sample->of;

    if (!task->table && !open_task(job, series, task)) {
        job->lacks_memory = true;
        return;
    }
    /* What was used in a gap goes into the row after it. */
    if (row > task->row && !task->after_gap)
        settle_task(job, series, task);
    task->after_gap = sample->is_gap;
    task->row = MAX(task->row, row);
    task->seconds += clock_seconds(sample->to_us - sample->from_us);
    values[CPU_FREQUENCY] = isnan(of[Q_CPU_CLOCK]) ? values[CPU_FREQUENCY] : of[Q_CPU_CLOCK] / 1e6;
    values[CPU_TIME] += fmax(of[Q_CPU_TIME], 0);
    values[RSS] = fmax(values[RSS], of[Q_RSS] / KIB);
    values[VM_SIZE] = fmax(values[VM_SIZE], of[Q_VIRTUAL] / KIB);
    values[PAGES] += fmax(of[Q_MAJOR_FAULTS], 0);
    values[READ_MB] += fmax(of[Q_READ], 0) / MIB;
    values[WRITE_MB] += fmax(of[Q_WRITTEN], 0) / MIB;
}

static int put_node(struct job_file *job, size_t number, struct err *err)
{
    const struct timeline_node *node = job->node = &job->timeline->nodes[number];
    AUTO_FREE struct task *tasks = job->tasks = array_new(node->series_count, sizeof(*tasks));
    AUTO_GRID struct grid grid = {0};

    if (!tasks)
        return err_set(err, ENOMEM, "cannot export the run");
    if (grid_fill(&grid, job->timeline, number, err) != 0)
        return -1;
    job->grid = &grid;
    for (size_t i = 0; i < node->step_count; i++)
        put_step(job, &node->steps[i]);

    int result = job->timeline->play(job->timeline, number, &job->sink, err);
    for (size_t i = 0; i < node->series_count; i++)
        close_task(job, &node->series[i], &tasks[i]);
    job->grid = NULL;
    return job->lacks_memory ? err_set(err, ENOMEM, "cannot export the run") : result;
}

static void find_series(struct job_file *job)
{
    const struct timeline *timeline = job->timeline;

    for (const struct timeline_node *node = timeline->nodes;
         node < timeline->nodes + timeline->node_count; node++) {
        for (const struct timeline_series *series = node->series;
             series < node->series + node->series_count; series++) {
            job->has_energy |= series->kind == SERIES_GPU || series->kind == SERIES_METER;
            for (size_t i = 0; i < COUNT_OF(traffic_tables) && series->kind == SERIES_TRAFFIC; i++)
                job->has_traffic[i] |= grid_traffic_column(series) == traffic_tables[i].column;
        }
    }
}

static int put_job(hid_t file, const struct timeline *timeline, struct err *err)
{
    AUTO_ID hid_t steps = h5_make_group(file, "Steps");
    AUTO_JSON json_t *node_counts = json_object();
    struct job_file job = {.sink = {on_task_sample, 1U << SERIES_TASK},
                           .timeline = timeline,
                           .steps = steps,
                           .node_counts = node_counts};
    char name[NAME_SIZE];
    const char *step;
    json_t *count;

    find_series(&job);
    for (size_t i = 0; i < timeline->node_count && !h5_write_failure(); i++)
        if (put_node(&job, i, err) != 0)
            return -1;
    json_object_foreach (node_counts, step, count) {
        AUTO_ID hid_t group = h5_make_group(steps, link_name(name, step, "0"));

        h5_put_number(group, "Number of Nodes", (size_t)json_integer_value(count));
    }
    h5_put_number(file, "Number of Steps", json_object_size(node_counts));
    h5_put_text(file, "Job ID", timeline->job);
    h5_put_text(file, "Writer", "gpuward " GPUWARD_VERSION);
    return 0;
}

int hdf5_export(const struct timeline *timeline, const char *path, const char *name,
                struct err *err)
{
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);

    if (file < 0)
        return err_set(err, errno, "cannot write %s", name);
    if (put_job(file, timeline, err) != 0)
        return -1;
    if (!h5_write_failure())
        h5_release(&file);
    return h5_write_failure() ? err_set(err, h5_write_failure(), "cannot write %s", name) : 0;
}
