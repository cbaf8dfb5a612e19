/* A step's file is "STEP.TURNS.gwr", where TURNS stands for the steps that it takes turns with at
 * the sensors.  Their figures never overlap, so they can be added up apart. */
#include "run/plugin/account_files.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "node/state.h"
#include "node/syslog.h"
#include "record/encoder.h"
#include "record/frame.h"
#include "record/reader.h"
#include "report/summary/judge.h"
#include "run/facts.h"

#define FOLDED_STEP "earlier"
#define LOCKED_WITHIN_US SECOND_US

enum { FOLD_EVERY = 32 }; /* files */

int account_files_load(struct catalog *catalog, double tolerance, struct report *report,
                       struct err *err)
{
    if (catalog_group(catalog, err) != 0)
        return -1;
    catalog->recordings->file_count = catalog->file_count;
    return report_load(report, catalog->recordings,
                       &(struct report_options){.tolerance = tolerance}, err);
}

/* Add a term to a member of the totals.  An unknown term changes nothing. */
static void add(json_t *totals, const char *key, double term)
{
    double sum = json_real_at(totals, key);

    if (strcmp(key, "gpu_peak_memory_bytes") == 0)
        sum = fmax(sum, term);
    else
        add_known(&sum, term);
    json_object_set_new(totals, key, json_from_real(sum));
}

static void add_gpu(json_t *totals, const struct gpu_summary *gpu)
{
    char name[256];

    text_format(name, sizeof(name), "%.100s %.100s", json_text_at(gpu->about, "pci"),
                json_text_at(gpu->about, "uuid"));
    json_object_set_new(json_object_get(totals, "gpus"), name, json_true());
    add(totals, "gpu_seconds", gpu->seconds);
    add(totals, "busy_seconds", gpu->tally->span.busy_s);
    add(totals, "busy_known_seconds", gpu->tally->span.busy_known_s);
    add(totals, "gpu_peak_memory_bytes", gpu->job_peak_memory_bytes);
}

static void add_folded(json_t *totals, json_t *folded)
{
    const char *key;
    json_t *value;

    json_object_update(json_object_get(totals, "gpus"), json_object_get(folded, "gpus"));
    json_object_foreach (folded, key, value)
        if (json_is_number(value) && strcmp(key, "gpus") != 0)
            add(totals, key, json_number_value(value));
}

json_t *account_sensor_totals(const struct summary *summary)
{
    json_t *totals = json_pack("{s{}sf}", "gpus", "gpu_seconds", 0.0);

    add(totals, "gpu_joules", summary->gpu_energy.joules);
    add(totals, "gpu_low_joules", summary->gpu_energy.low_joules);
    add(totals, "gpu_high_joules", summary->gpu_energy.high_joules);
    add(totals, "cpu_dram_joules", summary->cpu_dram_joules);
    add(totals, "node_joules", summary->node_joules);
    for (size_t i = 0; i < summary->gpu_count; i++)
        add_gpu(totals, &summary->gpus[i]);
    for (size_t i = 0; i < summary->tally->part_count; i++)
        add_folded(totals, json_object_get(summary->tally->parts[i]->run, "folded_sensors"));
    return totals;
}

/* Return a figure in units of `unit`, which is unknown if it is NaN. */
static struct reading in_units(double figure, double unit)
{
    if (isnan(figure))
        return (struct reading){0};
    return reading_of((uint64_t)llround(figure / unit));
}

/* Return the last row of the one task that stands for all those of the summary. */
static struct row folded_totals(const struct summary *summary)
{
    const struct usage_summary *usage = &summary->usage;
    const struct peak_memory *memory = &summary->fullest->memory;
    struct row row = {.series = 1, .time_us = summary->end_us};

    row_set(&row, TASK_CPU_US, in_units(usage->cpu_s, 1e-6));
    row_set(&row, TASK_SYSTEM_MS, in_units(usage->system_s, 1e-3));
    row_set(&row, TASK_MINOR_FAULTS, in_units(usage->minor_faults, 1));
    row_set(&row, TASK_MAJOR_FAULTS, in_units(usage->major_faults, 1));
    row_set(&row, TASK_READ_BYTES, in_units(usage->read_bytes, 1));
    row_set(&row, TASK_WRITE_BYTES, in_units(usage->written_bytes, 1));
    row_set(&row, TASK_STORAGE_READ_KIB, in_units(usage->storage_read_bytes, KIB));
    row_set(&row, TASK_STORAGE_WRITE_KIB, in_units(usage->storage_written_bytes, KIB));
    row_set(&row, TASK_OOM_KILLS, in_units(usage->oom_kills, 1));
    row_set(&row, TASK_JOB_PEAK_KIB, in_units(summary->fullest->job_peak_bytes, KIB));
    if (memory->basis == MEMORY_LOWER_BOUND)
        row_set(&row, TASK_LARGEST_RSS_KIB, in_units(memory->bytes, KIB));
    else
        row_set(&row, TASK_CGROUP_PEAK_KIB, in_units(memory->bytes, KIB));
    return row;
}

/* Send a recording that comes to what the summary does.  Unless it `is_whole`, it has no end. */
static void record_folded(const struct summary *summary, bool with_sensors, bool is_whole,
                          struct sink *sink)
{
    const struct row totals = folded_totals(summary);
    json_t *run = json_copy((json_t *)summary->run);

