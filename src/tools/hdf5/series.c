#include "tools/hdf5/series.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/plausible.h"
#include "base/text.h"
#include "gpu/gpu.h"
#include "tools/hdf5/parts.h"

#define LATEST_EPOCH_S 7e9
#define FRAME_BYTES (64 * KIB)

/* Where no GPU is accounted for, Slurm leaves pointers' bits in both GPU fields. */
#define MIN_GPU_PERCENT 0.5
#define MOST_GPU_MIB 1e7

enum { MAX_MAPPINGS = 9 + GPU_METRIC_COUNT, STEPS_FOR_INTERVAL = 255, NAME_SIZE = 256 };

/* How a field makes a channel. */
struct mapping {
    const char *field; /* NULL ends a list */
    size_t channel;
    double scale;
    enum {
        AS_IT_IS,
        RUNNING_SUM,
        RUNNING_GREATEST,
        TIMES_SECONDS, /* summed, so a power makes an energy */
        SECONDS_KNOWN, /* summed over the rows that have the field */
        SECONDS_UNKNOWN,
    } how;
};

/* Return one row, and set `time_us` to its Unix time.  Return NULL if the row is damaged or has no
 * time that can be true. */
static const double *read_time(struct hdf5_table *table, hsize_t number, int64_t *time_us,
                               struct err *err)
{
    const double *row = table_row(table, number);

    if (!row) {
        err_format(err, 0, "a table is damaged at row %llu", (unsigned long long)number);
        return NULL;
    }

    double epoch_s = table_value(row, table_find(table, "EpochTime"));
    if (isnan(epoch_s) || epoch_s < 0 || epoch_s >= LATEST_EPOCH_S) {
        err_format(err, 0, "row %llu of a table has no EpochTime that can be true",
                   (unsigned long long)number);
        return NULL;
    }
    *time_us = (int64_t)epoch_s * SECOND_US;
    return row;
}

/* Return a channel's reading after a row that covers `seconds` and has `value` in the mapping's
 * field.  `kept` carries the channel's sum or greatest value from row to row. */
static struct reading take_field(const struct mapping *mapping, double value, double seconds,
                                 double *kept)
{
    bool is_reading = value >= 0 && value < 0x1p53;

    if (mapping->how == SECONDS_UNKNOWN) {
        if (!is_reading)
            *kept += mapping->scale * seconds;
        return reading_of((uint64_t)(*kept + 0.5));
    }
    if (!is_reading) {
        if (mapping->how == AS_IT_IS || *kept == 0)
            return (struct reading){0};
        return reading_of((uint64_t)(*kept + 0.5));
    }
    value *= mapping->scale;
    if (mapping->how == AS_IT_IS)
        *kept = value;
    else if (mapping->how == RUNNING_GREATEST)
        *kept = fmax(*kept, value);
    else if (mapping->how == RUNNING_SUM)
        *kept += value;
    else if (mapping->how == TIMES_SECONDS)
        *kept += value * seconds;
    else
        *kept += mapping->scale * seconds;
    *kept = fmin(*kept, 0x1p62);
    return reading_of((uint64_t)(*kept + 0.5));
}

/* Return a field's value, or NaN if it is missing or a power that nothing can draw: Slurm stores
 * its marks for "no value" as they are. */
static double read_field(const double *row, size_t field, enum series_kind kind,
                         const struct mapping *mapping)
{
    double value = table_value(row, field);
    double limit_w = kind == SERIES_GPU ? ANY_GPU_LIMIT_W : ANY_NODE_LIMIT_W;

    if (text_ends_with(mapping->field, "Power") && value > 0 && !power_is_plausible(value, limit_w))
        return NAN;
    return value;
}

/* Write a table as one series, with a channel for each mapping.  This takes over `about`, the
 * series' declaration.  Return 0, or -1 if a row is damaged. */
