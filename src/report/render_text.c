/* One screen: a verdict, usage bars, a row per GPU, phases, then warnings and advice. */
#include "report/render.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "base/units.h"
#include "report/remarks.h"
#include "report/tables.h"

enum { LABEL_COLUMNS = 13, BAR_CELLS = 20, LINE_SIZE = 512 };

static void put_command(const struct summary *summary, struct page *page)
{
    const json_t *words = json_object_get(summary->run, "command");
    AUTO_BUF struct buf command = {0};
    AUTO_BUF struct buf line = {0};

    if (json_array_size(words) == 0)
        buf_puts(&command, *summary->job.name ? summary->job.name : "batch script");
    for (size_t i = 0; i < json_array_size(words); i++) {
        buf_puts(&command, i > 0 ? " " : "");
        escape_shell(&command, json_string_value(json_array_get(words, i)) ?: "");
    }
    buf_puts(&line, "gpuward: ");
    escape_terminal(&line, buf_text(&command), PAGE_COLUMNS - line.size);
    page_put(page, PAGE_BOLD, buf_text(&line), 0);
    page_newline(page);
}

/* How Slurm or the kernel ended it, if one of them did. */
static const char *cause_of_end(const struct summary *summary)
{
    static const char *const causes[][2] = {
        {"time_limit", "Stopped at the time limit after"},
        {"cancelled", "Cancelled after"},
        {"preempted", "Preempted after"},
        {"requeued", "Requeued after"},
        {"node_failure", "Ended by a node's failure after"},
        {"out_of_memory", "Ran out of memory after"},
    };

    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (strcmp(summary->job.ended_by, causes[i][0]) == 0)
            return causes[i][1];
    return NULL;
}

static void append_place(const struct summary *summary, char line[LINE_SIZE])
{
    AUTO_JSON json_t *names = json_object();
    const char *array = json_text_at(summary->run, "array_job_id");

    for (size_t i = 0; i < summary->node_count; i++)
        json_object_set_new(names, summary->nodes[i].name, json_true());

    const struct node_names nodes = node_names_of(names);
    if (summary->node_count > 1 && strlen(nodes.text) > PAGE_COLUMNS / 2)
        text_append(line, LINE_SIZE, " on %zu nodes", summary->node_count);
    else
        text_append(line, LINE_SIZE, " on %s",
                    summary->node_count > 1 ? nodes.text : summary->nodes->name);
    if (*array)
        text_append(line, LINE_SIZE, ", in job %s_%s", array,
                    json_text_at(summary->run, "array_task_id"));
    else if (*summary->job.id)
        text_append(line, LINE_SIZE, ", in job %s", summary->job.id);
}

static void put_verdict(const struct summary *summary, struct page *page)
{
    const struct ending *ending = &summary->ending;
    enum page_style style = PAGE_RED;
    char line[LINE_SIZE];

    if (cause_of_end(summary)) {
        text_copy(line, sizeof(line), cause_of_end(summary));
    } else if (ending->code == 0) {
        style = PAGE_GREEN;
        text_copy(line, sizeof(line), "Finished in");
    } else if (ending->code > 0) {
        text_format(line, sizeof(line), "Failed with exit status %.0f after", ending->code);
    } else if (ending->signal < NSIG) {
        text_format(line, sizeof(line), "Ended by signal %.0f (%s) after", ending->signal,
                    strsignal((int)ending->signal));
    } else {
        style = summary->state == RUN_FINISHED ? PAGE_PLAIN : PAGE_YELLOW;
        text_copy(line, sizeof(line),
                  summary->state == RUN_RUNNING    ? "Still running after"
                  : summary->state == RUN_FINISHED ? "Recording of"
                                                   : "Partial recording of");
    }
    text_append(line, sizeof(line), " %s", units_duration(summary->wall_s).text);
    append_place(summary, line);
    page_wrap(page, style, 0, text_append(line, sizeof(line), "."));
}

static void put_line(struct page *page, const char *label, enum page_style style, const char *text)
{
    page_put(page, PAGE_PLAIN, label, LABEL_COLUMNS);
    page_wrap(page, style, LABEL_COLUMNS, text);
}

/* With nothing to measure against, there is no bar, only the detail. */
static void put_bar(struct page *page, const char *label, double fraction, const char *detail)
{
    char bar[BAR_CELLS + 16] = "[";

    if (!isfinite(fraction)) {
        put_line(page, label, PAGE_PLAIN, detail);
        return;
    }
    for (int cell = 0; cell < BAR_CELLS; cell++)
        bar[cell + 1] = cell + 0.5 < fraction * BAR_CELLS ? '#' : '.';
    text_append(bar, sizeof(bar), "] %4s  ", units_percent(fmin(fraction, 9.99)).text);
    page_put(page, PAGE_PLAIN, label, LABEL_COLUMNS);
    page_put(page, PAGE_PLAIN, bar, 0);
    page_wrap(page, PAGE_PLAIN, LABEL_COLUMNS + strlen(bar), detail);
}