    json_object_del(run, "boot_id"); /* so that nobody takes its writer for alive */
    json_object_del(run, "step_nodes");
    json_object_del(run, "folded_sensors");
    json_object_set_new(run, "step", json_string(FOLDED_STEP));
    json_object_set_new(run, "launch", json_string(FOLDED_STEP));
    json_object_set_new(run, "time_us", json_integer(summary->start_us));
    json_object_set_new(run, "unix_us", json_integer(llround(summary->start_unix_s * 1e6)));
    if (with_sensors)
        json_object_set_new(run, "folded_sensors", account_sensor_totals(summary));
    sink_give(sink, FRAME_RUN, run);
    sink_series(sink, totals.series, SERIES_TASK,
                json_pack("{sisssI}", "task", 0, "step", FOLDED_STEP, "time_us",
                          (json_int_t)summary->start_us));
    sink->row(sink, &totals);
    sink_give(sink, FRAME_EXIT, facts_ending(0, &(struct row){0}, summary->end_us));
    if (is_whole)
        sink_give(sink, FRAME_END, json_object());
}

/* Replace the folder's file of folded steps with these frames. */
static int write_folded(const char *folder, const struct buf *frames, struct err *err)
{
    uint8_t header[RECORD_HEADER_SIZE];
    char draft[PATH_MAX], path[PATH_MAX];

    text_format(draft, sizeof(draft), "%s/draft", folder);
    text_format(path, sizeof(path), "%s/" FOLDED_STEP RECORD_SUFFIX, folder);
    record_header_make(header);

    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool written = fd >= 0 && fs_write_all(fd, header, sizeof(header)) == 0 &&
                   fs_write_all(fd, frames->data, frames->size) == 0;
    if (fd >= 0 && close(fd) != 0)
        written = false;
    if (written && rename(draft, path) == 0)
        return 0;
    err_format(err, errno, "cannot write %s", path);
    unlink(draft);
    return -1;
}

/* Replace the files of steps that have ended with one. */
static int fold(const char *folder, const struct fs_names *ended, bool with_sensors,
                double tolerance, struct err *err)
{
    AUTO_CATALOG struct catalog catalog = {0};
    AUTO_REPORT struct report report = {0};
    struct encoder encoder;
    bool is_whole = true;

    for (size_t i = 0; i < ended->count; i++)
        if (catalog_add_path(&catalog, ended->names[i], NULL) != 0)
            is_whole = false;
    if (account_files_load(&catalog, tolerance, &report, err) != 0)
        return -1;

    encoder_init(&encoder);
    record_folded(report.summary, with_sensors, is_whole && report.summary->state == RUN_FINISHED,
                  &encoder.sink);
    encoder_flush(&encoder);

    int result = err_set(err, ENOMEM, "cannot read %s", folder);
    if (!memory_ran_out())
        result = write_folded(folder, &encoder.out, err);
    encoder_free(&encoder);
    for (size_t i = 0; i < ended->count && result == 0; i++)
        if (!text_after(basename(ended->names[i]), FOLDED_STEP))
            unlink(ended->names[i]);
    return result;
}

static bool is_running(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0;
}

/* Return true if the steps of these files take turns at the sensors. */
static bool all_take_turns(const struct fs_names *files)
{
    const char *turns = NULL;

    for (size_t i = 0; i < files->count; i++) {
        const char *name = basename(files->names[i]);

        if (text_after(name, FOLDED_STEP))
            continue;
        if (turns && strcmp(strchrnul(name, '.'), turns) != 0)
            return false;
        turns = strchrnul(name, '.');
    }
    return true;
}

/* Fold the steps that have ended, if it is time to and nothing would then count twice.  A batch
 * script's own file has all that the sensors gave.  Without one, a step that runs on may have read
 * them at the same time as one that has ended. */
static void fold_if_due(const char *folder, double tolerance)
{
    AUTO_NAMES struct fs_names files = {0};
    AUTO_NAMES struct fs_names ended = {0};
    bool has_script = false;
    struct err err;

    if (reader_list(folder, &files, NULL) != 0 || files.count % FOLD_EVERY != 0)
        return;
    for (size_t i = 0; i < files.count; i++) {
        if (text_after(basename(files.names[i]), "batch."))
            has_script = true;
        else if (!is_running(files.names[i]))
            fs_names_add(&ended, files.names[i], NULL);
    }
    if (ended.count < 2 || (!has_script && ended.count < files.count && !all_take_turns(&files)))
        return;
    if (fold(folder, &ended, !has_script, tolerance, &err) != 0)
        syslog_send(LOG_WARNING, "%s", err.text);
}

int account_files_create(const char *folder, const char *step, const char *user_folder,
                         double tolerance, struct err *err)
{
    AUTO_CLOSE int lock = open(folder, O_RDONLY | O_CLOEXEC);
    uLong turns = crc32(0, (const Bytef *)user_folder, (uInt)strlen(user_folder));
    char path[PATH_MAX];

    if (lock >= 0 && state_lock_file(lock, clock_now_us() + LOCKED_WITHIN_US))
        fold_if_due(folder, tolerance);
    text_format(path, sizeof(path), "%s/%s.%lx" RECORD_SUFFIX, folder, step, turns);

    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return err_set(err, errno, "cannot create %s", path);
    flock(fd, LOCK_SH);
    return fd;
}