static int convert(struct profile *profile, struct hdf5_table *table, enum series_kind kind,
                   json_t *about, const struct mapping *mappings, struct err *err)
{
    struct sink *sink = &profile->archive.encoder.sink;
    uint32_t series = profile->last_series + 1;
    struct row counters = {.series = series, .time_us = profile->start_us + profile->shift_us};
    int64_t last_us = profile->start_us;
    int64_t time_us = 0;
    double kept[MAX_MAPPINGS] = {0};
    size_t fields[MAX_MAPPINGS];
    size_t count;

    /* Every counter that the table has starts from zero. */
    for (count = 0; mappings[count].field; count++) {
        size_t channel = mappings[count].channel;

        fields[count] = table_find(table, mappings[count].field);
        if (fields[count] != SIZE_MAX && schema_channel(kind, channel).counter)
            row_set(&counters, channel, reading_of(0));
    }
    profile->last_series = series;
    sink_series(sink, series, kind, about);
    if (counters.present)
        sink->row(sink, &counters);
    for (hsize_t i = 0; i < table->row_count; i++) {
        const double *values = read_time(table, i, &time_us, err);

        if (!values)
            return -1;
        time_us = MAX(time_us, last_us);

        /* A GPU's row after missing ones says nothing of their time, which gets a row of its own.
         */
        if (kind == SERIES_GPU && time_us - last_us > 3 * profile->interval_us) {
            last_us = time_us - profile->interval_us;
            counters.time_us = last_us + profile->shift_us;
            if (counters.present)
                sink->row(sink, &counters);
        }

        double seconds = clock_seconds(time_us - last_us);
        struct row row = {.series = series, .time_us = time_us + profile->shift_us};

        for (size_t j = 0; j < count; j++) {
            size_t channel = mappings[j].channel;
            double stored = read_field(values, fields[j], kind, &mappings[j]);
            struct reading value = take_field(&mappings[j], stored, seconds, &kept[j]);

            row_set(&row, channel, value);
            if (schema_channel(kind, channel).counter)
                row_set(&counters, channel, value);
        }
        if (row.present)
            sink->row(sink, &row);
        archive_drain(&profile->archive, FRAME_BYTES);
        last_us = time_us;
    }
    profile->end_us = MAX(profile->end_us, last_us);
    return 0;
}

/* Return the declaration of a GPU.  Steps that overlap each have a copy of a GPU's readings, and an
 * equal `place` tells the report so. */
static json_t *describe_gpu(struct profile *profile, uint64_t index, const char *place)
{
    return json_object_of((struct json_member[]){
        {"index", json_from_reading(reading_of(index))},
        {"place", json_from_text(place)},
        {"period_us", json_integer(100 * MS_US)},
        {"window_us", json_integer(100 * MS_US)},
        {"sensor_assumed", json_true()},
        {"spacing_us", json_integer(profile->interval_us)},
        {0},
    });
}

/* Write a task's use of GPUs as a GPU's series, unless there is a better account of the GPUs.
 * Slurm adds up a task's use of all its GPUs, so each task that shows any stands for one. */
static int convert_task_gpu(struct profile *profile, struct hdf5_table *table, uint64_t task,
                            struct err *err)
{
    const struct mapping mappings[] = {{"GPUUtilization", GPU_BUSY_PERCENT, 1, AS_IT_IS},
                                       {"GPUMemMB", GPU_MEMORY_KIB, KIB, AS_IT_IS},
                                       {0}};
    double percent = table_greatest(table, "GPUUtilization");
    double mib = table_greatest(table, "GPUMemMB");
    bool is_real = percent >= MIN_GPU_PERCENT && percent <= 100 * GPU_MAX && mib < MOST_GPU_MIB;
    char place[NAME_SIZE];

    if (profile->has_gpus || !is_real)
        return 0;
    notes_add(profile->notes, SEVERITY_WARN, "import.task_gpus",
              "Slurm's profile has GPU use by task and not by GPU, so each task that used any is "
              "shown as one GPU.");
    text_format(place, sizeof(place), "task %llu", (unsigned long long)task);
    return convert(profile, table, SERIES_GPU, describe_gpu(profile, task, place), mappings, err);
}

