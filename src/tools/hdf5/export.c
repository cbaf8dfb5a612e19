/* This file writes a timeline in the layout of a job that sh5util has merged. */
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

#define NO_COLUMN SIZE_MAX

/* Slurm counts packets and calls, which we do not, so those fields have no column in the grid. */
static const struct traffic_table {
    const char *name, *unmeasured;
    size_t in_column; /* as grid_traffic_column() gives it */
    struct {
        const char *name;
        bool is_whole;
        size_t column;
    } fields[4];
} traffic_tables[TRAFFIC_TABLE_COUNT] = {
    {.name = "Network",
     .unmeasured = "PacketsIn PacketsOut",
     .in_column = GRID_NETWORK_IN,
     .fields = {{"PacketsIn", true, NO_COLUMN},
                {"PacketsOut", true, NO_COLUMN},
                {"InMB", false, GRID_NETWORK_IN},
                {"OutMB", false, GRID_NETWORK_OUT}}},
    {.name = "Filesystem",
     .unmeasured = "Reads Writes",
     .in_column = GRID_READ,
     .fields = {{"Reads", true, NO_COLUMN},
                {"ReadMB", false, GRID_READ},
                {"Writes", true, NO_COLUMN},
                {"WriteMB", false, GRID_WRITTEN}}},
};

/* Open or make the group that a step's or a node's name stands for.  A name that HDF5 would read as
 * a path is changed: a slash becomes "_", and "" or "." becomes `fallback`. */
static hid_t make_named_group(hid_t parent, const char *text, const char *fallback)
{
    char name[NAME_SIZE];

    if (!*text || strcmp(text, ".") == 0)
        text = fallback;
    text_copy(name, sizeof(name), text);
    for (char *at = name; *at; at++)
        if (*at == '/')
            *at = '_';
    return h5_make_group(parent, name);
}

