#include "report/render/overview.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/text.h"
#include "report/diagnose/remarks.h"
#include "report/render/tables.h"
#include "report/summary/caps.h"

enum { LINE_SIZE = OVERVIEW_LINE_SIZE };

void overview_title(const struct summary *summary, struct buf *title)
{
    const json_t *words = json_object_get(summary->run, "command");

    if (run_is_imported(summary->run))
        buf_puts(title, json_text_at(summary->run, "file"));
    else if (json_array_size(words) == 0)
        buf_puts(title, *summary->job.name ? summary->job.name : "batch script");
    for (size_t i = 0; i < json_array_size(words); i++) {
        buf_puts(title, i > 0 ? " " : "");
        escape_shell(title, json_string_value(json_array_get(words, i)) ?: "");
    }
}

struct job_label overview_job(const struct summary *summary)
{
    const char *array = json_text_at(summary->run, "array_job_id");
    struct job_label label;

    if (*array)
        text_format(label.text, sizeof(label.text), "%s_%s", array,
                    json_text_at(summary->run, "array_task_id"));
    else
        text_copy(label.text, sizeof(label.text), summary->job.id);
    return label;
}

const char *run_state_name(enum run_state state)
{
    static const char *const names[] = {
        [RUN_FINISHED] = "finished", [RUN_RUNNING] = "running", [RUN_CUT_SHORT] = "partial"};

    return names[state];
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

    for (size_t i = 0; i < summary->node_count; i++)
        json_object_set_new(names, summary->nodes[i].name, json_true());

    const struct node_names nodes = node_names_of(names);
    if (summary->node_count > 1 && strlen(nodes.text) > PAGE_COLUMNS / 2)
        text_append(line, LINE_SIZE, " on %zu nodes", summary->node_count);
    else if (summary->node_count > 1 ||
             !json_is_true(json_object_get(summary->run, "node_unnamed")))
        text_append(line, LINE_SIZE, " on %s",
                    summary->node_count > 1 ? nodes.text : summary->nodes->name);
    if (*summary->job.id)
        text_append(line, LINE_SIZE, ", in job %s", overview_job(summary).text);
}

