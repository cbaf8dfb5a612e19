#include "report/render/tables.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

static const struct {
    size_t phases, steps, nodes, gpus;
} most_rows[] = {
    [TABLES_FOR_A_SCREEN] = {6, 8, 8, 16}, [TABLES_FOR_A_PAGE] = {PHASES_MAX, 256, 1024, 256}};

enum { COLUMN_GAP = 2, MODEL_COLUMNS = 16, NARROWEST_SPARK = 8, WIDEST_SPARK = 24 };
enum { LINE_SIZE = 512 };

double gpu_memory_bytes(const struct gpu_summary *gpu)
{
    if (!isnan(gpu->job_peak_memory_bytes))
        return gpu->job_peak_memory_bytes;
    return gpu->peak_memory_bytes > 0 ? gpu->peak_memory_bytes : NAN;
}

static void put_table(const struct table_outlet *outlet, const char *title,
                      struct page_table *table, size_t hidden, const char *which)
{
    char rest[LINE_SIZE];

    outlet->put(outlet->context, title, table,
                hidden > 0 ? text_format(rest, sizeof(rest), "%zu %s", hidden, which) : NULL);
    buf_free(&table->cells);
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

static void put_step_table(const struct summary *summary, const struct table_outlet *outlet)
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

        if (rank(summary, i, summary->step_count, most_rows[outlet->size].steps, step_seconds) ==
            most_rows[outlet->size].steps)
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
    put_table(outlet, "Steps", &table, rise(most_rows[outlet->size].steps, summary->step_count),
              "shorter");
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
static void put_node_table(const struct summary *summary, const struct table_outlet *outlet)
{
    const size_t half = most_rows[outlet->size].nodes / 2, count = summary->node_count;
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

        if (count > most_rows[outlet->size].nodes &&
            rank(summary, i, count, half, node_activity) == half &&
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
    put_table(outlet, "Nodes", &table, hidden, "between these in use");
}

static const char *model_of(const struct gpu_summary *gpu)
{
    const char *model = json_text_at(gpu->about, "model");

    return text_after(model, "NVIDIA ") ?: model;
}

static struct label source_of(const struct gpu_summary *gpu)
{
    struct label label;

    text_format(label.text, sizeof(label.text), "%s%s",
                gpu->counted_elsewhere ? "other die" : basis_name(gpu->energy.basis) ?: "none",
                gpu->shared ? ", shared" : "");
    return label;
}

static const struct {
    const char *title;
    bool is_extra; /* it gives way first */
} gpu_columns[] = {{"Energy", false}, {"Mean", false},   {"Peak", true},
                   {"Use", false},    {"Memory", false}, {"Temp", true}};

struct gpu_cells {
    struct label of[COUNT_OF(gpu_columns)];
};

static struct gpu_cells cells_of(const struct gpu_summary *gpu)
{
    struct label heat = {"-"};

    if (!isnan(gpu->peak_temperature_c))
        text_format(heat.text, sizeof(heat.text), "%.0f C", gpu->peak_temperature_c);
    return (struct gpu_cells){{units_energy(gpu->energy.joules), units_power(gpu->mean_w),
                               units_power(gpu->peak_w), units_percent(gpu->busy),
                               units_bytes(gpu_memory_bytes(gpu)), heat}};
}

/* What the extra columns of figures take, or else the others, with their gaps. */
static size_t figures_width(const struct summary *summary, bool extras)
{
    size_t total = 0;

    for (size_t column = 0; column < COUNT_OF(gpu_columns); column++) {
        size_t width = strlen(gpu_columns[column].title);

        for (size_t i = 0; i < summary->gpu_count; i++)
            width = MAX(width, strlen(cells_of(&summary->gpus[i]).of[column].text));
        total += gpu_columns[column].is_extra == extras ? COLUMN_GAP + width : 0;
    }
    return total;
}

/* On a screen, a model that all the GPUs share makes room for their sparklines. */
struct gpu_layout {
    bool with_model;
    bool with_extras;
    size_t spark_columns;
    double top_w; /* one scale for all, so that an idle GPU looks it */
    char spark_title[WIDEST_SPARK + 1];
};

static struct gpu_layout lay_out_gpus(const struct summary *summary, enum tables_size size)
{
    struct gpu_layout layout = {.with_model = size == TABLES_FOR_A_PAGE, .top_w = NAN};
    size_t label = strlen("GPU"), source = strlen("Source");
    const char *model = model_of(summary->gpus);

    for (const struct gpu_summary *gpu = summary->gpus; gpu < summary->gpus + summary->gpu_count;
         gpu++) {
        layout.with_model |= strcmp(model_of(gpu), model) != 0;
        layout.top_w = fmax(layout.top_w, gpu->peak_w);
        label = MAX(label, strlen(summary_gpu_label(summary, gpu).text));
        source = MAX(source, strlen(source_of(gpu).text));
    }

    size_t taken = label + COLUMN_GAP + figures_width(summary, false) + COLUMN_GAP + source +
                   (layout.with_model ? MODEL_COLUMNS : 0);
    size_t extras = figures_width(summary, true);

    layout.with_extras =
        size == TABLES_FOR_A_PAGE || taken + extras + NARROWEST_SPARK <= PAGE_COLUMNS;

    size_t room = rise(taken + (layout.with_extras ? extras : 0), PAGE_COLUMNS);
    layout.spark_columns =
        size == TABLES_FOR_A_PAGE ? 0 : MIN(MAX(room, NARROWEST_SPARK), WIDEST_SPARK);

    const char *measure = isnan(layout.top_w) ? "Use" : "Power";
    if (layout.with_model || !*model)
        text_copy(layout.spark_title, layout.spark_columns + 1, measure);
    else if (strlen(measure) + strlen(" of ") + strlen(model) > layout.spark_columns)
        text_copy(layout.spark_title, layout.spark_columns + 1, model);
    else
        text_format(layout.spark_title, sizeof(layout.spark_title), "%s of %s", measure, model);
    return layout;
}

static void add_spark(struct page_table *table, const struct summary *summary,
                      const struct gpu_summary *gpu, const struct gpu_layout *layout)
{
    const struct spark *spark = &gpu->tally->spark;
    int64_t from_us = summary->start_us - gpu->node->tally->offset_us;
    int64_t step_us = (summary->end_us - summary->start_us) / (int64_t)layout->spark_columns;
    AUTO_BUF struct buf line = {0};

    for (size_t i = 0; i < layout->spark_columns; i++, from_us += step_us)
        spark_put_level(&line, spark_mean(spark, from_us, from_us + step_us) /
                                   (spark->of_power ? layout->top_w : 100));
    page_table_add(table, buf_text(&line));
}

static void add_column(struct page_table *table, const char *title, bool right_aligned,
                       bool shrinks)
{
    table->columns[table->column_count++] = (struct page_column){title, right_aligned, shrinks};
}

static void put_gpu_table(const struct summary *summary, const struct table_outlet *outlet)
{
    const struct gpu_layout layout = lay_out_gpus(summary, outlet->size);
    struct page_table table = {0};

    add_column(&table, "GPU", true, true);
    if (layout.with_model)
        add_column(&table, "Model", false, true);
    if (layout.spark_columns > 0)
        add_column(&table, layout.spark_title, false, false);
    for (size_t i = 0; i < COUNT_OF(gpu_columns); i++)
        if (layout.with_extras || !gpu_columns[i].is_extra)
            add_column(&table, gpu_columns[i].title, true, false);
    add_column(&table, "Source", false, true);
    for (const struct gpu_summary *gpu = summary->gpus; gpu < summary->gpus + summary->gpu_count;
         gpu++) {
        const struct gpu_cells cells = cells_of(gpu);

        page_table_add(&table, summary_gpu_label(summary, gpu).text);
        if (layout.with_model)
            page_table_add(&table, model_of(gpu));
        if (layout.spark_columns > 0)
            add_spark(&table, summary, gpu, &layout);
        for (size_t i = 0; i < COUNT_OF(gpu_columns); i++)
            if (layout.with_extras || !gpu_columns[i].is_extra)
                page_table_add(&table, cells.of[i].text);
        page_table_add(&table, source_of(gpu).text);
    }
    put_table(outlet, "GPUs", &table, 0, NULL);
}

static double phase_length(const struct summary *summary, size_t at)
{
    return summary->phases[at].seconds;
}

/* The longest are shown, in the order that they began.  A moment before the first mark is not. */
static bool phase_is_shown(const struct summary *summary, const struct phase_summary *phase,
                           size_t most)
{
    return rank(summary, (size_t)(phase - summary->phases), summary->phase_count, most,
                phase_length) < most &&
           (phase->phase->name || phase->seconds > summary->wall_s / 100);
}

static void put_phase_table(const struct summary *summary, const struct table_outlet *outlet)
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
        if (!phase_is_shown(summary, phase, most_rows[outlet->size].phases)) {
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
    put_table(outlet, "Phases", &table, hidden, "shorter");
}

void tables_put(const struct summary *summary, const struct table_outlet *outlet)
{
    if (summary->step_count > 1 || summary->main_step)
        put_step_table(summary, outlet);
    if (summary->node_count > 1)
        put_node_table(summary, outlet);
    if (summary->gpu_count > 0 &&
        (summary->gpu_count <= most_rows[outlet->size].gpus || summary->node_count == 1))
        put_gpu_table(summary, outlet);
    if (summary->phase_count > 0)
        put_phase_table(summary, outlet);
}
