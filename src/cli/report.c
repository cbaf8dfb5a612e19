/* This is 'gpuward report', which sums up one run or many, as text, JSON, CSV or a page. */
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

/* Write the page to its file, and return the exit status. */
static int commit_html(const struct cli_call *call, struct output *html)
{
    struct err err;

    if (output_commit(html, &err) != 0)
        return cli_failure(call, &err);
    return EXIT_SUCCESS;
}

/* Print the text report of a recording, and return the exit status.  It says where the recording
 * is, unless that is the scratch folder of a log. */
static int print_text(const struct inputs *inputs, const struct report *report)
{
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};
    const char *place = NULL;
    char path[PATH_MAX];

    if (!inputs_origin(inputs, report->recording, path))
        place = recording_place(report->recording, path, sizeof(path));
    render_text(report->summary, place, &page);
    return cli_print_page(&page);
}

/* Report the only recording in full, and return the exit status. */
static int report_one(const struct cli_call *call, const struct inputs *inputs, struct output *html)
{
    AUTO_REPORT struct report report = {0};
    struct err err;

    if (inputs_load(inputs, inputs->catalog.recordings, &report, &err) != 0)
        return cli_failure(call, &err);
    if (call->values[JSON])
        return cli_print_json(render_json(report.summary));
    if (!call->values[HTML])
        return print_text(inputs, &report);

    int result = html_render(&report, &html->text, &err);
    cli_progress(NULL);
    if (result != 0)
        return cli_failure(call, &err);
    return commit_html(call, html);
}

/* Return true if a recording's row is named by its job's id, which it is unless the user named it
 * alone, by its path. */
static bool goes_by_its_id(const struct catalog *catalog, const struct recording *recording)
{
    const struct recording *all = catalog->recordings;
    size_t index = (size_t)(recording - all);
    size_t source = recording->files->source;

    if (recording->files->by_job_id)
        return true;
    if (index > 0 && all[index - 1].files->source == source)
        return true;
    return index + 1 < catalog->count && all[index + 1].files->source == source;
}

/* Add a recording's row to `runs`.  A run that cannot be read is left out, so that one does not
 * cost the other thousand, and that is no failure. */
static int add_run(struct runs *runs, const struct inputs *inputs,
                   const struct recording *recording, struct err *err)
{
    AUTO_REPORT struct report report = {0};
    char name[PATH_MAX];

    if (!inputs_origin(inputs, recording, name))
        recording_place(recording, name, sizeof(name));
    if (inputs_load(inputs, recording, &report, err) != 0) {
        if (!strstr(err->text, name))
            err_prefix(err, "%s", name);
        cli_say("%s", err->text);
        runs_leave_out(runs, err);
        return 0;
    }

    const struct job_label job = overview_job(report.summary);
    if (*job.text && goes_by_its_id(&inputs->catalog, recording))
        text_copy(name, sizeof(name), job.text);
    return runs_add(runs, report.summary, name, err);
}

/* Print or write the table of runs in the format that was asked for, and return the exit status. */
static int print_runs(const struct cli_call *call, struct runs *runs, struct output *html)
{
    struct page page = {.colour = page_colour_allowed(STDOUT_FILENO)};

    if (call->values[JSON])
        return cli_print_json(runs_render_json(runs));
    if (call->values[HTML]) {
        html_render_runs(runs, &html->text);
        return commit_html(call, html);
    }
    if (call->values[CSV])
        runs_render_csv(runs, &page.text);
    else
        runs_render_text(runs, &page);
    return cli_print_page(&page);
}

/* Report a row for each recording, and their totals.  Return the exit status, which is a failure if
 * any was left out. */
static int report_many(const struct cli_call *call, const struct inputs *inputs,
                       struct output *html)
{
    AUTO_RUNS struct runs runs = runs_none();
    int64_t due_us = clock_now_us() + SECOND_US;
    char line[PAGE_COLUMNS];
    struct err err;

    for (size_t i = 0; i < inputs->unread_count; i++)
        runs_leave_out(&runs, &inputs->unread[i]);
    for (size_t i = 0; i < inputs->catalog.count; i++) {
        const char *missing = inputs->catalog.recordings[i].missing_array_tasks;

        if (*missing)
            runs_note_missing(&runs, missing);
        if (*missing && call->values[CSV])
            cli_say("warning: the totals are partial: %s", missing);
        if (add_run(&runs, inputs, &inputs->catalog.recordings[i], &err) != 0)
            return cli_failure(call, &err);
        if (clock_now_us() >= due_us) {
            text_format(line, sizeof(line), "Reading: run %zu of %zu", i + 1,
                        inputs->catalog.count);
            cli_progress(line);
        }
    }
    cli_progress(NULL);
    if (runs.count == 0)
        return EXIT_FAILURE;

    int status = print_runs(call, &runs, html);
    if (json_array_size(runs.unread) > 0)
        return EXIT_FAILURE;
    return status;
}

/* Return true if `path` is a file that holds something other than a page.  "report --html a.csv
 * b.csv" must not cost the user a.csv. */
static bool holds_other_data(const char *path)
{
    struct stat status;
    char start[64];

    if (text_ends_with(path, ".html") || text_after(path, "/dev/"))
        return false;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    if (fs_read(AT_FDCWD, path, NULL, start, sizeof(start), NULL) != 0)
        return false;
    return *start != '\0' && *start != '<';
}

/* Return how many of --json, --csv and --html were given. */
static int count_formats(const struct cli_call *call)
{
    int count = 0;

    for (int option = JSON; option <= HTML; option++)
        if (call->values[option])
            count++;
    return count;
}

static int report_main(struct cli_call *call)
{
    const char *page = call->values[HTML];
    AUTO_INPUTS struct inputs inputs = {.options.will_replay = page != NULL};
    AUTO_OUTPUT struct output html = OUTPUT_NONE;
    struct err err;

    if (count_formats(call) > 1)
        return cli_usage_error(call, "give only one of --json, --csv and --html");
    if (page && holds_other_data(page))
        return cli_usage_error(
            call, "--html would replace %s, which is not a page; name the file to write", page);

    int status = inputs_gather(&inputs, call, INPUT_OPTIONS);
    if (status != 0)
        return status;
    if (page && inputs_protect(&inputs, call, page, &err) != 0)
        return cli_failure(call, &err);
    if (page && output_open(&html, page, &err) != 0)
        return cli_failure(call, &err);
    inputs.options.asks_of_any_job = inputs.catalog.count == 1;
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