/* Return `field` if the table has `evidence` above zero, and otherwise "", which names no field.
 * Slurm stores zeros for what it did not measure. */
static const char *field_if_measured(struct hdf5_table *table, const char *field,
                                     const char *evidence)
{
    if (table_greatest(table, evidence) > 0)
        return field;
    return "";
}

/* Return what turns a table's CPUFrequency, which may be in kHz or in MHz, into MHz. */
static double frequency_scale(struct hdf5_table *table)
{
    if (table_greatest(table, "CPUFrequency") > 1e5)
        return 1e-3;
    return 1;
}

static int convert_task(struct profile *profile, struct hdf5_table *table, const char *name,
                        struct err *err)
{
    const char *frequency = field_if_measured(table, "CPUFrequency", "CPUFrequency");
    const char *rss = field_if_measured(table, "RSS", "RSS");
    const char *virtual_size = field_if_measured(table, "VMSize", "RSS");
    const struct mapping mappings[] = {
        {"CPUTime", TASK_CPU_US, 1e6, RUNNING_SUM},
        {frequency, TASK_CPU_MHZ, frequency_scale(table), AS_IT_IS},
        {rss, TASK_RSS_KIB, 1, AS_IT_IS},
        {rss, TASK_LARGEST_RSS_KIB, 1, RUNNING_GREATEST},
        {virtual_size, TASK_VIRTUAL_KIB, 1, AS_IT_IS},
        {"Pages", TASK_MAJOR_FAULTS, 1, RUNNING_GREATEST},
        {"ReadMB", TASK_READ_BYTES, MIB, RUNNING_SUM},
        {"WriteMB", TASK_WRITE_BYTES, MIB, RUNNING_SUM},
        {0},
    };
    uint64_t task = text_number(name).value;

    if (!*rss && table_greatest(table, "CPUTime") > 0)
        notes_add(profile->notes, SEVERITY_WARN, "import.memory",
                  "Slurm recorded no memory for a task that ran, as 22.05 does beyond a step's "
                  "first node, so its memory is unknown.");

    json_t *about = json_object_of((struct json_member[]){
        {"task", json_from_reading(reading_of(task))},
        {"step", json_from_text(profile->step)},
        {0},
    });
    if (convert(profile, table, SERIES_TASK, about, mappings, err) != 0)
        return -1;
    return convert_task_gpu(profile, table, task, err);
}

/* Write a table in GPUs/, which only `gpuward export` makes, as a GPU's series. */
static int convert_gpu(struct profile *profile, struct hdf5_table *table, const char *name,
                       struct err *err)
{
    enum { FIXED_COUNT = 4 };
    struct mapping mappings[FIXED_COUNT + GPU_METRIC_COUNT + 1] = {
        {"Energy", GPU_ENERGY_MJ, 1e3, RUNNING_SUM},
        {"Energy", GPU_INTEGRATED_MS, 1e3, SECONDS_KNOWN},
        {"MinPower", GPU_POWER_MIN_MW, 1e3, AS_IT_IS},
        {"MaxPower", GPU_POWER_MAX_MW, 1e3, AS_IT_IS},
    };
    size_t count = FIXED_COUNT;
    json_t *about = describe_gpu(profile, text_number(name).value, name);
    char text[NAME_SIZE];

    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        const struct gpu_metric_spec *spec = &gpu_metrics[metric];

        if (!spec->hdf5_field)
            continue;

        double scale = 1 / (spec->unit->shown_per_base * gpu_metric_stored_scale(metric));
        mappings[count++] =
            (struct mapping){spec->hdf5_field, gpu_channel_of(metric), scale, AS_IT_IS};
    }
    for (size_t i = 0; i < COUNT_OF(gpu_attributes); i++) {
        h5_text(table->dataset, gpu_attributes[i].name, text, sizeof(text));
        json_object_set_new(about, gpu_attributes[i].key, json_from_text(text));
    }
    profile->has_gpus = true;
    return convert(profile, table, SERIES_GPU, about, mappings, err);
}

