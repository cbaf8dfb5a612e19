/* `gpuward peak` prints the job's peak memory on this node so far. */
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"
#include "job/peak.h"

enum { JSON };
enum { PEAK_JSON_VERSION = 1 };

static json_t *peak_json(const struct job_place *place, const struct job_peak *peak)
{
    const char *job = *place->job ? place->job : NULL;

    return json_object_of((struct json_member[]){
        {"version", json_integer(PEAK_JSON_VERSION)},
        {"node", json_from_text(settings_node_name())},
        {"job_id", json_from_text(job)},
        {"peak_memory_bytes", json_from_reading(peak->peak_bytes)},
        {"current_memory_bytes", json_from_reading(peak->now_bytes)},
        {"memory_limit_bytes", json_from_reading(peak->limit_bytes)},
        {"only_this_step", json_boolean(peak->only_this_step)},
        {0},
    });
}

static struct page peak_line(const struct job_peak *peak)
{
    struct page page = {0};
    char line[512];

    text_format(line, sizeof(line), "%s: ", settings_node_name());
    if (peak->peak_bytes.known)
        text_append(line, sizeof(line), "%s peak",
                    units_bytes((double)peak->peak_bytes.value).text);
    else
        text_append(line, sizeof(line), "%s now", units_bytes((double)peak->now_bytes.value).text);
    if (peak->limit_bytes.known)
        text_append(line, sizeof(line), " of %s",
                    units_bytes((double)peak->limit_bytes.value).text);
    if (!peak->peak_bytes.known)
        text_append(line, sizeof(line), " (cgroup v2 keeps no peak before Linux 5.19)");
    else if (peak->only_this_step)
        text_append(line, sizeof(line), " (this step only: no other runs on this node)");
    page_put(&page, PAGE_PLAIN, line, 0);
    page_newline(&page);
    return page;
}

static int peak_main(struct cli_call *call)
{
    struct job_place place;
    struct job_peak peak;
    struct err err;

    if (call->operand_count > 0)
        return cli_usage_error(call, "unexpected '%s'", call->operands[0]);
    job_place_read(&place);
    if (place.local_task > 0 && place.task_pid == getpid())
        return EXIT_SUCCESS;
    if (job_peak_read(&place, &peak, &err) != 0)
        return cli_failure(call, &err);
    if (call->values[JSON])
        return cli_print_json_line(peak_json(&place, &peak));

    struct page page = peak_line(&peak);
    return cli_print_page(&page);
}

const struct cli_command cli_peak = {
    .name = "peak",
    .operands = "",
    .summary = "print this job's peak memory on this node so far",
    .details = "Print the peak of the job's memory cgroup, file cache included. Under srun, only "
               "the first task on each node prints.",
    .options = {[JSON] = {"json", 0, NULL, "print one line of JSON"}},
    .usage_status = EXIT_USAGE,
    .failure_status = EXIT_FAILURE,
    .main = peak_main,
};
