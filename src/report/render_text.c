/* One screen: a verdict, usage bars, a row per GPU, phases, then warnings and advice. */
#include "report/render.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "base/units.h"

enum { LABEL_COLUMNS = 13, BAR_CELLS = 20, MAX_PHASE_ROWS = 6, LINE_SIZE = 512 };

static void put_command(const struct summary *summary, struct page *page)
{
    const json_t *words = json_object_get(summary->tally->run, "command");
    AUTO_BUF struct buf command = {0};
    AUTO_BUF struct buf line = {0};

    for (size_t i = 0; i < json_array_size(words); i++) {
        buf_puts(&command, i > 0 ? " " : "");
        escape_shell(&command, json_string_value(json_array_get(words, i)) ?: "");
    }
    buf_puts(&line, "gpuward: ");
    escape_terminal(&line, buf_text(&command), PAGE_COLUMNS - line.size);
    page_put(page, PAGE_BOLD, buf_text(&line), 0);
    page_newline(page);
}

static void put_verdict(const struct summary *summary, struct page *page)
{
    const char *job = json_text_at(summary->tally->run, "job_id");
    enum page_style style = PAGE_RED;
    char line[LINE_SIZE];

    if (summary->exit_code == 0) {
        style = PAGE_GREEN;
        text_copy(line, sizeof(line), "Finished in");
    } else if (summary->exit_code > 0) {
        text_format(line, sizeof(line), "Failed with exit status %.0f after", summary->exit_code);
    } else if (summary->exit_signal < NSIG) {
        text_format(line, sizeof(line), "Ended by signal %.0f (%s) after", summary->exit_signal,
                    strsignal((int)summary->exit_signal));
    } else {
        style = PAGE_YELLOW;
        text_copy(line, sizeof(line),
                  summary->state == RUN_RUNNING ? "Still running after" : "Partial recording of");
    }
    text_append(line, sizeof(line), " %s on %s%s%s.", units_duration(summary->wall_s).text,
                json_text_at(summary->tally->run, "node"), *job ? ", in job " : "", job);
    page_wrap(page, style, 0, line);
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

/* The command's own where that is known, else the device's. */
static double gpu_memory_bytes(const struct gpu_summary *gpu)
{
    if (!isnan(gpu->job_peak_memory_bytes))
        return gpu->job_peak_memory_bytes;
    return gpu->peak_memory_bytes > 0 ? gpu->peak_memory_bytes : NAN;
}

static void put_gpu_bars(const struct summary *summary, struct page *page)
{
    const struct gpu_summary *fullest = NULL;
    size_t reporting = 0;
    char line[LINE_SIZE];

    for (size_t i = 0; i < summary->gpu_count; i++)
        reporting += isnan(summary->gpus[i].busy) ? 0 : 1;
    text_format(line, sizeof(line), "mean of %zu GPUs", reporting);
    if (reporting > 0)
        put_bar(page, "GPU use", summary->gpu_busy, reporting > 1 ? line : "");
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
        text_append(line, sizeof(line), ", on GPU %u", fullest->index);
    put_bar(page, "GPU memory", gpu_memory_bytes(fullest) / fullest->memory_total_bytes, line);
}

static void put_host_bars(const struct summary *summary, struct page *page)
{
    bool requested = !isnan(summary->requested_memory_bytes);
    double ceiling = requested ? summary->requested_memory_bytes : summary->memory_limit_bytes;
    double cores = summary->cpu_s / summary->wall_s;
    char line[LINE_SIZE];

    text_format(line, sizeof(line), "%s, or %s of %.0f CPU%s", units_duration(summary->cpu_s).text,
                units_number(cores).text, summary->cpus, summary->cpus == 1 ? "" : "s");
    put_bar(page, "CPU", cores / summary->cpus, isfinite(cores) ? line : "unknown");

    text_format(line, sizeof(line), "%s%s", summary->memory_from_cgroup ? "" : "at least ",
                units_bytes(summary->peak_memory_bytes).text);
    if (!isnan(ceiling))
        text_append(line, sizeof(line), " of %s", units_bytes(ceiling).text);
    if (summary->memory_from_cgroup)
        text_append(line, sizeof(line), ", with file cache");
    put_bar(page, "Peak memory", summary->peak_memory_bytes / ceiling,
            isnan(summary->peak_memory_bytes) ? "unknown" : line);

    text_format(line, sizeof(line), "read %s, wrote %s (storage: %s and %s)",
                units_bytes(summary->read_bytes).text, units_bytes(summary->written_bytes).text,
                units_bytes(summary->storage_read_bytes).text,
                units_bytes(summary->storage_written_bytes).text);
    put_line(page, "I/O", PAGE_PLAIN, isnan(summary->read_bytes) ? "unknown" : line);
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
    for (size_t i = 0; i < summary->meter_count; i++)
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
    put_line(page, "Whole node", PAGE_PLAIN, line + strlen("; "));
}

static void put_gpu_table(const struct summary *summary, struct page *page)
{
    struct page_table table = {
        .columns = {{"GPU", true, false},
                    {"Model", false, true},
                    {"Energy", true, false},
                    {"Mean", true, false},
                    {"Peak", true, false},
                    {"Use", true, false},
                    {"Memory", true, false},
                    {"Temp", true, false},
                    {"Source", false, false}},
        .column_count = 9,
    };

    for (const struct gpu_summary *gpu = summary->gpus; gpu < summary->gpus + summary->gpu_count;
         gpu++) {
        const char *model = json_text_at(gpu->about, "model");
        const char *source = gpu->counted_elsewhere ? "other die" : basis_name(gpu->energy.basis) ?: "none";
        char cell[64];

        page_table_add(&table, text_format(cell, sizeof(cell), "%u", gpu->index));
        page_table_add(&table, text_after(model, "NVIDIA ") ?: model);
        page_table_add(&table, units_energy(gpu->energy.joules).text);
        page_table_add(&table, units_power(gpu->mean_w).text);
        page_table_add(&table, units_power(gpu->peak_w).text);
        page_table_add(&table, units_percent(gpu->busy).text);
        page_table_add(&table, units_bytes(gpu_memory_bytes(gpu)).text);
        page_table_add(&table,
                       isnan(gpu->peak_temperature_c)
                           ? "-"
                           : text_format(cell, sizeof(cell), "%.0f C", gpu->peak_temperature_c));
        page_table_add(
            &table, text_format(cell, sizeof(cell), "%s%s", source, gpu->shared ? ", shared" : ""));
    }
    page_newline(page);
    page_table(page, &table);
}

/* The longest are shown, in the order that they began.  A moment before the first mark is not. */
static bool phase_is_shown(const struct summary *summary, const struct phase_summary *phase)
{
    size_t longer = 0;

    for (const struct phase_summary *other = summary->phases;
         other < summary->phases + summary->phase_count; other++)
        longer +=
            other->seconds > phase->seconds || (other->seconds == phase->seconds && other < phase);
    return longer < MAX_PHASE_ROWS &&
           (phase->phase->name || phase->seconds > summary->wall_s / 100);
}

static void put_phase_table(const struct summary *summary, struct page *page)
{
    bool with_gpu = summary->gpu_count > 0;
    struct page_table table = {
        .columns = {{"Phase", false, true},
                    {"Time", true, false},
                    {"CPUs", true, false},
                    {"Read", true, false},
                    {"Written", true, false},
                    {"GPU energy", true, false},
                    {"Mean", true, false},
                    {"Use", true, false}},
        .column_count = with_gpu ? 8 : 5,
    };
    size_t hidden = 0;
    char cell[LINE_SIZE];

    for (const struct phase_summary *phase = summary->phases;
         phase < summary->phases + summary->phase_count; phase++) {
        if (!phase_is_shown(summary, phase)) {
            hidden += phase->phase->name != NULL;
            continue;
        }
        text_copy(cell, sizeof(cell), phase->phase->name ?: "(start)");
        page_table_add(&table, phase->phase->count > 1
                                   ? text_append(cell, sizeof(cell), " x%zu", phase->phase->count)
                                   : cell);
        page_table_add(&table, units_duration(phase->seconds).text);
        page_table_add(&table, units_number(phase->phase->task.cpu_s / phase->seconds).text);
        page_table_add(&table, units_bytes(phase->phase->task.read_bytes).text);
        page_table_add(&table, units_bytes(phase->phase->task.written_bytes).text);
        if (with_gpu) {
            page_table_add(&table, units_energy(phase->energy.joules).text);
            page_table_add(&table, units_power(phase->energy.joules / phase->seconds).text);
            page_table_add(&table, units_percent(phase->busy).text);
        }
    }
    page_newline(page);
    page_table(page, &table);
    if (hidden > 0)
        page_wrap(
            page, PAGE_DIM, 0,
            text_format(cell, sizeof(cell), "and %zu shorter, in 'gpuward report --json'", hidden));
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
    if (summary->gpu_count > 0)
        put_gpu_table(summary, page);
    if (summary->phase_count > 0)
        put_phase_table(summary, page);
    put_remarks(summary, page);
    put_footer(summary, recording, page);
}
