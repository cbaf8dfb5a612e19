#include "cli/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"
#include "convert/hdf5_tool.h"
#include "convert/logs/log_runs.h"
#include "record/reader.h"

enum { JOB, FROM, TO, LOG_OPTIONS };

/* Replace the path of a scratch file in a message with the name that the user gave, as a scratch
 * folder means nothing to them. */
static void put_in_users_terms(const struct inputs *inputs, struct err *err)
{
    for (size_t i = 0; i < inputs->converted_count; i++) {
        const struct converted *converted = &inputs->converted[i];
        const char *folder = converted->scratch.path;
        const struct err said = *err;
        const char *at = strstr(said.text, folder);

        if (!*folder || !at)
            continue;

        const char *rest = at + strlen(folder);
        rest += strcspn(rest, ": ");
        text_format(err->text, sizeof(err->text), "%.*s%s%s", (int)(at - said.text), said.text,
                    converted->name, rest);
    }
}

/* Return true if `path` is stdin, a pipe or a device, which can be read only once. */
static bool is_stream(const char *path)
{
    struct stat status;

    if (strcmp(path, "-") == 0)
        return true;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

/* Return a new descriptor for reading `path`, where "-" is stdin, or -1. */
static int open_stream(const char *path, struct err *err)
{
    if (strcmp(path, "-") != 0)
        return fs_open(AT_FDCWD, path, NULL, err);

    int fd = dup(STDIN_FILENO);
    if (fd < 0)
        return err_set(err, errno, "cannot read stdin");
    return fd;
}

/* Return true if `fd` is a device other than a terminal. */
static bool is_device(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && !S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode) &&
           !S_ISREG(status.st_mode) && !isatty(fd);
}

/* Copy a stream to a file.  What a pipe holds is not known until it is read, and a report may need
 * to read it twice. */
static int copy_stream(const char *from, const char *to, struct err *err)
{
    AUTO_CLOSE int in = open_stream(from, err);
    AUTO_OUTPUT struct output copy = OUTPUT_NONE;
    int64_t due_us = clock_now_us() + SECOND_US;
    char block[64 * KIB], line[PAGE_COLUMNS];
    double bytes = 0;
    ssize_t length;

    if (in < 0 || output_open(&copy, to, err) != 0)
        return -1;
    copy.name = "a copy of the input in $TMPDIR";
    while ((length = read(in, block, sizeof(block))) > 0) {
        if (!output_drain(&copy))
            break; /* output_commit() says why */

        /* A device such as /dev/zero would fill the disk. */
        if (bytes == 0 && is_device(in))
            return err_set(err, 0, "%s is not a gpuward recording, nor a log", from);
        buf_append(&copy.text, block, (size_t)length);
        bytes += (double)length;
        if (clock_now_us() >= due_us) {
            text_format(line, sizeof(line), "Reading: %s of the run so far",
                        units_bytes(bytes).text);
            cli_progress(line);
            due_us = clock_now_us() + SECOND_US / 4;
        }
    }
    if (length < 0)
        return err_set(err, errno, "cannot read %s", from);
    return output_commit(&copy, err);
}

/* Import files into a scratch folder, and add that to the catalog.  They become one recording, or
 * with Slurm's profiles one for each job.  A stream that holds a recording is only copied there. */
static int add_converted(struct inputs *inputs, char *const *paths, size_t count, struct err *err)
{
    struct converted *converted = &inputs->converted[inputs->converted_count];
    const char *folder = converted->scratch.path;
    char copy[PATH_MAX];
    char *const copies[] = {copy};

    inputs->converted_count++;
    converted->name = paths[0];
    if (strcmp(paths[0], "-") == 0)
        converted->name = "stdin";
    if (staging_folder(&converted->scratch, NULL, err) != 0)
        return -1;
    if (is_stream(paths[0])) {
        text_format(copy, sizeof(copy), "%s/stdin", folder);
        if (copy_stream(paths[0], copy, err) != 0)
            return -1;
        if (!import_applies(copy))
            return catalog_add_path(&inputs->catalog, copy, err);
        paths = copies;
    }
    if (import_files(paths, count, &inputs->import, folder, err) != 0)
        return -1;
    return catalog_add_path(&inputs->catalog, folder, err);
}

