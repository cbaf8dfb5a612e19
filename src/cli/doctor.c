#include "doctor/doctor.h"

#include <unistd.h>

#include "cli/cli.h"

enum { JSON };

static int doctor_main(struct cli_call *call)
{
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};

    if (call->operand_count > 0)
        return cli_usage_error(call, "unexpected '%s'", call->operands[0]);
    cli_progress("Watching the sensors for a moment");

    json_t *document =
        doctor_examine(&(struct doctor_options){&call->settings, call->named_config != NULL});
    cli_progress(NULL);
    if (call->values[JSON])
        return cli_print_json(document);
    doctor_render_text(document, &page);
    json_decref(document);
    return cli_print_page(&page);
}

const struct cli_command cli_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "say what works here, and what is missing",
    .details =
        "Try each source of measurements: whether it works or why not, what a read costs, and "
        "how often it changes. Where there is Slurm, check the site's installation too, and print "
        "the line that closes each gap.",
    .options = {[JSON] = {"json", 0, NULL, "print the findings as JSON"}},
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = doctor_main,
};
