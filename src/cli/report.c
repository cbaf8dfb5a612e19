#include <unistd.h>

#include "cli/cli.h"
#include "report/load.h"
#include "report/render.h"

enum { JSON, JOB };

static int print_report(const struct cli_call *call, const struct recording *recording,
                        struct tally *tally)
{
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};
    struct err err = {0, "out of memory"};
    char place[PATH_MAX];
    bool loaded = tally && report_load(recording, tally, cli_progress, &err) == 0;

    cli_progress(NULL);

    struct summary *summary = loaded ? summary_new(tally, call->settings.power_tolerance) : NULL;
    if (!summary)
        return cli_failure(call, &err);
    if (!call->values[JSON])
        render_text(summary, recording_place(recording, place, sizeof(place)), &page);

    int status = call->values[JSON] ? cli_print_json(render_json(summary)) : cli_print_page(&page);
    summary_free(summary);
    return status;
}

static int report_main(struct cli_call *call)
{
    AUTO_CATALOG struct catalog catalog = {0};
    const char *job = call->values[JOB];
    struct err err;

    if (call->operand_count != (job ? 0 : 1))
        return cli_usage_error(
            call, "give one recording, the folder that 'gpuward run' named, or a job's id");
    if ((job ? catalog_add_job(&catalog, job, &err)
             : catalog_add(&catalog, call->operands[0], &err)) != 0 ||
        catalog_group(&catalog, &err) != 0)
        return cli_failure(call, &err);
    if (catalog.count > 1)
        return cli_usage_error(call, "that is %zu runs; name one", catalog.count);

    struct tally *tally = tally_new();
    int status = print_report(call, catalog.recordings, tally);
    tally_free(tally);
    return status;
}

const struct cli_command cli_report = {
    .name = "report",
    .operands = "RECORDING | JOB",
    .summary = "print a recording's summary, also while the run goes on",
    .details = "Print the summary of RECORDING, a folder that 'gpuward run' made, or of a Slurm "
               "job by its id. It may still be "
               "growing, or have been cut short.",
    .options = {[JSON] = {"json", 0, NULL, "print every figure, as JSON"},
                [JOB] = {"job", 'j', "ID[_TASK]",
                         "report this Slurm job, wherever it was recorded"}},
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = report_main,
};