static void put_energy(const struct summary *summary, struct page *page)
{
    const struct estimate *energy = &summary->gpu_energy;
    char line[LINE_SIZE];

    if (energy->basis == BASIS_NONE) {
        put_line(page, "GPU energy", PAGE_PLAIN,
                 summary->gpu_count > 0 ? "unknown" : "unknown: no GPU was measured");
        return;
    }
    text_format(line, sizeof(line), "%s%s = %s (between %s and %s)",
                energy->partial ? "at least " : "", units_energy(energy->joules).text,
                units_watt_hours(energy->joules).text, units_energy(energy->low_joules).text,
                units_energy(energy->high_joules).text);
    put_line(page, "GPU energy", PAGE_BOLD, line);
}

static void put_gpu_bars(const struct summary *summary, struct page *page)
{
    const struct gpu_summary *fullest = NULL;
    size_t reporting = 0;
    char line[LINE_SIZE];

    for (size_t i = 0; i < summary->gpu_count; i++)
        reporting += isnan(summary->gpus[i].busy) ? 0 : 1;
    text_format(line, sizeof(line), "mean of %zu GPUs", reporting);
    if (summary->job.gpus > (double)reporting)
        text_format(line, sizeof(line), "on %zu of the job's %.0f GPUs", reporting,
                    summary->job.gpus);
    if (reporting > 0)
        put_bar(page, "GPU use", summary->gpu_busy,
                reporting > 1 || summary->job.gpus > 1 ? line : "");
    for (const struct gpu_summary *gpu = summary->gpus; gpu < summary->gpus + summary->gpu_count;
         gpu++)
        if (gpu_memory_bytes(gpu) >= 0 &&
            (!fullest || gpu_memory_bytes(gpu) > gpu_memory_bytes(fullest)))
            fullest = gpu;
    if (!fullest)
        return;
    text_format(line, sizeof(line), "peak %s", units_bytes(gpu_memory_bytes(fullest)).text);
    if (!isnan(fullest->memory_total_bytes))
        text_append(line, sizeof(line), " of %s", units_bytes(fullest->memory_total_bytes).text);
    if (summary->gpu_count > 1)
        text_append(line, sizeof(line), ", on GPU %s", summary_gpu_label(summary, fullest).text);
    put_bar(page, "GPU memory", gpu_memory_bytes(fullest) / fullest->memory_total_bytes, line);
}

static const char *memory_qualifier(struct peak_memory memory)
{
    return memory.basis == MEMORY_LOWER_BOUND ? "at least "
           : memory.basis == MEMORY_SUMMED    ? "about "
                                              : "";
}

static void put_host_bars(const struct summary *summary, struct page *page)
{
    const struct node_summary *node = summary->fullest;
    double ceiling = isnan(node->requested_memory_bytes) ? node->memory_limit_bytes
                                                         : node->requested_memory_bytes;
    double cores = summary->usage.cpu_s / summary->wall_s;
    char line[LINE_SIZE];

    text_format(line, sizeof(line), "%s, or %s of %.0f CPU%s",
                units_duration(summary->usage.cpu_s).text, units_number(cores).text, summary->cpus,
                summary->cpus == 1 ? "" : "s");
    put_bar(page, "CPU", cores / summary->cpus, isfinite(cores) ? line : "unknown");

    text_format(line, sizeof(line), "%s%s", memory_qualifier(node->memory),
                units_bytes(node->memory.bytes).text);
    if (!isnan(ceiling))
        text_append(line, sizeof(line), " of %s", units_bytes(ceiling).text);
    if (summary->node_count > 1)
        text_append(line, sizeof(line), ", on %s", node->name);
    else if (node->memory.basis == MEMORY_CGROUP)
        text_append(line, sizeof(line), ", with file cache");
    put_bar(page, "Peak memory", node->memory.bytes / ceiling,
            isnan(node->memory.bytes) ? "unknown" : line);

    text_format(line, sizeof(line), "%s of %s", units_duration(summary->job.elapsed_s).text,
                units_duration(summary->job.time_limit_s).text);
    if (summary->job.time_limit_s > 0)
        put_bar(page, "Time limit", summary->job.elapsed_s / summary->job.time_limit_s, line);

    text_format(line, sizeof(line), "read %s, wrote %s (storage: %s and %s)",
                units_bytes(summary->usage.read_bytes).text,
                units_bytes(summary->usage.written_bytes).text,
                units_bytes(summary->usage.storage_read_bytes).text,
                units_bytes(summary->usage.storage_written_bytes).text);
    put_line(page, "I/O", PAGE_PLAIN, isnan(summary->usage.read_bytes) ? "unknown" : line);
}

