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
#include "record/reader.h"

enum { JOB, FROM, TO, LOG_OPTIONS };

/* A scratch folder means nothing to the user, so its files go by the name that they gave. */
static int in_users_terms(const struct inputs *inputs, struct err *err)
{
    for (size_t i = 0; i < inputs->converted_count; i++) {
        const struct converted *converted = &inputs->converted[i];
        const struct err said = *err;
        const char *at =
            *converted->scratch.path ? strstr(said.text, converted->scratch.path) : NULL;

        if (at) {
            const char *rest = at + strlen(converted->scratch.path);

            text_format(err->text, sizeof(err->text), "%.*s%s%s", (int)(at - said.text), said.text,
                        converted->name, rest + strcspn(rest, ": "));
        }
    }
    return -1;
}

static bool is_stream(const char *path)
{
    struct stat status;

    return strcmp(path, "-") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/* What a pipe holds is not known until it is read, and a report may need to read it twice. */
static int copy_stream(const char *from, const char *to, struct err *err)
{
    AUTO_CLOSE int in =
        strcmp(from, "-") == 0 ? dup(STDIN_FILENO) : fs_open(AT_FDCWD, from, NULL, err);
    AUTO_OUTPUT struct output copy = OUTPUT_NONE;
    int64_t due_us = clock_now_us() + SECOND_US;
    char block[64 * KIB], line[PAGE_COLUMNS];
    double bytes = 0;
    ssize_t length;

    if (in < 0 || output_open(&copy, to, err) != 0)
        return -1;
    copy.name = "a copy of the input in $TMPDIR";
    while ((length = read(in, block, sizeof(block))) > 0 && output_drain(&copy)) {
        /* As from /dev/zero, which would fill the disk. */
        if (bytes == 0 && length == sizeof(block) && !memcmp(block, block + 1, sizeof(block) - 1))
            return err_set(err, 0, "%s is not a gpuward recording, nor a log", from);
        buf_append(&copy.text, block, (size_t)length);
        bytes += (double)length;
        if (clock_now_us() >= due_us) {
            cli_progress(text_format(line, sizeof(line), "Reading: %s of the run so far",
                                     units_bytes(bytes).text));
            due_us = clock_now_us() + SECOND_US / 4;
        }
    }
    return length < 0 ? err_set(err, errno, "cannot read %s", from) : output_commit(&copy, err);
}

/* The files become one recording, or with Slurm's profiles one for each job. */
static int add_converted(struct inputs *inputs, char *const *paths, size_t count, struct err *err)
{
    struct converted *converted = &inputs->converted[inputs->converted_count++];
    const char *folder = converted->scratch.path;
    char copy[PATH_MAX];
    char *const copies[] = {copy};

    converted->name = strcmp(paths[0], "-") == 0 ? "stdin" : paths[0];
    if (staging_folder(&converted->scratch, NULL, err) != 0)
        return -1;
    if (is_stream(paths[0])) {
        if (copy_stream(paths[0], text_format(copy, sizeof(copy), "%s/stdin", folder), err) != 0)
            return -1;
        if (!import_applies(copy))
            return catalog_add_path(&inputs->catalog, copy, err);
        paths = copies;
    }
    return import_files(paths, count, &inputs->import, folder, err) == 0
               ? catalog_add_path(&inputs->catalog, folder, err)
               : -1;
}

static void leave_out(struct inputs *inputs, struct err *why)
{
    struct err *kept = array_push(&inputs->unread, &inputs->unread_count, sizeof(*kept));

    cli_progress(NULL);
    in_users_terms(inputs, why);
    cli_say("%s", why->text);
    if (kept)
        *kept = *why;
}

static void warn_of_repeat(const char *what)
{
    cli_say("warning: %s is given twice, and counted once", what);
}

/* The catalog notices a recording that comes twice, but not a log, which is imported afresh. */
static bool is_repeated(json_t *seen, const char *what)
{
    const struct label file = reader_file_key(what);
    const char *key = *file.text ? file.text : what;

    if (json_object_get(seen, key)) {
        warn_of_repeat(what);
        return true;
    }
    json_object_set_new(seen, key, json_true());
    return false;
}

static void add_all(struct inputs *inputs, const struct cli_call *call, const char *jobs,
                    char **node_files)
{
    AUTO_JSON json_t *seen = json_object();
    size_t node_file_count = 0;
    struct err err;
    char job[128];

    while (jobs && text_take_entry(&jobs, job, sizeof(job)))
        if (!is_repeated(seen, job) && catalog_add_job(&inputs->catalog, job, &err) != 0)
            leave_out(inputs, &err);
    for (char **what = call->operands; *what; what++) {
        if (is_repeated(seen, *what))
            continue;
        if (hdf5_is_node_file(*what))
            node_files[node_file_count++] = *what;
        else if ((is_stream(*what) || import_applies(*what)
                      ? add_converted(inputs, what, 1, &err)
                      : catalog_add(&inputs->catalog, *what, &err)) != 0)
            leave_out(inputs, &err);
    }
    if (node_file_count > 0 && add_converted(inputs, node_files, node_file_count, &err) != 0)
        leave_out(inputs, &err);
    cli_progress(NULL);
}

int inputs_gather(struct inputs *inputs, const struct cli_call *call, size_t first)
{
    const char *const *values = call->values + first;
    const struct import_options *import = &inputs->import;
    struct bounds *bounds = &inputs->options.bounds;
    struct err err = {0, "out of memory"};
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
    for (size_t i = 0; i < inputs->catalog.repeated.count; i++)
        warn_of_repeat(inputs->catalog.repeated.names[i]);
    for (size_t i = 0; i < inputs->catalog.lost.count; i++) {
        err_format(&err, 0, "%s", inputs->catalog.lost.names[i]);
        leave_out(inputs, &err);
    }
    if (inputs->catalog.count == 0)
        return call->command->failure_status;
    if (inputs->converted_count == 0 &&
        (import->gpu_model || import->columns || import->interval_us || import->gpus))
        cli_say("warning: --gpu-model, --columns, --interval and --gpus are for logs, and change "
                "no recording");
    return 0;
}

int inputs_load(const struct inputs *inputs, const struct recording *recording,
                struct report *report, struct err *err)
{
    int result = report_load(report, recording, &inputs->options, err);

    cli_progress(NULL);
    return result == 0 ? 0 : in_users_terms(inputs, err);
}

const char *inputs_origin(const struct inputs *inputs, const struct recording *recording)
{
    for (size_t i = 0; i < inputs->converted_count; i++) {
        const char *folder = inputs->converted[i].scratch.path;

        if (*folder && text_after(recording->files->path, folder))
            return inputs->converted[i].name;
    }
    return NULL;
}

static bool is_same_file(const char *path, const struct stat *other)
{
    struct stat status;

    return stat(path, &status) == 0 && status.st_dev == other->st_dev &&
           status.st_ino == other->st_ino;
}

int inputs_protect(const struct inputs *inputs, const struct cli_call *call, const char *path,
                   struct err *err)
{
    struct stat target;
    bool same = false;

    if (stat(path, &target) != 0 || !S_ISREG(target.st_mode))
        return 0;
    for (char **what = call->operands; *what; what++)
        same |= is_same_file(*what, &target);
    for (size_t i = 0; i < inputs->catalog.file_count; i++)
        same |= is_same_file(inputs->catalog.files[i].path, &target);
    return same ? err_set(err, 0, "%s is being read; name another file to write", path) : 0;
}

void inputs_free(struct inputs *inputs)
{
    for (size_t i = inputs->converted_count; i-- > 0;)
        staging_discard(&inputs->converted[i].scratch);
    free(inputs->converted);
    free(inputs->unread);
    catalog_free(&inputs->catalog);
}
