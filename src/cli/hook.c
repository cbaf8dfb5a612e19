#include "hook/hook.h"

#include <string.h>

#include "base/text.h"
#include "cli/cli.h"

static void say(const char *text)
{
    cli_say("%s", text);
}

static int hook_main(struct cli_call *call)
{
    for (unsigned kind = 0; kind < HOOK_KIND_COUNT && call->operand_count == 1; kind++) {
        if (strcmp(call->operands[0], hook_names[kind]) != 0)
            continue;
        return hook_run(kind, &call->settings, cli_job_left, say) ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    return cli_usage_error(call, "name one hook: prolog, epilog or periodic");
}

const char *cli_hook_called_as(const char *program)
{
    const char *context = getenv("SLURM_SCRIPT_CONTEXT") ?: "";
    char slurms[32];

    for (unsigned kind = 0; kind < HOOK_KIND_COUNT; kind++)
        if (text_ends_with(program, hook_names[kind]))
            return hook_names[kind];
    for (unsigned kind = 0; kind < HOOK_KIND_COUNT; kind++)
        if (strcmp(context, text_format(slurms, sizeof(slurms), "%s_slurmd", hook_names[kind])) ==
            0)
            return hook_names[kind];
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
