#include "tools/hdf5/series.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/plausible.h"
#include "base/text.h"
#include "gpu/gpu.h"
#include "tools/hdf5/parts.h"

#define LATEST_EPOCH_S 7e9
#define FRAME_BYTES (64 * KIB)

/* Where no GPU is accounted for, Slurm leaves pointers' bits in both GPU fields. */
#define MIN_GPU_PERCENT 0.5
#define MOST_GPU_MIB 1e7

enum { MAX_MAPPINGS = 9, SURVEYED_STEPS = 255, NAME_SIZE = 256 };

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

/* Of one row, as Unix time.  Returns the row, or NULL. */
static const double *read_time(struct hdf5_table *table, hsize_t number, int64_t *time_us,
                               struct err *err)
{
    const double *row = table_row(table, number);
    double epoch_s = row ? table_value(row, table_find(table, "EpochTime")) : NAN;

    if (!row)
        err_format(err, 0, "a table is damaged at row %llu", (unsigned long long)number);
    else if (!(epoch_s >= 0 && epoch_s < LATEST_EPOCH_S))
        err_format(err, 0, "row %llu of a table has no EpochTime that can be true",
                   (unsigned long long)number);
    else
        *time_us = (int64_t)epoch_s * SECOND_US;
    return epoch_s >= 0 && epoch_s < LATEST_EPOCH_S ? row : NULL;
}

static struct reading take_field(const struct mapping *mapping, double value, double seconds,
                                 double *kept)
{
    bool is_reading = value >= 0 && value < 0x1p53;

    if (mapping->how == SECONDS_UNKNOWN) {
        if (!is_reading)
            *kept += mapping->scale * seconds;
        return reading_of((uint64_t)(*kept + 0.5));
    }
    if (!is_reading)
        return (struct reading){mapping->how != AS_IT_IS && *kept > 0, (uint64_t)(*kept + 0.5)};
    value *= mapping->scale;
    if (mapping->how == AS_IT_IS || mapping->how == RUNNING_GREATEST)
        *kept = mapping->how == AS_IT_IS ? value : fmax(*kept, value);
    else
        *kept += mapping->how == RUNNING_SUM     ? value
                 : mapping->how == TIMES_SECONDS ? value * seconds
                                                 : mapping->scale * seconds;
    *kept = fmin(*kept, 0x1p62);
    return reading_of((uint64_t)(*kept + 0.5));
}

/* NaN for a power that nothing can draw: Slurm stores its marks for "no value" as they are. */
static double read_field(const double *row, size_t field, enum series_kind kind,
                         const struct mapping *mapping)
{
    double value = table_value(row, field);
    double limit_w = kind == SERIES_GPU ? ANY_GPU_LIMIT_W : ANY_NODE_LIMIT_W;

    if (text_ends_with(mapping->field, "Power") && value > 0 && !power_is_plausible(value, limit_w))
        return NAN;
    return value;
}

