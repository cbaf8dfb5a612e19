#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"
#include "report/load.h"
#include "report/render.h"

enum { JSON };

static void show_progress(double seconds)
{
    char text[PAGE_COLUMNS];

    cli_progress(text_format(text, sizeof(text), "Reading: %s of the run so far",
                             units_duration(seconds).text));
}

static int print_report(const struct cli_call *call, struct tally *tally)
{
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};
    struct err err = {0, "out of memory"};
    bool alive = false;
    bool loaded = tally && report_load(call->operands[0], tally, &alive, show_progress, &err) == 0;

    cli_progress(NULL);
    if (!loaded)
        return cli_failure(call, &err);

    struct summary *summary = summary_new(tally, alive);
    if (!summary)
        return cli_failure(call, &err);
    if (!call->values[JSON])
        render_text(summary, call->operands[0], &page);

    int status = call->values[JSON] ? cli_print_json(render_json(summary)) : cli_print_page(&page);
    summary_free(summary);
    return status;
}

static int report_main(struct cli_call *call)
{
    if (call->operand_count != 1)
        return cli_usage_error(call, "give one recording, the folder that 'gpuward run' named");

    struct tally *tally = tally_new();
    int status = print_report(call, tally);
    tally_free(tally);
    return status;
}

const struct cli_command cli_report = {
    .name = "report",
    .operands = "RECORDING",
    .summary = "print a recording's summary, also while the run goes on",
    .details = "Print the summary of RECORDING, a folder that 'gpuward run' made. It may still be "
               "growing, or have been cut short.",
    .options = {[JSON] = {"json", 0, NULL, "print every figure, as JSON"}},
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = report_main,
};