hid_t job_open_group(const struct job_file *job, const struct timeline_slice *step)
{
    AUTO_ID hid_t group = make_named_group(job->steps, step->name, "0");
    AUTO_ID hid_t nodes = h5_make_group(group, "Nodes");

    return make_named_group(nodes, job->node->name, "node");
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

/* Append those of the step's rows that have any reading.  Field i, after the times, comes from
 * column `columns[i]` of the grid, and is 0 if that is NO_COLUMN. */
static void put_columns(const struct job_file *job, struct hdf5_table *table,
                        const struct timeline_slice *step, const size_t *columns)
{
    size_t first = job_first_row(job, step);
    size_t end = first + job_count_rows(job, step);
    double values[TABLE_MAX_FIELDS];

    for (size_t row = first + 1; row < end; row++) {
        bool known = false;

        for (size_t i = TIME_FIELD_COUNT; i < table->field_count; i++) {
            values[i] = NAN;
            if (columns[i] != NO_COLUMN)
                values[i] = grid_value(job->grid, row, columns[i]);
            if (!isnan(values[i]))
                known = true;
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
        columns[table.field_count] = grid_gpu_column(job->grid, i, GRID_GPU_POWER);
        text_format(name, sizeof(name), "GPU%" PRIu64 "Power", job->node->series[i].number);
        table_add_field(&table, name, true);
    }
    table_create(&table, group, "Energy", job_count_rows(job, step));
    if (grid->meter)
        h5_put_text(table.dataset, "Power Covers", json_text_at(grid->meter->about, "covers"));
    put_columns(job, &table, step, columns);
}

static void put_traffic(const struct job_file *job, hid_t group, const struct timeline_slice *step,
                        const struct traffic_table *kind)
{
    AUTO_TABLE struct hdf5_table table = job_new_table();
    size_t columns[TABLE_MAX_FIELDS];

    for (size_t i = 0; i < COUNT_OF(kind->fields); i++) {
        columns[table.field_count] = kind->fields[i].column;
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

    for (size_t i = 0; i < job->grid->gpu_field_count; i++) {
        columns[table.field_count] = grid_gpu_column(job->grid, gpu, i);
        table_add_field(&table, job->grid->gpu_fields[i].name, false);
    }
    text_format(name, sizeof(name), "%" PRIu64, series->number);
    table_create(&table, gpus, name, job_count_rows(job, step));
    for (size_t i = 0; i < COUNT_OF(gpu_attributes); i++)
        h5_put_text(table.dataset, gpu_attributes[i].name,
                    json_text_at(series->about, gpu_attributes[i].key));
    put_columns(job, &table, step, columns);
}

/* Return how many tasks the node has in a step.  Neighbouring series with one number are one
 * task. */
static size_t count_tasks(const struct timeline_node *node, const struct timeline_slice *step)
{
    size_t count = 0;

    for (size_t i = 0; i < node->series_count; i++) {
        const struct timeline_series *series = &node->series[i];

        if (series->kind != SERIES_TASK || &node->steps[series->step] != step)
            continue;
        if (count == 0 || series->number != series[-1].number)
            count++;
    }
    return count;
}

/* Write the attributes of the node's group in a step, and count the node among the step's. */
static void describe_node(const struct job_file *job, hid_t group,
                          const struct timeline_slice *step)
{
    const struct timeline_node *node = job->node;
    time_t start = (time_t)grid_epoch_s(job->grid, job_first_row(job, step));
    size_t index = json_reading_at(job->node_counts, step->name).value;
    size_t tasks = count_tasks(node, step);
    char text[NAME_SIZE];
    struct tm local;

    json_object_set_new(job->node_counts, step->name, json_integer((json_int_t)index + 1));
    h5_put_number(group, "Node Index", index);
    h5_put_text(group, "Node Name", node->name);
    h5_put_number(group, "Number of Tasks", tasks);
    h5_put_number(group, "CPUs per Task",
                  (size_t)fmin(fmax(node->cpus / (double)MAX(tasks, 1), 1), INT32_MAX));
    if (localtime_r(&start, &local) && strftime(text, sizeof(text), "%a %b %e %H:%M:%S %Y", &local))
        h5_put_text(group, "Start Time", text);
}

/* Write the current node's group in one step.  job_put_tasks() fills its Tasks later. */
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
    const struct timeline_node *node = &job->timeline->nodes[number];
    AUTO_GRID struct grid grid = {0};

    if (grid_fill(&grid, job->timeline, number, err) != 0)
        return -1;
    job->node = node;
    job->grid = &grid;
    for (size_t i = 0; i < node->step_count; i++)
        put_step(job, &node->steps[i]);

    int result = job_put_tasks(job, err);
    job->grid = NULL;
    return result;
}

/* Note which tables a node's series need, since every other node must then have them too. */
static void note_needed_tables(struct job_file *job, const struct timeline_node *node)
{
    for (size_t i = 0; i < node->series_count; i++) {
        const struct timeline_series *series = &node->series[i];

        if (series->kind == SERIES_GPU || series->kind == SERIES_METER)
            job->has_energy = true;
        if (series->kind != SERIES_TRAFFIC)
            continue;
        for (size_t table = 0; table < COUNT_OF(traffic_tables); table++)
            if (grid_traffic_column(series) == traffic_tables[table].in_column)
                job->has_traffic[table] = true;
    }
}

static int put_job(hid_t file, const struct timeline *timeline, struct err *err)
{
    AUTO_ID hid_t steps = h5_make_group(file, "Steps");
    AUTO_JSON json_t *node_counts = json_object();
    struct job_file job = {.timeline = timeline, .steps = steps, .node_counts = node_counts};
    const char *step;
    json_t *count;

    for (size_t i = 0; i < timeline->node_count; i++)
        note_needed_tables(&job, &timeline->nodes[i]);
    for (size_t i = 0; i < timeline->node_count; i++) {
        if (h5_write_failure())
            break;
        if (put_node(&job, i, err) != 0)
            return -1;
    }
    json_object_foreach (node_counts, step, count) {
        AUTO_ID hid_t group = make_named_group(steps, step, "0");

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

    /* Closing the file writes too, and so may be what fails. */
    if (h5_write_failure())
        return err_set(err, h5_write_failure(), "cannot write %s", name);
    return 0;
}