static void put_whole_node(const struct summary *summary, struct page *page)
{
    static const struct {
        const char *covers, *title;
    } networks[] = {{"infiniband", "InfiniBand"}, {"ethernet", "Ethernet"}, {"lustre", "Lustre"}};
    char line[LINE_SIZE] = "";

    if (!isnan(summary->node_joules))
        text_append(line, sizeof(line), "; %s in all", units_energy(summary->node_joules).text);
    if (!isnan(summary->cpu_dram_joules))
        text_append(line, sizeof(line), "%s CPU and DRAM %s", *line ? ", of which" : ";",
                    units_energy(summary->cpu_dram_joules).text);
    for (size_t i = 0; i < summary->meter_count && summary->node_count == 1; i++)
        if (strcmp(summary->meters[i].covers, "platform") == 0)
            text_append(line, sizeof(line), "; psys %s (overlaps the CPU's)",
                        units_energy(summary->meters[i].joules).text);
    if (!*line)
        text_copy(line, sizeof(line), "; energy unknown ('gpuward doctor' says why)");
    for (size_t i = 0; i < COUNT_OF(networks); i++) {
        double in = summary_traffic(summary, networks[i].covers, true);
        double out = summary_traffic(summary, networks[i].covers, false);

        if (in + out > 0)
            text_append(line, sizeof(line), "; %s %s in, %s out", networks[i].title,
                        units_bytes(in).text, units_bytes(out).text);
    }
    put_line(page, summary->node_count > 1 ? "Whole nodes" : "Whole node", PAGE_PLAIN,
             line + strlen("; "));
}

static void put_imbalance(const struct summary *summary, struct page *page)
{
    const struct spread *cpu = summary->main_step ? &summary->main_step->task_cpu_s : NULL;
    const struct spread *gpu = &summary->gpu_busy_spread;
    char line[LINE_SIZE] = "";

    if (!cpu)
        return;
    if (!isnan(cpu->imbalance))
        text_append(line, sizeof(line),
                    "; CPU %s, from %s (task %" PRIu64 ") to %s (task %" PRIu64 " on %s)",
                    units_percent(cpu->imbalance).text, units_duration(cpu->least).text,
                    summary->tasks[cpu->least_at].number, units_duration(cpu->greatest).text,
                    summary->tasks[cpu->greatest_at].number,
                    summary->tasks[cpu->greatest_at].node->name);
    if (!isnan(gpu->imbalance))
        text_append(line, sizeof(line), "; GPU use %s, from %s (GPU %s) to %s",
                    units_percent(gpu->imbalance).text, units_percent(gpu->least).text,
                    summary_gpu_label(summary, &summary->gpus[gpu->least_at]).text,
                    units_percent(gpu->greatest).text);
    if (*line)
        put_line(page, "Imbalance", PAGE_PLAIN, line + strlen("; "));
}

static void put_remark(struct page *page, const char *label, enum page_style style,
                       const json_t *remark)
{
    page_put(page, style, label, strlen("Warning: "));
    page_wrap(page, PAGE_PLAIN, strlen("Warning: "), json_text_at(remark, "text"));
}

static void put_remarks(const struct summary *summary, struct page *page)
{
    const json_t *remark;
    size_t i;

    page_newline(page);
    json_array_foreach (summary->warnings, i, remark)
        if (strcmp(json_text_at(remark, "level"), "warning") == 0)
            put_remark(page, "Warning:", PAGE_YELLOW, remark);
    json_array_foreach (summary->advice, i, remark) {
        put_remark(page, "Advice:", PAGE_BOLD, remark);
        page_put(page, PAGE_PLAIN, "", strlen("Warning:   "));
        page_put(page, PAGE_BOLD, json_text_at(remark, "paste"), 0);
        page_newline(page);
    }
}

static void put_footer(const struct summary *summary, const char *recording, struct page *page)
{
    AUTO_BUF struct buf line = {0};

    if (!isnan(summary->own_cpu_s))
        buf_printf(&line, "Measuring cost %s of CPU time. ",
                   units_duration(summary->own_cpu_s).text);
    if (recording) {
        buf_puts(&line, "Recorded in ");
        escape_shell(&line, recording);
    }
    if (line.size > 0)
        page_wrap(page, PAGE_DIM, 0, buf_text(&line));
}

void render_text(const struct summary *summary, const char *recording, struct page *page)
{
    put_command(summary, page);
    put_verdict(summary, page);
    put_energy(summary, page);
    put_gpu_bars(summary, page);
    put_host_bars(summary, page);
    put_whole_node(summary, page);
    put_imbalance(summary, page);
    tables_put(summary, page);
    put_remarks(summary, page);
    put_footer(summary, recording, page);
}