static void add_verdict(const struct summary *summary, struct overview *overview)
{
    const struct ending *ending = &summary->ending;
    enum page_style style = PAGE_RED;
    const json_t *window = json_object_get(summary->run, "window");
    char line[LINE_SIZE];

    if (window) {
        style = PAGE_PLAIN;
        text_format(line, sizeof(line), "Part of a run of %s, from %s in:",
                    units_duration(json_real_at(window, "whole_us") / 1e6).text,
                    units_duration(json_real_at(window, "from_us") / 1e6).text);
    } else if (cause_of_end(summary)) {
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
    text_format(overview->verdict, sizeof(overview->verdict), "%s.", line);
    overview->verdict_style = style;
}

static struct figure *add_figure(struct overview *overview, const char *label, double fraction,
                                 const char *text)
{
    struct figure *figure = &overview->figures[overview->figure_count++];

    figure->label = label;
    figure->fraction = isfinite(fraction) ? fraction : NAN;
    text_copy(figure->text, sizeof(figure->text), text);
    return figure;
}

/* The figure's text up to `stop`, or all of it. */
static void take_headline(struct figure *figure, const char *stop)
{
    const char *end = strstr(figure->text, stop) ?: strchr(figure->text, '\0');

    text_format(figure->headline.text, sizeof(figure->headline.text), "%.*s",
                (int)(end - figure->text), figure->text);
}

static void add_energy(const struct summary *summary, struct overview *overview)
{
    const struct estimate *energy = &summary->gpu_energy;
    struct figure *figure =
        add_figure(overview, "GPU energy", NAN,
                   summary->gpu_count > 0 ? "unknown" : "unknown: no GPU was measured");

    if (energy->basis != BASIS_NONE) {
        text_format(figure->text, sizeof(figure->text), "%s%s = %s (between %s and %s)",
                    energy->partial ? "at least " : "", units_energy(energy->joules).text,
                    units_watt_hours(energy->joules).text, units_energy(energy->low_joules).text,
                    units_energy(energy->high_joules).text);
        figure->style = PAGE_BOLD;
    }
    take_headline(figure, figure->style == PAGE_BOLD ? " =" : ":");
}

static void add_gpu_bars(const struct summary *summary, struct overview *overview)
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
        add_figure(overview, "GPU use", summary->gpu_busy,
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
    take_headline(add_figure(overview, "GPU memory",
                             gpu_memory_bytes(fullest) / fullest->memory_total_bytes, line),
                  ",");
}

static void add_cap(const struct summary *summary, struct overview *overview)
{
    struct cap_summary cap;
    char line[LINE_SIZE];

    if (!caps_tightest(summary, &cap))
        return;
    text_format(line, sizeof(line), "peak %s of %s",
                isnan(cap.peak_bytes) ? "unknown" : units_bytes(cap.peak_bytes).text,
                units_bytes(cap.bytes).text);
    if (cap.refusals > 0)
        text_append(line, sizeof(line), ", %.0f refused", cap.refusals);
    if (summary->gpu_count > 1 && *cap.gpu_id)
        text_append(line, sizeof(line), ", on %s", caps_gpu_label(summary, &cap).text);
    take_headline(add_figure(overview, "GPU cap", cap.peak_bytes / cap.bytes, line), ",");
}

static const char *memory_qualifier(struct peak_memory memory)
{
    return memory.basis == MEMORY_LOWER_BOUND ? "at least "
           : memory.basis == MEMORY_SUMMED    ? "about "
                                              : "";
}

static void add_host_bars(const struct summary *summary, struct overview *overview)
{
    const struct node_summary *node = summary->fullest;
    double ceiling = node_memory_ceiling(node);
    double cores = summary->usage.cpu_s / summary->wall_s;
    char line[LINE_SIZE];

    text_format(line, sizeof(line), "%s, or %s", units_duration(summary->usage.cpu_s).text,
                units_number(cores).text);
    if (!isnan(summary->cpus))
        text_append(line, sizeof(line), " of %.0f", summary->cpus);
    text_append(line, sizeof(line), " CPU%s", summary->cpus == 1 ? "" : "s");
    take_headline(
        add_figure(overview, "CPU", cores / summary->cpus, isfinite(cores) ? line : "unknown"),
        ",");

    text_format(line, sizeof(line), "%s%s", memory_qualifier(node->memory),
                units_bytes(node->memory.bytes).text);
    if (!isnan(ceiling))
        text_append(line, sizeof(line), " of %s", units_bytes(ceiling).text);
    if (summary->node_count > 1)
        text_append(line, sizeof(line), ", on %s", node->name);
    else if (node->memory.basis == MEMORY_CGROUP)
        text_append(line, sizeof(line), ", with file cache");
    take_headline(add_figure(overview, "Peak memory", node->memory.bytes / ceiling,
                             isnan(node->memory.bytes) ? "unknown" : line),
                  ",");

    text_format(line, sizeof(line), "%s of %s", units_duration(summary->job.elapsed_s).text,
                units_duration(summary->job.time_limit_s).text);
    if (summary->job.time_limit_s > 0 && !json_object_get(summary->run, "window"))
        add_figure(overview, "Time limit", summary->job.elapsed_s / summary->job.time_limit_s,
                   line);

    text_format(line, sizeof(line), "read %s, wrote %s",
                units_bytes(summary->usage.read_bytes).text,
                units_bytes(summary->usage.written_bytes).text);
    if (!isnan(summary->usage.storage_read_bytes))
        text_append(line, sizeof(line), " (storage: %s and %s)",
                    units_bytes(summary->usage.storage_read_bytes).text,
                    units_bytes(summary->usage.storage_written_bytes).text);
    add_figure(overview, "I/O", NAN, isnan(summary->usage.read_bytes) ? "unknown" : line);
}

static void add_whole_node(const struct summary *summary, struct overview *overview)
{
    static const struct {
        const char *covers, *title;
    } networks[] = {{"infiniband", "InfiniBand"},
                    {"ethernet", "Ethernet"},
                    {"network", "network"},
                    {"lustre", "Lustre"}};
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
        text_format(line, sizeof(line), "; energy unknown%s",
                    run_is_imported(summary->run) ? "" : " ('gpuward doctor' says why)");
    for (size_t i = 0; i < COUNT_OF(networks); i++) {
        double in = summary_traffic(summary, networks[i].covers, true);
        double out = summary_traffic(summary, networks[i].covers, false);

        if (in + out > 0)
            text_append(line, sizeof(line), "; %s %s in, %s out", networks[i].title,
                        units_bytes(in).text, units_bytes(out).text);
    }
    add_figure(overview, summary->node_count > 1 ? "Whole nodes" : "Whole node", NAN,
               line + strlen("; "));
}

static void add_imbalance(const struct summary *summary, struct overview *overview)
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
        add_figure(overview, "Imbalance", NAN, line + strlen("; "));
}

void overview_make(const struct summary *summary, struct overview *overview)
{
    *overview = (struct overview){0};
    add_verdict(summary, overview);
    add_energy(summary, overview);
    add_gpu_bars(summary, overview);
    add_cap(summary, overview);

    /* A log of GPUs is not expected to know the rest. */
    if (!run_is_imported(summary->run) || !isnan(summary->usage.cpu_s))
        add_host_bars(summary, overview);
    if (!run_is_imported(summary->run) || summary->meter_count > 0)
        add_whole_node(summary, overview);
    add_imbalance(summary, overview);
}