static json_t *describe_meter(const char *name, const char *covers)
{
    return json_object_of((struct json_member[]){{"name", json_from_text(name)},
                                                 {"covers", json_from_text(covers)},
                                                 {"source", json_string("slurm")},
                                                 {0}});
}

/* Write one GPU's field of the Energy table as that GPU's series. */
static int convert_gpu_power(struct profile *profile, struct hdf5_table *table, const char *field,
                             uint64_t index, struct err *err)
{
    const struct mapping mappings[] = {{field, GPU_ENERGY_MJ, 1e3, TIMES_SECONDS},
                                       {field, GPU_INTEGRATED_MS, 1e3, SECONDS_KNOWN},
                                       {field, GPU_POWER_MIN_MW, 1e3, AS_IT_IS},
                                       {field, GPU_POWER_MAX_MW, 1e3, AS_IT_IS},
                                       {0}};

    profile->has_gpus = true;
    return convert(profile, table, SERIES_GPU, describe_gpu(profile, index, field), mappings, err);
}

/* Write any other field of power in the Energy table as a meter's series. */
static int convert_meter(struct profile *profile, struct hdf5_table *table, const char *field,
                         struct err *err)
{
    const struct mapping mappings[] = {{field, METER_ENERGY_MJ, 1e3, TIMES_SECONDS},
                                       {field, METER_UNKNOWN_MS, 1e3, SECONDS_UNKNOWN},
                                       {0}};
    bool is_total = strcmp(field, "Power") == 0 || strcmp(field, "CurrPower") == 0 ||
                    strcasecmp(field, "NodePower") == 0;
    char covers[NAME_SIZE] = "part";

    if (is_total)
        h5_text(table->dataset, "Power Covers", covers, sizeof(covers));
    if (!*covers) {
        text_copy(covers, sizeof(covers), "node");
        notes_add(profile->notes, SEVERITY_OK, "import.node_power",
                  "Slurm's Power is taken as the whole node's; with its RAPL plugin it is only "
                  "the CPUs' and DRAM's.");
    }
    return convert(profile, table, SERIES_METER, describe_meter(field, covers), mappings, err);
}

/* Return the number in a field's name such as "GPU3Power", which is unknown for any other name. */
static struct reading gpu_of_field(const char *field)
{
    const char *number = text_after(field, "GPU");

    if (!number)
        return (struct reading){0};
    return text_take_number(&number);
}

/* Write a series for each field of the Energy table that shows any power.  Each of Slurm's energy
 * plugins names its fields in its own way, but all end in Power. */
static int convert_energy(struct profile *profile, struct hdf5_table *table, const char *name,
                          struct err *err)
{
    bool had_gpus = profile->has_gpus;

    (void)name;
    for (size_t i = 0; i < table->field_count; i++) {
        const char *field = table->fields[i].name;
        struct reading gpu = gpu_of_field(field);
        int result = 0;

        if (!text_ends_with(field, "Power") || table_greatest(table, field) == 0)
            continue;
        if (!gpu.known)
            result = convert_meter(profile, table, field, err);
        else if (!had_gpus)
            result = convert_gpu_power(profile, table, field, gpu.value, err);
        if (result != 0)
            return -1;
    }
    return 0;
}

static int convert_network(struct profile *profile, struct hdf5_table *table, const char *name,
                           struct err *err)
{
    static const struct mapping mappings[] = {
        {"InMB", TRAFFIC_IN_BYTES, MIB, RUNNING_SUM},
        {"OutMB", TRAFFIC_OUT_BYTES, MIB, RUNNING_SUM},
        {0},
    };

    return convert(profile, table, SERIES_TRAFFIC, describe_meter(name, "network"), mappings, err);
}

static int convert_filesystem(struct profile *profile, struct hdf5_table *table, const char *name,
                              struct err *err)
{
    static const struct mapping mappings[] = {
        {"ReadMB", TRAFFIC_IN_BYTES, MIB, RUNNING_SUM},
        {"WriteMB", TRAFFIC_OUT_BYTES, MIB, RUNNING_SUM},
        {0},
    };

