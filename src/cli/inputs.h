/* inputs.h - the WHAT of report and export: recordings, jobs, and logs that are imported first. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "cli/logs.h"
#include "report/load/load.h"

/* These are consecutive rows of a command's table of options. */
// clang-format off
#define CLI_INPUT_OPTIONS \
    {"job", 'j', "ID[_TASK]", "this Slurm job or array, wherever it was recorded; or a list"}, \
    {"from", 0, "TIME", "start here: 90s after the start, -5min before the end, or at 14:30:05"}, \
    {"to", 0, "TIME", "end here"}, \
    CLI_LOG_OPTIONS
// clang-format on

/* Zero-initialised is empty. */
struct inputs {
    struct catalog catalog;
    struct report_options options;
    const char *from, *to; /* as the user gave them, or NULL */
    struct err *unread;    /* why an input was left out, where there were others */
    size_t unread_count;

    struct import_options import;
    struct converted {
        const char *name; /* as the user gave it */
        struct staging scratch;
    } * converted;
    size_t converted_count;
};

#define AUTO_INPUTS __attribute__((cleanup(inputs_free)))

/* Find and import the inputs that the operands name, with the options in the rows that start at
 * `first`.  Return 0 with at least one recording in the catalog, or the exit status after saying
 * why. */
int inputs_gather(struct inputs *inputs, const struct cli_call *call, size_t first);

/* Load one of the catalog's recordings, or fail with a message in the user's own names for the
 * files. */
int inputs_load(const struct inputs *inputs, const struct recording *recording,
                struct report *report, struct err *err);

/* If a recording was made from a log, put that log's name in `name`, with the run's number if it
 * has several, and return true.  Return false if the user named the recording or its job. */
bool inputs_origin(const struct inputs *inputs, const struct recording *recording,
                   char name[PATH_MAX]);

/* Fail if writing to `path` would destroy an input. */
int inputs_protect(const struct inputs *inputs, const struct cli_call *call, const char *path,
                   struct err *err);

/* Release the inputs, and remove the scratch folders of those that were imported. */
void inputs_free(struct inputs *inputs);

#endif
