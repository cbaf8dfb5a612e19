#include "report/tables.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum { MAX_PHASE_ROWS = 6, MAX_STEP_ROWS = 8, MAX_NODE_ROWS = 8, MAX_GPU_ROWS = 16 };
enum { LINE_SIZE = 512 };

double gpu_memory_bytes(const struct gpu_summary *gpu)
{
    if (!isnan(gpu->job_peak_memory_bytes))
        return gpu->job_peak_memory_bytes;
    return gpu->peak_memory_bytes > 0 ? gpu->peak_memory_bytes : NAN;
}

static void put_table(struct page *page, struct page_table *table, size_t hidden, const char *which)
{
    char line[LINE_SIZE];

    page_newline(page);
    page_table(page, table);
    if (hidden > 0)
        page_wrap(page, PAGE_DIM, 0,
                  text_format(line, sizeof(line), "and %zu %s, in 'gpuward report --json'", hidden,
                              which));
}

static void add_count(struct page_table *table, size_t count)
{
    char cell[32];

    page_table_add(table, text_format(cell, sizeof(cell), "%zu", count));
}

/* How many of the others come before it, by a figure, up to `enough`.  Unknown comes last. */
static size_t rank(const struct summary *summary, size_t at, size_t count, size_t enough,
                   double (*figure)(const struct summary *summary, size_t at))
{
    double own = fmax(figure(summary, at), -1);
    size_t before = 0;

    for (size_t i = 0; i < count && before < enough; i++) {
        double other = fmax(figure(summary, i), -1);

        before += other > own || (other == own && i < at);
    }
    return before;
}

static double step_seconds(const struct summary *summary, size_t at)
{
    return summary->steps[at].seconds;
}

static void put_step_table(const struct summary *summary, struct page *page)
{
    struct page_table table = {
        .columns = {{"Step", false, true},
                    {"Nodes", true, false},
                    {"Tasks", true, false},
                    {"Time", true, false},
                    {"CPU time", true, false},
                    {"Imbalance", true, false},
                    {"Memory", true, false},
                    {"Read", true, false},
                    {"Written", true, false}},
        .column_count = 9,
    };
    char cell[LINE_SIZE];

    for (size_t i = 0; i < summary->step_count; i++) {
        const struct step_summary *step = &summary->steps[i];

        if (rank(summary, i, summary->step_count, MAX_STEP_ROWS, step_seconds) == MAX_STEP_ROWS)
            continue;
        page_table_add(&table,
                       strcmp(step->job, summary->job.id) == 0
                           ? step->step
                           : text_format(cell, sizeof(cell), "%s.%s", step->job, step->step));
        add_count(&table, step->node_count);
        add_count(&table, step->task_count);
        page_table_add(&table, units_duration(step->seconds).text);
        page_table_add(&table, units_duration(step->usage.cpu_s).text);
        page_table_add(&table, units_percent(step->task_cpu_s.imbalance).text);
        page_table_add(&table, units_bytes(step->memory.bytes).text);
        page_table_add(&table, units_bytes(step->usage.read_bytes).text);
        page_table_add(&table, units_bytes(step->usage.written_bytes).text);
    }
    put_table(page, &table, rise(MAX_STEP_ROWS, summary->step_count), "shorter");
}

static double node_activity(const struct summary *summary, size_t at)
{
    const struct node_summary *node = &summary->nodes[at];

    return isnan(summary->gpu_busy) ? node->usage.cpu_s : node->gpu_busy;
}

static double node_idleness(const struct summary *summary, size_t at)
{
    return 1 / (1 + fmax(node_activity(summary, at), 0));
}

/* Of many nodes, the busiest and the idlest are shown. */
static void put_node_table(const struct summary *summary, struct page *page)
{
    const size_t half = MAX_NODE_ROWS / 2, count = summary->node_count;
    struct page_table table = {
        .columns = {{"Node", false, true},
                    {"Tasks", true, false},
                    {"CPU time", true, false},
                    {"CPU use", true, false},
                    {"Memory", true, false},
                    {"GPUs", true, false},
                    {"GPU use", true, false},
                    {"GPU energy", true, false}},
        .column_count = summary->gpu_count > 0 ? 8 : 5,
    };
    size_t hidden = 0;
    char cell[LINE_SIZE];

    for (size_t i = 0; i < count; i++) {
        const struct node_summary *node = &summary->nodes[i];

        if (count > MAX_NODE_ROWS && rank(summary, i, count, half, node_activity) == half &&
            rank(summary, i, count, half, node_idleness) == half) {
            hidden++;
            continue;
        }
        page_table_add(&table, text_format(cell, sizeof(cell), "%s%s", node->name,
                                           node->cut_short ? " (partial)" : ""));
        add_count(&table, node->task_count);
        page_table_add(&table, units_duration(node->usage.cpu_s).text);
        page_table_add(&table,
                       units_percent(node->usage.cpu_s / summary->wall_s / node->cpus).text);
        page_table_add(&table, units_bytes(node->memory.bytes).text);
        if (summary->gpu_count > 0) {
            add_count(&table, node->gpu_count);
            page_table_add(&table, units_percent(node->gpu_busy).text);
            page_table_add(&table, units_energy(node->gpu_energy.joules).text);
        }
    }
    put_table(page, &table, hidden, "between these in use");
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

        page_table_add(&table, summary_gpu_label(summary, gpu).text);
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
    put_table(page, &table, 0, NULL);
}

static double phase_length(const struct summary *summary, size_t at)
{
    return summary->phases[at].seconds;
}

/* The longest are shown, in the order that they began.  A moment before the first mark is not. */
static bool phase_is_shown(const struct summary *summary, const struct phase_summary *phase)
{
    return rank(summary, (size_t)(phase - summary->phases), summary->phase_count, MAX_PHASE_ROWS,
                phase_length) < MAX_PHASE_ROWS &&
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
        page_table_add(&table, units_number(phase->task.cpu_s / phase->seconds).text);
        page_table_add(&table, units_bytes(phase->task.read_bytes).text);
        page_table_add(&table, units_bytes(phase->task.written_bytes).text);
        if (with_gpu) {
            page_table_add(&table, units_energy(phase->energy.joules).text);
            page_table_add(&table, units_power(phase->energy.joules / phase->seconds).text);
            page_table_add(&table, units_percent(phase->busy).text);
        }
    }
    put_table(page, &table, hidden, "shorter");
}

void tables_put(const struct summary *summary, struct page *page)
{
    if (summary->step_count > 1 || summary->main_step)
        put_step_table(summary, page);
    if (summary->node_count > 1)
        put_node_table(summary, page);
    if (summary->gpu_count > 0 && (summary->gpu_count <= MAX_GPU_ROWS || summary->node_count == 1))
        put_gpu_table(summary, page);
    if (summary->phase_count > 0)
        put_phase_table(summary, page);
}