/* Say why an input cannot be read, and keep that for the report of the others. */
static void leave_out(struct inputs *inputs, struct err *why)
{
    struct err *kept = array_push(&inputs->unread, &inputs->unread_count, sizeof(*kept));

    cli_progress(NULL);
    put_in_users_terms(inputs, why);
    cli_say("%s", why->text);
    if (kept)
        *kept = *why;
}

static void warn_of_repeat(const char *what)
{
    cli_say("warning: %s is given twice, and counted once", what);
}

/* Return true, after a warning, if this file or job is in `seen`; otherwise add it.  The catalog
 * notices a recording that comes twice, but not a log, which is imported afresh. */
static bool is_repeated(json_t *seen, const char *what)
{
    const struct label file = reader_file_key(what);
    const char *key = what;

    if (*file.text)
        key = file.text;
    if (json_object_get(seen, key)) {
        warn_of_repeat(what);
        return true;
    }
    json_object_set_new(seen, key, json_true());
    return false;
}

/* Add one operand to the catalog: a stream, a log, a recording or a job. */
static int add_operand(struct inputs *inputs, char *operand, struct err *err)
{
    if (is_stream(operand) || import_applies(operand))
        return add_converted(inputs, &operand, 1, err);
    return catalog_add(&inputs->catalog, operand, err);
}

/* Add each job of a comma-separated list, and leave out those that cannot be found. */
static void add_jobs(struct inputs *inputs, const char *jobs, json_t *seen)
{
    struct err err;
    char job[128];

    while (text_take_entry(&jobs, job, sizeof(job))) {
        if (is_repeated(seen, job))
            continue;
        if (catalog_add_job(&inputs->catalog, job, &err) != 0)
            leave_out(inputs, &err);
    }
}

/* Add the jobs, which may be NULL, and the operands, and leave out those that cannot be read.
 * Slurm's profiles of single nodes are imported together, and `node_files` is room to list them. */
static void add_all(struct inputs *inputs, const struct cli_call *call, const char *jobs,
                    char **node_files)
{
    AUTO_JSON json_t *seen = json_object();
    size_t node_file_count = 0;
    struct err err;

    if (jobs)
        add_jobs(inputs, jobs, seen);
    for (char **what = call->operands; *what; what++) {
        if (is_repeated(seen, *what))
            continue;
        if (hdf5_is_node_file(*what))
            node_files[node_file_count++] = *what;
        else if (add_operand(inputs, *what, &err) != 0)
            leave_out(inputs, &err);
    }
    if (node_file_count > 0 && add_converted(inputs, node_files, node_file_count, &err) != 0)
        leave_out(inputs, &err);
    cli_progress(NULL);
}

static bool has_log_options(const struct import_options *import)
{
    return import->gpu_model || import->columns || import->interval_us || import->gpus;
}

/* Return a bound that has a date as Unix time, or else 0. */
static int64_t unix_us_of(const struct bound *bound)
{
    if (bound->kind != BOUND_CLOCK || bound->time.wraps_us)
        return 0;
    if (bound->time.has_zone)
        return bound->time.clock_us - bound->time.zone_us;
    return datetime_unix_us(bound->time.clock_us);
}

