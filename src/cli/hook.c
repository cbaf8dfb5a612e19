/* This file is `gpuward hook`, which slurmd also runs under each hook's own name. */
#include "hook/hook.h"

#include <string.h>

#include "base/text.h"
#include "cli/cli.h"

static void say(const char *text)
{
    cli_say("%s", text);
}

/* Return the kind of hook that has this name, or HOOK_KIND_COUNT. */
static enum hook_kind find_hook(const char *name)
{
    for (enum hook_kind kind = 0; kind < HOOK_KIND_COUNT; kind++)
        if (strcmp(name, hook_names[kind]) == 0)
            return kind;
    return HOOK_KIND_COUNT;
}

static int hook_main(struct cli_call *call)
{
    enum hook_kind kind = HOOK_KIND_COUNT;

    if (call->operand_count == 1)
        kind = find_hook(call->operands[0]);
    if (kind == HOOK_KIND_COUNT)
        return cli_usage_error(call, "name one hook: prolog, epilog or periodic");
    if (hook_run(kind, &call->settings, cli_job_left, say))
        return EXIT_FAILURE; /* slurmd then drains the node */
    return EXIT_SUCCESS;
}

const char *cli_hook_called_as(const char *program)
{
    const char *context = text_or(getenv("SLURM_SCRIPT_CONTEXT"), "");

    for (unsigned kind = 0; kind < HOOK_KIND_COUNT; kind++)
        if (text_ends_with(program, hook_names[kind]))
            return hook_names[kind];
    for (unsigned kind = 0; kind < HOOK_KIND_COUNT; kind++) {
        const char *rest = text_after(context, hook_names[kind]);

        if (rest && strcmp(rest, "_slurmd") == 0)
            return hook_names[kind];
    }
    return NULL;
}

const struct cli_command cli_hook = {
    .name = "hook",
    .operands = "prolog|epilog|periodic",
    .summary = "for slurmd: keep jobs off a broken or busy GPU",
    .details =
        "Check a job's GPUs before it starts and after it ends, or all GPUs now and then; "
        "drain and resume the node, and take it over from backfill. For slurm.conf's Prolog, "
        "Epilog and HealthCheckProgram, each is installed in libexec/gpuward as a program "
        "that needs no arguments.",
    .quiet_settings = true,
    .judges_settings = true,
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_SUCCESS, /* anything else would drain the node */
    .before_settings = hook_learn_from_slurmd,
    .main = hook_main,
};
