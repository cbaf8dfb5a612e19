/* `gpuward export` writes one run's samples in a format that other programs read. */
#include <string.h>

#include "base/text.h"
#include "cli/inputs.h"
#include "convert/export/export.h"
#include "convert/hdf5_tool.h"
#include "report/load/replay.h"

enum { FORMAT, OUTPUT, SERIES, INPUT_OPTIONS };

#define USUAL_KINDS (((1U << SERIES_KIND_COUNT) - 1) & ~(1U << SERIES_PROCESS))

static const struct format {
    const char *name, *suffixes[2];
    /* NULL for HDF5, which another program writes. */
    int (*write)(const struct timeline *timeline, unsigned kinds, struct output *output,
                 struct err *err);
} formats[] = {
    {"csv", {".csv", ".csv"}, export_csv},
    {"trace", {".json", ".trace"}, export_trace},
    {"hdf5", {".h5", ".hdf5"}, NULL},
};

/* Return the format with this name, or if `name` is NULL the one that `path` ends in.  Return NULL
 * if there is none. */
static const struct format *find_format(const char *name, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const struct format *format = &formats[i];

        if (name) {
            if (strcasecmp(name, format->name) == 0)
                return format;
        } else if (text_ends_with(path, format->suffixes[0]) ||
                   text_ends_with(path, format->suffixes[1])) {
            return format;
        }
    }
    return NULL;
}

/* Set a bit in `kinds` for each kind of series in the list, or the usual bits if it is NULL.
 * Return 0, or -1 if a name is unknown. */
static int parse_kinds(const char *list, unsigned *kinds, struct err *err)
{
    char name[32];

    if (!list) {
        *kinds = USUAL_KINDS;
        return 0;
    }
    *kinds = 0;
    while (text_take_entry(&list, name, sizeof(name))) {
        enum series_kind kind = schema_kind_named(name);

        if (kind == SERIES_KIND_COUNT)
            return err_set(err, 0, "'%s' is not gpu, task, process, step, meter or traffic", name);
        *kinds |= 1U << kind;
    }
    return 0;
}

/* Return true if the format can keep to these kinds of series.  HDF5 always holds the same ones,
 * and only CSV has processes. */
static bool can_select(const struct format *format, unsigned kinds)
{
    if (!format->write)
        return false;
    return format->write == export_csv || (kinds & (1U << SERIES_PROCESS)) == 0;
}

static int write_text(const struct inputs *inputs, const struct format *format, unsigned kinds,
                      struct output *output, struct err *err)
{
    AUTO_REPORT struct report report = {0};
    AUTO_REPLAY struct replay replay = {0};

    if (inputs_load(inputs, inputs->catalog.recordings, &report, err) != 0 ||
        replay_init(&replay, &report, err) != 0)
        return -1;
    replay_warn(&replay, cli_warn);
    return format->write(&replay.timeline, kinds, output, err);
}

/* Have gpuward-hdf5 read the recording and write the output's temporary file.  Return 0 or -1. */
static int write_hdf5(const struct inputs *inputs, struct output *output, struct err *err)
{
    const struct recording *recording = inputs->catalog.recordings;
    const char *const words[] = {"export",
                                 output->staging.path,
                                 output->name,
                                 text_or(inputs->from, ""),
                                 text_or(inputs->to, ""),
                                 NULL};
    AUTO_BUF struct buf paths = {0};

    if (!*output->target)
        return err_set(err, 0, "HDF5 can only be written to a file, and %s is none", output->name);
    for (size_t i = 0; i < recording->file_count; i++)
        buf_append(&paths, recording->files[i].path, strlen(recording->files[i].path) + 1);

    /* The tool warns of the files that it cannot read, so it is given those too. */
    for (size_t i = 0; i < inputs->catalog.unreadable_count; i++)
        buf_append(&paths, inputs->catalog.unreadable[i].path,
                   strlen(inputs->catalog.unreadable[i].path) + 1);
    return hdf5_tool_run(words, &paths, &inputs->import, err);
}

/* Write the file at `path`, whole or not at all.  Return 0 or -1. */
static int write_file(const struct inputs *inputs, const struct format *format, unsigned kinds,
                      const char *path, struct err *err)
{
    AUTO_OUTPUT struct output output = OUTPUT_NONE;
    int result;

    if (output_open(&output, path, err) != 0)
        return -1;
    if (format->write)
        result = write_text(inputs, format, kinds, &output, err);
    else
        result = write_hdf5(inputs, &output, err);
    if (result != 0)
        return -1;
    return output_commit(&output, err);
}

static int export_main(struct cli_call *call)
{
    const char *path = call->values[OUTPUT];
    const char *series = call->values[SERIES];
    const struct format *format = find_format(call->values[FORMAT], text_or(path, ""));
    AUTO_INPUTS struct inputs inputs = {.options.will_replay = true, .import.warn = cli_warn};
    unsigned kinds;
    struct err err;

    if (!path)
        return cli_usage_error(call, "name the file to write with -o, or give -o - for stdout");
    if (!format)
        return cli_usage_error(call, "--format must be csv, trace or hdf5");
    if (!format->write && strcmp(path, "-") == 0)
        return cli_usage_error(call, "HDF5 cannot go to stdout; name a file with -o");
    if (parse_kinds(series, &kinds, &err) != 0)
        return cli_usage_error(call, "--series: %s", err.text);
    if (series && !can_select(format, kinds))
        return cli_usage_error(call, "--series %s is for --format csv", series);

    int status = inputs_gather(&inputs, call, INPUT_OPTIONS);
    if (status != 0)
        return status;
    if (inputs.unread_count > 0)
        return EXIT_FAILURE;
    if (inputs.catalog.count > 1 && call->operand_count == 1 && inputs.converted_count == 1)
        return cli_usage_error(call,
                               "that is %zu runs; choose one with dates for --from and --to, or "
                               "let 'gpuward import' make a folder for each",
                               inputs.catalog.count);
    if (inputs.catalog.count > 1)
        return cli_usage_error(
            call, "that is %zu runs; name one. 'gpuward import' makes several logs one run",
            inputs.catalog.count);

    int result = inputs_protect(&inputs, call, path, &err);
    if (result == 0)
        result = write_file(&inputs, format, kinds, path, &err);
    cli_progress(NULL);
    if (result != 0)
        return cli_failure(call, &err);
    return EXIT_SUCCESS;
}

const struct cli_command cli_export = {
    .name = "export",
    .operands = "WHAT -o FILE",
    .summary = "write a run's samples as CSV, a Perfetto trace, or Slurm's HDF5",
    .details = "WHAT is a folder that 'gpuward run' made, the id of a Slurm job, or a file that "
               "'gpuward import' reads. FILE appears whole or not at all.",
    .options =
        {[FORMAT] = {"format", 0, "NAME",
                     "csv, trace or hdf5; by default, what FILE's name suggests"},
         [OUTPUT] = {"output", 'o', "FILE", "the file to write, or - for stdout"},
         [SERIES] = {"series", 0, "LIST",
                     "only these of gpu, task, step, meter and traffic; CSV also has process"},
         CLI_INPUT_OPTIONS},
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = export_main,
};
