/* `gpuward mark` names the phase that starts now. */
#include <string.h>

#include "cli/cli.h"
#include "run/marks.h"

static bool is_valid_name(const char *name)
{
    bool is_blank = name[strspn(name, " \t")] == '\0';

    return !is_blank && !strpbrk(name, "\r\n") && strlen(name) <= MARKS_MAX_NAME;
}

static int mark_main(struct cli_call *call)
{
    const char *name = call->operands[0];
    const char *path = getenv(MARKS_VARIABLE);
    struct err err;

    if (call->operand_count != 1)
        return cli_usage_error(call, "give one NAME, in quotes if it has spaces");
    if (!is_valid_name(name))
        return cli_usage_error(call, "a NAME is one line of 1 to %d bytes", MARKS_MAX_NAME);

    /* A job's script may be run with or without gpuward, and a mark must never end it. */
    if ((!path || !*path) && getenv("SLURM_JOB_ID")) {
        cli_say("warning: the mark is lost, since nothing records this process: it is not inside "
                "'gpuward run', or a script or step under --gpuward");
        return EXIT_SUCCESS;
    }
    if (!path || !*path)
        return cli_failure(
            call, &(struct err){.text = "$" MARKS_VARIABLE
                                        " is not set, so this is not inside 'gpuward run'"});

    /* A recorder that has died must not take a `set -e` script with it. */
    if (marks_send(path, name, &err) != 0)
        cli_say("warning: the mark is lost: %s", err.text);
    return EXIT_SUCCESS;
}

const struct cli_command cli_mark = {
    .name = "mark",
    .operands = "NAME",
    .summary = "name the phase that starts now, from inside a run",
    .details =
        "Start a phase called NAME. It lasts until the next mark, and phases with one name are "
        "added together. A program can do the same by writing a line to the file named in "
        "$" MARKS_VARIABLE ".",
    .quiet_settings = true,
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = mark_main,
};
