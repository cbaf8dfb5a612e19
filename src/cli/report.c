#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "report/html/html.h"
#include "report/render/overview.h"
#include "report/render/render.h"

enum { JSON, CSV, HTML, INPUT_OPTIONS };

static int report_one(const struct cli_call *call, const struct inputs *inputs, struct output *html)
{
    const struct recording *recording = inputs->catalog.recordings;
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};
    AUTO_REPORT struct report report = {0};
    char place[PATH_MAX];
    struct err err;

    if (inputs_load(inputs, recording, &report, &err) != 0)
        return cli_failure(call, &err);
    if (call->values[JSON])
        return cli_print_json(render_json(report.summary));
    if (!call->values[HTML]) {
        recording_place(recording, place, sizeof(place));
        render_text(report.summary, inputs_origin(inputs, recording) ? NULL : place, &page);
        return cli_print_page(&page);
    }

    int result = html_render(&report, &html->text, &err);
    cli_progress(NULL);
    return result == 0 && output_commit(html, &err) == 0 ? EXIT_SUCCESS : cli_failure(call, &err);
}

/* Unless the user named it alone, by its path. */
static bool goes_by_its_id(const struct catalog *catalog, const struct recording *recording)
{
    size_t source = recording->files->source;

    return recording->files->by_job_id ||
           (recording > catalog->recordings && recording[-1].files->source == source) ||
           (recording + 1 < catalog->recordings + catalog->count &&
            recording[1].files->source == source);
}

/* A run that cannot be read is left out, so that one does not cost the other thousand. */
static int add_run(struct runs *runs, const struct inputs *inputs,
                   const struct recording *recording, struct err *err)
{
    AUTO_REPORT struct report report = {0};
    char name[PATH_MAX];

    if (inputs_origin(inputs, recording))
        text_copy(name, sizeof(name), inputs_origin(inputs, recording));
    else
        recording_place(recording, name, sizeof(name));
    if (inputs_load(inputs, recording, &report, err) != 0) {
        if (!strstr(err->text, name))
            err_prefix(err, "%s", name);
        cli_say("%s", err->text);
        runs_leave_out(runs, err);
        return 0;
    }

    const struct job_label job = overview_job(report.summary);
    return runs_add(runs, report.summary,
                    *job.text && goes_by_its_id(&inputs->catalog, recording) ? job.text : name,
                    err);
}

static int report_many(const struct cli_call *call, const struct inputs *inputs,
                       struct output *html)
{
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};
    AUTO_RUNS struct runs runs = runs_none();
    int64_t due_us = clock_now_us() + SECOND_US;
    char line[PAGE_COLUMNS];
    struct err err;
    int status;

    for (size_t i = 0; i < inputs->unread_count; i++)
        runs_leave_out(&runs, &inputs->unread[i]);
    for (size_t i = 0; i < inputs->catalog.count; i++) {
        if (add_run(&runs, inputs, &inputs->catalog.recordings[i], &err) != 0)
            return cli_failure(call, &err);
        if (clock_now_us() >= due_us)
            cli_progress(text_format(line, sizeof(line), "Reading: run %zu of %zu", i + 1,
                                     inputs->catalog.count));
    }
    cli_progress(NULL);
    if (runs.count == 0)
        return EXIT_FAILURE;
    if (call->values[JSON]) {
        status = cli_print_json(runs_render_json(&runs));
    } else if (call->values[HTML]) {
        html_render_runs(&runs, &html->text);
        status = output_commit(html, &err) == 0 ? EXIT_SUCCESS : cli_failure(call, &err);
    } else {
        if (call->values[CSV])
            runs_render_csv(&runs, &page.text);
        else
            runs_render_text(&runs, &page);
        status = cli_print_page(&page);
    }
    return json_array_size(runs.unread) > 0 ? EXIT_FAILURE : status;
}

/* "report --html a.csv b.csv" must not cost the user a.csv. */
static bool holds_other_data(const char *path)
{
    struct stat status;
    char start[64];

    return !text_ends_with(path, ".html") && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           !text_after(path, "/dev/") &&
           fs_read(AT_FDCWD, path, NULL, start, sizeof(start), NULL) == 0 && *start &&
           *start != '<';
}

static int report_main(struct cli_call *call)
{
    const char *page = call->values[HTML];
    AUTO_INPUTS struct inputs inputs = {.options.will_replay = page};
    AUTO_OUTPUT struct output html = OUTPUT_NONE;
    struct err err;

    if (!!call->values[JSON] + !!call->values[CSV] + !!page > 1)
        return cli_usage_error(call, "give only one of --json, --csv and --html");
    if (page && holds_other_data(page))
        return cli_usage_error(
            call, "--html would replace %s, which is not a page; name the file to write", page);

    int status = inputs_gather(&inputs, call, INPUT_OPTIONS);
    if (status != 0)
        return status;
    if (page &&
        (inputs_protect(&inputs, call, page, &err) != 0 || output_open(&html, page, &err) != 0))
        return cli_failure(call, &err);
    if (inputs.catalog.count + inputs.unread_count == 1 && !call->values[CSV])
        return report_one(call, &inputs, &html);
    inputs.options.will_replay = false;
    return report_many(call, &inputs, &html);
}

const struct cli_command cli_report = {
    .name = "report",
    .operands = "WHAT...",
    .summary = "sum up a run, also while it goes on; or many runs at once",
    .details = "WHAT is a folder that 'gpuward run' made, the id of a Slurm job, or a file that "
               "'gpuward import' reads. A recording may still be growing, or have been cut short. "
               "Several runs, or a job array, get a row each and their totals.",
    .options = {[JSON] = {"json", 0, NULL, "print every figure, as JSON"},
                [CSV] = {"csv", 0, NULL, "print a row for each run and one of totals, as CSV"},
                [HTML] = {"html", 0, "FILE", "write one self-contained page, with plots"},
                CLI_INPUT_OPTIONS},
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = report_main,
};