    return convert(profile, table, SERIES_TRAFFIC, describe_meter(name, "lustre"), mappings, err);
}

typedef int table_reader(struct profile *profile, struct hdf5_table *table, const char *name,
                         struct err *err);

/* Where a node's tables are.  In this order, the best account of the GPUs is found first. */
static const struct table_place {
    const char *name;
    bool is_group;
    table_reader *convert;
} table_places[] = {
    {"GPUs", true, convert_gpu},
    {"Energy", false, convert_energy},
    {"Tasks", true, convert_task},
    {"Network", false, convert_network},
    {"Filesystem", false, convert_filesystem},
};

static int read_table(struct profile *profile, hid_t group, const char *name, table_reader *reader,
                      struct err *err)
{
    AUTO_TABLE struct hdf5_table table = TABLE_NONE;

    if (!table_open(&table, group, name))
        return err_set(err, 0, "%s is damaged, or no table", name);
    if (table.row_count == 0)
        return 0;
    return reader(profile, &table, name, err);
}

/* Call `reader` with the table, or each of the tables, that a node has in one place, if any.
 * Return 0 or -1. */
static int read_place(struct profile *profile, hid_t node, const struct table_place *place,
                      table_reader *reader, struct err *err)
{
    if (H5Lexists(node, place->name, H5P_DEFAULT) <= 0)
        return 0;
    if (!place->is_group)
        return read_table(profile, node, place->name, reader, err);

    AUTO_ID hid_t group = h5_open(node, place->name, H5I_GROUP);
    AUTO_NAMES struct fs_names names = {0};

    if (h5_list(group, &names) != 0)
        return err_set(err, 0, "%s is damaged, or no group", place->name);
    for (size_t i = 0; i < names.count; i++)
        if (read_table(profile, group, names.names[i], reader, err) != 0)
            return err_wrap(err, "%s", place->name);
    return 0;
}

static int by_value(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;

    return compare_signed(first, second);
}

/* Move the profile's start back to a table's, and raise its interval to the table's.  That interval
 * is the median of the first steps, since a mean would spread a gap over them all. */
static int find_table_times(struct profile *profile, struct hdf5_table *table, const char *name,
                            struct err *err)
{
    int64_t first_us = 0;
    int64_t time_us = 0;
    int64_t steps_us[STEPS_FOR_INTERVAL] = {0};
    size_t count = MIN(table->row_count - 1, STEPS_FOR_INTERVAL);
    const double *row = read_time(table, 0, &first_us, err);

    (void)name;
    if (!row)
        return -1;

    double elapsed_s =
        fmin(fmax(table_value(row, table_find(table, "ElapsedTime")), 0), clock_seconds(first_us));
    int64_t last_us = first_us;

    for (size_t i = 0; i < count; i++) {
        if (!read_time(table, i + 1, &time_us, err))
            return -1;
        steps_us[i] = time_us - last_us;
        last_us = time_us;
    }
    qsort(steps_us, count, sizeof(*steps_us), by_value);
    profile->start_us = MIN(profile->start_us, first_us - (int64_t)elapsed_s * SECOND_US);
    profile->interval_us = MAX(profile->interval_us, steps_us[count / 2]);
    return 0;
}

int profile_find_times(struct profile *profile, hid_t node, struct err *err)
{
    profile->start_us = NEVER_US;
    profile->interval_us = SECOND_US;
    for (size_t i = 0; i < COUNT_OF(table_places); i++)
        if (read_place(profile, node, &table_places[i], find_table_times, err) != 0)
            return -1;
    return 0;
}

int profile_convert(struct profile *profile, hid_t node, struct err *err)
{
    profile->end_us = profile->start_us;
    for (size_t i = 0; i < COUNT_OF(table_places); i++)
        if (read_place(profile, node, &table_places[i], table_places[i].convert, err) != 0)
            return -1;
    return 0;
}
