/* logs.h - the options that say what a log does not, for every command that reads one. */
#ifndef CLI_LOGS_H
#define CLI_LOGS_H

#include "cli/cli.h"
#include "convert/import.h"

/* These are consecutive rows of a command's table of options. */
// clang-format off
#define CLI_LOG_OPTIONS \
    {"gpu-model", 0, "NAME", "the GPUs of a log that names none, such as A100 or 'RTX 3090'"}, \
    {"columns", 0, "LIST", "a log's fields, as given to --query-gpu; overrides its header"}, \
    {"interval", 0, "TIME", "the time between rounds in a log with no timestamps"}, \
    {"gpus", 0, "N", "how many GPUs take turns in a log with no index column"}
// clang-format on

/* Read those options into `options`; `first` is the index of their first row.  Return 0, or print
 * what is wrong and return the exit status. */
int cli_log_options(const struct cli_call *call, size_t first, struct import_options *options);

/* Print a warning.  This serves as import_options.warn where no report will show the warnings. */
void cli_warn(const char *text);

#endif
