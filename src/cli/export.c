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

static const struct format *find_format(const char *name, const char *path)
{
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        if (name ? strcasecmp(name, format->name) == 0
                 : text_ends_with(path, format->suffixes[0]) ||
                       text_ends_with(path, format->suffixes[1]))
            return format;
    return NULL;
}

static int parse_kinds(const char *list, unsigned *kinds, struct err *err)
{
    char name[32];

    for (*kinds = list ? 0 : USUAL_KINDS; list && text_take_entry(&list, name, sizeof(name));) {
        if (schema_kind_named(name) == SERIES_KIND_COUNT)
            return err_set(err, 0, "'%s' is not gpu, task, process, step, meter or traffic", name);
        *kinds |= 1U << schema_kind_named(name);
    }
    return 0;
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

static int write_hdf5(const struct inputs *inputs, struct output *output, struct err *err)
{
    const struct recording *recording = inputs->catalog.recordings;
    const char *const words[] = {"export",           output->staging.path, output->name,
                                 inputs->from ?: "", inputs->to ?: "",     NULL};
    AUTO_BUF struct buf paths = {0};

    if (!*output->target)
        return err_set(err, 0, "HDF5 can only be written to a file, and %s is none", output->name);
    for (size_t i = 0; i < recording->file_count; i++)
        buf_append(&paths, recording->files[i].path, strlen(recording->files[i].path) + 1);
    for (size_t i = 0; i < inputs->catalog.unreadable_count; i++) /* for it to warn of */
        buf_append(&paths, inputs->catalog.unreadable[i].path,
                   strlen(inputs->catalog.unreadable[i].path) + 1);
    return hdf5_tool_run(words, &paths, &inputs->import, err);
}

static int export_main(struct cli_call *call)
{
    const char *path = call->values[OUTPUT];
    const struct format *format = find_format(call->values[FORMAT], path ?: "");
    AUTO_INPUTS struct inputs inputs = {.options.will_replay = true, .import.warn = cli_warn};
    AUTO_OUTPUT struct output output = OUTPUT_NONE;
    unsigned kinds;
    struct err err;

    if (!path)
        return cli_usage_error(call, "name the file to write with -o, or give -o - for stdout");
    if (!format)
        return cli_usage_error(call, "--format must be csv, trace or hdf5");
    if (!format->write && strcmp(path, "-") == 0)
        return cli_usage_error(call, "HDF5 cannot go to stdout; name a file with -o");
    if (parse_kinds(call->values[SERIES], &kinds, &err) != 0)
        return cli_usage_error(call, "--series: %s", err.text);
    if (format->write != export_csv &&
        (format->write ? kinds >> SERIES_PROCESS & 1 : !!call->values[SERIES]))
        return cli_usage_error(call, "--series %s is for --format csv", call->values[SERIES]);

    int status = inputs_gather(&inputs, call, INPUT_OPTIONS);
    if (status != 0 || inputs.unread_count > 0)
        return status ?: EXIT_FAILURE;
    if (inputs.catalog.count > 1)
        return cli_usage_error(
            call, "that is %zu runs; name one. 'gpuward import' makes several logs one run",
            inputs.catalog.count);

    bool written = inputs_protect(&inputs, call, path, &err) == 0 &&
                   output_open(&output, path, &err) == 0 &&
                   (format->write ? write_text(&inputs, format, kinds, &output, &err)
                                  : write_hdf5(&inputs, &output, &err)) == 0 &&
                   output_commit(&output, &err) == 0;
    cli_progress(NULL);
    return written ? EXIT_SUCCESS : cli_failure(call, &err);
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
