#include <string.h>

#include "cli/cli.h"
#include "run/marks.h"

static int mark_main(struct cli_call *call)
{
    const char *name = call->operands[0];
    struct err err;

    if (call->operand_count != 1)
        return cli_usage_error(call, "give one NAME, in quotes if it has spaces");
    if (!name[strspn(name, " \t")] || strpbrk(name, "\r\n") || strlen(name) > MARKS_MAX_NAME)
        return cli_usage_error(call, "a NAME is one line of 1 to %d bytes", MARKS_MAX_NAME);
    return marks_send(name, &err) == 0 ? EXIT_SUCCESS : cli_failure(call, &err);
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
