/* `gpuward import` makes a recording from other programs' files. */
#include "cli/logs.h"

enum { OUTPUT, LOG_OPTIONS };

static int import_main(struct cli_call *call)
{
    struct import_options options = {.warn = cli_warn};
    struct err err;
    int status = cli_log_options(call, LOG_OPTIONS, &options);

    if (status != 0)
        return status;
    if (call->operand_count == 0)
        return cli_usage_error(call, "give a power log, or HDF5 files of Slurm");
    if (!call->values[OUTPUT])
        return cli_usage_error(call, "name the folder for the recording with -o");

    status = import_publish(call->operands, (size_t)call->operand_count, &options,
                            call->values[OUTPUT], &err);
    cli_progress(NULL);
    if (status != 0)
        return cli_failure(call, &err);
    return EXIT_SUCCESS;
}

const struct cli_command cli_import = {
    .name = "import",
    .operands = "FILE... -o DIR",
    .summary = "make a recording from power logs or Slurm's HDF5 profiles",
    .details = "Make one recording from logs of nvidia-smi, dcgmi, amd-smi or rocm-smi, and from "
               "Slurm's HDF5 profiles of one job, node files or merged. "
               "A log may be gzipped, or - for stdin. If long pauses part it into runs, each gets "
               "a folder in DIR: run1, run2 and so on.",
    .options = {[OUTPUT] = {"output", 'o', "DIR", "the folder for the recording"}, CLI_LOG_OPTIONS},
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = import_main,
};