int inputs_gather(struct inputs *inputs, const struct cli_call *call, size_t first)
{
    const char *const *values = call->values + first;
    struct bounds *bounds = &inputs->options.bounds;
    struct err err = {.text = "out of memory"};
    int status = cli_log_options(call, first + LOG_OPTIONS, &inputs->import);

    if (status != 0)
        return status;
    if (call->operand_count == 0 && !values[JOB])
        return cli_usage_error(
            call,
            "give one recording or more: a folder that 'gpuward run' named, a job's id, or a log");
    if (values[FROM] && bound_parse(values[FROM], &bounds->from, &err) != 0)
        return cli_usage_error(call, "--from: %s", err.text);
    if (values[TO] && bound_parse(values[TO], &bounds->to, &err) != 0)
        return cli_usage_error(call, "--to: %s", err.text);
    inputs->import.window.start_us = unix_us_of(&bounds->from);
    inputs->import.window.end_us = unix_us_of(&bounds->to);
    inputs->from = values[FROM];
    inputs->to = values[TO];
    inputs->options.tolerance = call->settings.power_tolerance;
    inputs->options.slurm = settings_slurm(&call->settings);
    inputs->options.asks_slurm = true;
    inputs->options.progress = cli_progress;

    AUTO_FREE char **node_files = array_new((size_t)call->operand_count, sizeof(*node_files));
    inputs->converted = array_new((size_t)call->operand_count + 1, sizeof(*inputs->converted));
    if (!node_files || !inputs->converted)
        return cli_failure(call, &err);
    add_all(inputs, call, values[JOB], node_files);
    if (catalog_group(&inputs->catalog, &err) != 0)
        return cli_failure(call, &err);
    catalog_find_missing_tasks(&inputs->catalog, &inputs->options.slurm);
    for (size_t i = 0; i < inputs->catalog.repeated.count; i++)
        warn_of_repeat(inputs->catalog.repeated.names[i]);
    for (size_t i = 0; i < inputs->catalog.lost.count; i++) {
        err_format(&err, 0, "%s", inputs->catalog.lost.names[i]);
        leave_out(inputs, &err);
    }
    if (inputs->catalog.count == 0)
        return call->command->failure_status;
    if (inputs->converted_count == 0 && has_log_options(&inputs->import))
        cli_say("warning: --gpu-model, --columns, --interval and --gpus are for logs, and change "
                "no recording");
    return 0;
}

int inputs_load(const struct inputs *inputs, const struct recording *recording,
                struct report *report, struct err *err)
{
    int result = report_load(report, recording, &inputs->options, err);

    cli_progress(NULL);
    if (result != 0)
        put_in_users_terms(inputs, err);
    return result;
}

bool inputs_origin(const struct inputs *inputs, const struct recording *recording,
                   char name[PATH_MAX])
{
    for (size_t i = 0; i < inputs->converted_count; i++) {
        const char *folder = inputs->converted[i].scratch.path;
        const char *rest = text_after(recording->files->path, folder);

        if (!*folder || !rest)
            continue;
        text_copy(name, PATH_MAX, inputs->converted[i].name);

        const char *number = text_after(rest, "/" LOG_RUN_FOLDER);
        if (number && strchr(number, '/'))
            text_append(name, PATH_MAX, ", run %.*s", (int)strcspn(number, "/"), number);
        return true;
    }
    return false;
}

static bool is_same_file(const char *path, const struct stat *other)
{
    struct stat status;

    return stat(path, &status) == 0 && status.st_dev == other->st_dev &&
           status.st_ino == other->st_ino;
}

/* Return true if an operand, or a file of the catalog, is the file with this status. */
static bool is_input(const struct inputs *inputs, const struct cli_call *call,
                     const struct stat *file)
{
    for (char **what = call->operands; *what; what++)
        if (is_same_file(*what, file))
            return true;
    for (size_t i = 0; i < inputs->catalog.file_count; i++)
        if (is_same_file(inputs->catalog.files[i].path, file))
            return true;
    return false;
}

int inputs_protect(const struct inputs *inputs, const struct cli_call *call, const char *path,
                   struct err *err)
{
    struct stat target;

    if (stat(path, &target) != 0 || !S_ISREG(target.st_mode))
        return 0;
    if (is_input(inputs, call, &target))
        return err_set(err, 0, "%s is being read; name another file to write", path);
    return 0;
}

void inputs_free(struct inputs *inputs)
{
    for (size_t i = inputs->converted_count; i > 0; i--)
        staging_discard(&inputs->converted[i - 1].scratch);
    free(inputs->converted);
    free(inputs->unread);
    catalog_free(&inputs->catalog);
}
