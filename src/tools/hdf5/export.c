/* A timeline, in the layout of a job that sh5util has merged. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "tools/hdf5/job.h"
#include "tools/hdf5/parts.h"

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
} traffic_tables[TRAFFIC_TABLE_COUNT] = {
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

static char *link_name(char name[NAME_SIZE], const char *text, const char *fallback)
{
    text_copy(name, NAME_SIZE, *text && strcmp(text, ".") != 0 ? text : fallback);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return name;
}

hid_t job_open_group(const struct job_file *job, const struct timeline_slice *step)
{
    char name[NAME_SIZE];
    AUTO_ID hid_t group = h5_make_group(job->steps, link_name(name, step->name, "0"));
    AUTO_ID hid_t nodes = h5_make_group(group, "Nodes");

    return h5_make_group(nodes, link_name(name, job->node->name, "node"));
}

size_t job_first_row(const struct job_file *job, const struct timeline_slice *step)
{
    return grid_row_at(job->grid, step->from_us + 1) - 1;
}

size_t job_count_rows(const struct job_file *job, const struct timeline_slice *step)
{
    return rise(job_first_row(job, step), grid_row_at(job->grid, step->to_us)) + 1;
}

void job_put_row(const struct job_file *job, struct hdf5_table *table,
                 const struct timeline_slice *step, size_t row, double *values)
{
    values[EPOCH] = grid_epoch_s(job->grid, row);
    values[ELAPSED] = values[EPOCH] - grid_epoch_s(job->grid, job_first_row(job, step));
    table_append(table, values);
}

/* Each field after the times comes from a column of the grid, or is 0 where that is SIZE_MAX. */
static void put_columns(const struct job_file *job, struct hdf5_table *table,
                        const struct timeline_slice *step, const size_t *columns)
{
    size_t first = job_first_row(job, step), end = first + job_count_rows(job, step);
    double values[TABLE_MAX_FIELDS];

    for (size_t row = first + 1; row < end; row++) {
        bool known = false;

        for (size_t i = TIME_FIELD_COUNT; i < table->field_count; i++) {
            values[i] = columns[i] == SIZE_MAX ? NAN : grid_value(job->grid, row, columns[i]);
            known |= !isnan(values[i]);
        }
        if (known)
            job_put_row(job, table, step, row, values);
    }
}

struct hdf5_table job_new_table(void)
{
    struct hdf5_table table = TABLE_NONE;

    table_add_field(&table, "ElapsedTime", true);
    table_add_field(&table, "EpochTime", true);
    return table;
}

static void put_energy(const struct job_file *job, hid_t group, const struct timeline_slice *step)
{
    const struct grid *grid = job->grid;
    AUTO_TABLE struct hdf5_table table = job_new_table();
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
    table_create(&table, group, "Energy", job_count_rows(job, step));
    h5_put_text(table.dataset, "Power Covers",
                grid->meter ? json_text_at(grid->meter->about, "covers") : "");
    put_columns(job, &table, step, columns);
}

static void put_traffic(const struct job_file *job, hid_t group, const struct timeline_slice *step,
                        const struct traffic_table *kind)
{
    AUTO_TABLE struct hdf5_table table = job_new_table();
    size_t columns[TABLE_MAX_FIELDS];

    for (size_t i = 0; i < COUNT_OF(kind->fields); i++) {
        columns[table.field_count] = i == kind->in_at    ? kind->column
                                     : i == kind->out_at ? kind->column + 1
                                                         : SIZE_MAX;
        table_add_field(&table, kind->fields[i].name, kind->fields[i].is_whole);
    }
    table_create(&table, group, kind->name, job_count_rows(job, step));
    h5_put_text(table.dataset, "Unmeasured", kind->unmeasured);
    put_columns(job, &table, step, columns);
}

static void put_gpu(const struct job_file *job, hid_t group, const struct timeline_slice *step,
                    size_t gpu)
{
    const struct timeline_series *series = &job->node->series[gpu];
    AUTO_ID hid_t gpus = h5_make_group(group, "GPUs");
    AUTO_TABLE struct hdf5_table table = job_new_table();
    size_t columns[TABLE_MAX_FIELDS];
    char name[NAME_SIZE];

    for (size_t i = 0; i < GRID_GPU_COLUMNS; i++) {
        columns[table.field_count] = grid_gpu_column(gpu, i);
        table_add_field(&table, grid_gpu_fields[i].name, false);
    }
    table_create(&table, gpus, text_format(name, sizeof(name), "%" PRIu64, series->number),
                 job_count_rows(job, step));
    for (size_t i = 0; i < COUNT_OF(gpu_attributes); i++)
        h5_put_text(table.dataset, gpu_attributes[i].name,
                    json_text_at(series->about, gpu_attributes[i].key));
    put_columns(job, &table, step, columns);
}

static void describe_node(const struct job_file *job, hid_t group,
                          const struct timeline_slice *step)
{
    const struct timeline_node *node = job->node;
    time_t start = (time_t)grid_epoch_s(job->grid, job_first_row(job, step));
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
    AUTO_ID hid_t group = job_open_group(job, step);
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

static int put_node(struct job_file *job, size_t number, struct err *err)
{
    const struct timeline_node *node = job->node = &job->timeline->nodes[number];
    AUTO_GRID struct grid grid = {0};
    int result = grid_fill(&grid, job->timeline, number, err);

    job->grid = &grid;
    for (size_t i = 0; result == 0 && i < node->step_count; i++)
        put_step(job, &node->steps[i]);
    if (result == 0)
        result = job_put_tasks(job, err);
    job->grid = NULL;
    return result;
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
    struct job_file job = {.timeline = timeline, .steps = steps, .node_counts = node_counts};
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