/* Takes over `about`. */
static int convert(struct profile *profile, struct hdf5_table *table, enum series_kind kind,
                   json_t *about, const struct mapping *mappings, struct err *err)
{
    struct sink *sink = &profile->archive.encoder.sink;
    uint32_t series = ++profile->last_series;
    struct row counters = {.series = series, .time_us = profile->start_us + profile->shift_us};
    int64_t last_us = profile->start_us, time_us = 0;
    double kept[MAX_MAPPINGS] = {0};
    size_t fields[MAX_MAPPINGS], count = 0;

    for (; mappings[count].field; count++) {
        fields[count] = table_find(table, mappings[count].field);
        row_set(&counters, mappings[count].channel,
                (struct reading){fields[count] != SIZE_MAX &&
                                     schemas[kind].channels[mappings[count].channel].counter,
                                 0});
    }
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
            struct reading value = take_field(
                &mappings[j], read_field(values, fields[j], kind, &mappings[j]), seconds, &kept[j]);

            row_set(&row, channel, value);
            if (schemas[kind].channels[channel].counter)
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

/* Steps that overlap each have a copy of a GPU's readings; `place` tells the report so. */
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

/* Slurm adds up a task's use of all its GPUs, so each task that shows any stands for one. */
static int convert_task_gpu(struct profile *profile, struct hdf5_table *table, uint64_t task,
                            struct err *err)
{
    const struct mapping mappings[] = {{"GPUUtilization", GPU_BUSY_PERCENT, 1, AS_IT_IS},
                                       {"GPUMemMB", GPU_MEMORY_KIB, KIB, AS_IT_IS},
                                       {0}};
    double percent = table_greatest(table, "GPUUtilization");
    char place[NAME_SIZE];

    if (profile->has_gpus || !(percent >= MIN_GPU_PERCENT && percent <= 100 * GPU_MAX &&
                               table_greatest(table, "GPUMemMB") < MOST_GPU_MIB))
        return 0;
    notes_add(profile->notes, NOTE_WARNING, "import.task_gpus",
              "Slurm's profile has GPU use by task and not by GPU, so each task that used any is "
              "shown as one GPU.");
    return convert(
        profile, table, SERIES_GPU,
        describe_gpu(profile, task,
                     text_format(place, sizeof(place), "task %llu", (unsigned long long)task)),
        mappings, err);
}

static int convert_task(struct profile *profile, struct hdf5_table *table, const char *name,
                        struct err *err)
{
    bool has_memory = table_greatest(table, "RSS") > 0;
    const struct mapping mappings[] = {
        {"CPUTime", TASK_CPU_US, 1e6, RUNNING_SUM},
        {table_greatest(table, "CPUFrequency") > 0 ? "CPUFrequency" : "", TASK_CPU_MHZ,
         table_greatest(table, "CPUFrequency") > 1e5 ? 1e-3 : 1, AS_IT_IS},
        {has_memory ? "RSS" : "", TASK_RSS_KIB, 1, AS_IT_IS},
        {has_memory ? "RSS" : "", TASK_LARGEST_RSS_KIB, 1, RUNNING_GREATEST},
        {has_memory ? "VMSize" : "", TASK_VIRTUAL_KIB, 1, AS_IT_IS},
        {"Pages", TASK_MAJOR_FAULTS, 1, RUNNING_GREATEST},
        {"ReadMB", TASK_READ_BYTES, MIB, RUNNING_SUM},
        {"WriteMB", TASK_WRITE_BYTES, MIB, RUNNING_SUM},
        {0},
    };
    uint64_t task = text_number(name).value;

    if (!has_memory && table_greatest(table, "CPUTime") > 0)
        notes_add(profile->notes, NOTE_WARNING, "import.memory",
                  "Slurm recorded no memory for a task that ran, as 22.05 does beyond a step's "
                  "first node, so its memory is unknown.");
    if (convert(profile, table, SERIES_TASK,
                json_object_of((struct json_member[]){{"task", json_from_reading(reading_of(task))},
                                                      {"step", json_from_text(profile->step)},
                                                      {0}}),
                mappings, err) != 0)
        return -1;
    return convert_task_gpu(profile, table, task, err);
}

/* A table that `gpuward export` wrote. */
static int convert_gpu(struct profile *profile, struct hdf5_table *table, const char *name,
                       struct err *err)
{
    static const struct mapping mappings[] = {
        {"Energy", GPU_ENERGY_MJ, 1e3, RUNNING_SUM},
        {"Energy", GPU_INTEGRATED_MS, 1e3, SECONDS_KNOWN},
        {"MinPower", GPU_POWER_MIN_MW, 1e3, AS_IT_IS},
        {"MaxPower", GPU_POWER_MAX_MW, 1e3, AS_IT_IS},
        {"Utilization", GPU_BUSY_PERCENT, 1, AS_IT_IS},
        {"MemMB", GPU_MEMORY_KIB, KIB, AS_IT_IS},
        {"Temperature", GPU_TEMPERATURE_C, 1, AS_IT_IS},
        {"Frequency", GPU_CLOCK_MHZ, 1, AS_IT_IS},
        {0},
    };
    json_t *about = describe_gpu(profile, text_number(name).value, name);
    char text[NAME_SIZE];

    for (size_t i = 0; i < COUNT_OF(gpu_attributes); i++)
        json_object_set_new(
            about, gpu_attributes[i].key,
            json_from_text(h5_text(table->dataset, gpu_attributes[i].name, text, sizeof(text))));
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

/* Each of Slurm's energy plugins names its fields in its own way, but all end in Power. */
static int convert_energy(struct profile *profile, struct hdf5_table *table, const char *name,
                          struct err *err)
{
    bool had_gpus = profile->has_gpus;
    char covers[NAME_SIZE];
    int result = 0;

    (void)name;
    for (size_t i = 0; i < table->field_count && result == 0; i++) {
        const char *field = table->fields[i].name, *number = text_after(field, "GPU");
        struct reading gpu = number ? text_take_number(&number) : (struct reading){0};
        bool whole = strcmp(field, "Power") == 0 || strcmp(field, "CurrPower") == 0 ||
                     strcasecmp(field, "NodePower") == 0;
        const struct mapping of_gpu[] = {{field, GPU_ENERGY_MJ, 1e3, TIMES_SECONDS},
                                         {field, GPU_INTEGRATED_MS, 1e3, SECONDS_KNOWN},
                                         {field, GPU_POWER_MIN_MW, 1e3, AS_IT_IS},
                                         {field, GPU_POWER_MAX_MW, 1e3, AS_IT_IS},
                                         {0}};
        const struct mapping of_meter[] = {{field, METER_ENERGY_MJ, 1e3, TIMES_SECONDS},
                                           {field, METER_UNKNOWN_MS, 1e3, SECONDS_UNKNOWN},
                                           {0}};

        if (!text_ends_with(field, "Power") || !(table_greatest(table, field) > 0) ||
            (gpu.known && had_gpus))
            continue;
        profile->has_gpus |= gpu.known;
        if (!*h5_text(table->dataset, "Power Covers", covers, sizeof(covers)) && whole)
            notes_add(profile->notes, NOTE_INFO, "import.node_power",
                      "Slurm's Power is taken as the whole node's; with its RAPL plugin it is only "
                      "the CPUs' and DRAM's.");
        result = gpu.known ? convert(profile, table, SERIES_GPU,
                                     describe_gpu(profile, gpu.value, field), of_gpu, err)
                           : convert(profile, table, SERIES_METER,
                                     describe_meter(field, !whole    ? "part"
                                                           : *covers ? covers
                                                                     : "node"),
                                     of_meter, err);
    }
    return result;
}

static int convert_traffic(struct profile *profile, struct hdf5_table *table, const char *name,
                           struct err *err)
{
    bool is_network = strcmp(name, "Network") == 0;
    const struct mapping mappings[] = {
        {is_network ? "InMB" : "ReadMB", TRAFFIC_IN_BYTES, MIB, RUNNING_SUM},
        {is_network ? "OutMB" : "WriteMB", TRAFFIC_OUT_BYTES, MIB, RUNNING_SUM},
        {0}};

    return convert(profile, table, SERIES_TRAFFIC,
                   describe_meter(name, is_network ? "network" : "lustre"), mappings, err);
}

typedef int table_reader(struct profile *profile, struct hdf5_table *table, const char *name,
                         struct err *err);

/* In this order, so that the best account of the GPUs is found first. */
static const struct place {
    const char *name;
    bool is_group;
    table_reader *convert;
} places[] = {
    {"GPUs", true, convert_gpu},
    {"Energy", false, convert_energy},
    {"Tasks", true, convert_task},
    {"Network", false, convert_traffic},
    {"Filesystem", false, convert_traffic},
};

static int read_table(struct profile *profile, hid_t group, const char *name, table_reader *reader,
                      struct err *err)
{
    AUTO_TABLE struct hdf5_table table = TABLE_NONE;

    if (!table_open(&table, group, name))
        return err_set(err, 0, "%s is damaged, or no table", name);
    return table.row_count > 0 ? reader(profile, &table, name, err) : 0;
}

/* With `reader` for every table, or else each with its own. */
static int read_tables(struct profile *profile, hid_t node, table_reader *reader, struct err *err)
{
    for (const struct place *place = places; place < places + COUNT_OF(places); place++) {
        AUTO_ID hid_t group = h5_open(node, place->name, H5I_GROUP);
        AUTO_NAMES struct fs_names names = {0};

        if (H5Lexists(node, place->name, H5P_DEFAULT) <= 0)
            continue;
        if (place->is_group && h5_list(group, &names) != 0)
            return err_set(err, 0, "%s is damaged, or no group", place->name);
        if (!place->is_group &&
            read_table(profile, node, place->name, reader ?: place->convert, err) != 0)
            return -1;
        for (size_t i = 0; i < names.count; i++)
            if (read_table(profile, group, names.names[i], reader ?: place->convert, err) != 0)
                return err_wrap(err, "%s", place->name);
    }
    return 0;
}

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* The interval is the median of the first steps, since a mean would spread a gap over them all. */
static int survey_table(struct profile *profile, struct hdf5_table *table, const char *name,
                        struct err *err)
{
    int64_t first_us = 0, time_us = 0, steps_us[SURVEYED_STEPS] = {0};
    size_t count = MIN(table->row_count - 1, SURVEYED_STEPS);
    const double *row = read_time(table, 0, &first_us, err);

    (void)name;
    if (!row)
        return -1;

    double elapsed_s =
        fmin(fmax(table_value(row, table_find(table, "ElapsedTime")), 0), clock_seconds(first_us));
    int64_t last_us = first_us;

    for (size_t i = 0; i < count; i++, last_us = time_us) {
        if (!read_time(table, i + 1, &time_us, err))
            return -1;
        steps_us[i] = time_us - last_us;
    }
    qsort(steps_us, count, sizeof(*steps_us), by_value);
    profile->start_us = MIN(profile->start_us, first_us - (int64_t)elapsed_s * SECOND_US);
    profile->interval_us = MAX(profile->interval_us, steps_us[count / 2]);
    return 0;
}

int profile_survey(struct profile *profile, hid_t node, struct err *err)
{
    profile->start_us = NEVER_US;
    profile->interval_us = SECOND_US;
    return read_tables(profile, node, survey_table, err) != 0 ? -1 : profile->start_us != NEVER_US;
}

int profile_convert(struct profile *profile, hid_t node, struct err *err)
{
    profile->end_us = profile->start_us;
    return read_tables(profile, node, NULL, err);
}
