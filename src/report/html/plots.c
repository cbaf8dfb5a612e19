#include "report/html/plots.h"

#include <errno.h>
#include <math.h>

#include "base/memory.h"
#include "base/text.h"

/* Counters move in steps, such as a scheduler's tick, so a rate over less would show false spikes.
 */
#define SHORTEST_RATE_US (90 * MS_US)

enum { MAX_CELLS_PER_COLUMN = 512 };

static double power_limit(const struct summary *summary, size_t gpu)
{
    return summary->gpus[gpu].limit_w;
}

static double gpu_capacity(const struct summary *summary, size_t gpu)
{
    return summary->gpus[gpu].memory_total_bytes;
}

static double cpus(const struct summary *summary, size_t node)
{
    return summary->nodes[node].cpus;
}

static double memory_request(const struct summary *summary, size_t node)
{
    return node_memory_ceiling(&summary->nodes[node]);
}

static const struct measure fixed_measures[] = {
    {"GPU power", NULL, UNIT_WATTS, SERIES_GPU, Q_POWER, NULL, true, "limit", power_limit},
    {"GPU use", NULL, UNIT_FRACTION, SERIES_GPU, Q_BUSY, NULL, true, NULL, NULL},
    {"GPU memory", NULL, UNIT_BYTES, SERIES_GPU, Q_GPU_MEMORY, NULL, true, "capacity",
     gpu_capacity},
    {"CPU", NULL, UNIT_CORES, SERIES_TASK, Q_CPU_TIME, NULL, true, "available", cpus},
    {"Host memory", "resident", UNIT_BYTES, SERIES_TASK, Q_RSS, NULL, true, "requested",
     memory_request},
    {"Host memory", "with file cache", UNIT_BYTES, SERIES_STEP, Q_CGROUP_MEMORY, NULL, false,
     "requested", memory_request},
    {"I/O", "read", UNIT_BYTES_PER_S, SERIES_TASK, Q_READ, NULL, false, NULL, NULL},
    {"I/O", "written", UNIT_BYTES_PER_S, SERIES_TASK, Q_WRITTEN, NULL, false, NULL, NULL},
    {"InfiniBand", "in", UNIT_BYTES_PER_S, SERIES_TRAFFIC, Q_IN, "infiniband", false, NULL, NULL},
    {"InfiniBand", "out", UNIT_BYTES_PER_S, SERIES_TRAFFIC, Q_OUT, "infiniband", false, NULL, NULL},
    {"Ethernet", "in", UNIT_BYTES_PER_S, SERIES_TRAFFIC, Q_IN, "ethernet", false, NULL, NULL},
    {"Ethernet", "out", UNIT_BYTES_PER_S, SERIES_TRAFFIC, Q_OUT, "ethernet", false, NULL, NULL},
    {"Network", "in", UNIT_BYTES_PER_S, SERIES_TRAFFIC, Q_IN, "network", false, NULL, NULL},
    {"Network", "out", UNIT_BYTES_PER_S, SERIES_TRAFFIC, Q_OUT, "network", false, NULL, NULL},
    {"Lustre", "read", UNIT_BYTES_PER_S, SERIES_TRAFFIC, Q_IN, "lustre", false, NULL, NULL},
    {"Lustre", "written", UNIT_BYTES_PER_S, SERIES_TRAFFIC, Q_OUT, "lustre", false, NULL, NULL},
    {"Node power", "in all", UNIT_WATTS, SERIES_METER, Q_ENERGY, "node", false, NULL, NULL},
    {"Node power", "CPUs", UNIT_WATTS, SERIES_METER, Q_ENERGY, "cpu", false, NULL, NULL},
};

_Static_assert(COUNT_OF(fixed_measures) == PLOT_FIXED_COUNT, "a plot for each measure");

static enum plot_unit plot_unit_of(const struct metric_unit *unit)
{
    if (unit == &metric_percent)
        return UNIT_FRACTION;
    if (unit == &metric_bytes)
        return UNIT_BYTES;
    return UNIT_CELSIUS;
}

/* List the fixed measures, and then one for each of a GPU's metrics that has a title for it. */
static void list_measures(struct plots *plots)
{
    for (size_t i = 0; i < COUNT_OF(fixed_measures); i++)
        plots->measures[plots->count++] = fixed_measures[i];
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        if (!gpu_metrics[metric].plot_title)
            continue;
        plots->measures[plots->count++] = (struct measure){
            .title = gpu_metrics[metric].plot_title,
            .unit = plot_unit_of(gpu_metrics[metric].unit),
            .kind = SERIES_GPU,
            .quantity = quantity_of(metric),
        };
    }
}

/* What one series of the node adds to one plot. */
struct plot_input {
    struct plot *plot;
    struct curve *curve; /* of a GPU */
    struct sum_grid *grid;
    int64_t from_us, to_us; /* of an amount that is not yet enough for a rate */
    double amount;
    double ceiling_bytes;           /* of a task: its peak, where that counts shared pages once */
    double shared_bytes, processes; /* when a task's PSS was last read */
};

/* One series goes into at most so many plots.  A GPU has the most: its power, and its metrics. */
enum { MAX_INPUTS = 1 + GPU_METRIC_COUNT };

struct gatherer {
    struct timeline_sink sink;
    const struct replay *replay;
    struct plots *plots;
    double columns_per_us;
    struct sum_grid grids[PLOT_MAX_COUNT];
    struct plot_input (*inputs)[MAX_INPUTS]; /* beside the node's series */
};

/* Add the amount that has gathered to the input's grid, as a rate, and start again from zero. */
static void flush_rate(const struct gatherer *gatherer, struct plot_input *input)
{
    int64_t shortest_us = MIN(SHORTEST_RATE_US, gatherer->replay->timeline.length_us);
    double rate = input->amount / clock_seconds(MAX(input->to_us - input->from_us, shortest_us));

    if (input->to_us > input->from_us)
        sum_grid_add(input->grid, (double)input->from_us * gatherer->columns_per_us,
                     (double)input->to_us * gatherer->columns_per_us, rate, NAN);
    input->from_us = input->to_us;
    input->amount = 0;
}

/* Gather a sample's amount, until it covers enough time for a rate or a gap ends it. */
static void add_amount(const struct gatherer *gatherer, struct plot_input *input,
                       const struct sample *sample, double amount)
{
    if (sample->from_us != input->to_us) {
        flush_rate(gatherer, input);
        input->from_us = sample->from_us;
    }
    input->to_us = sample->to_us;
    input->amount += amount;
    if (input->to_us - input->from_us >= SHORTEST_RATE_US)
        flush_rate(gatherer, input);
}

/* Return a task's resident memory, with shared pages counted once where that is known.  Summed RSS
 * counts them again for each process.  PSS does not, but is read only now and then. */
static double resident_bytes(struct plot_input *input, const double *of)
{
    if (!isnan(of[Q_PSS])) {
        input->shared_bytes = of[Q_RSS] - of[Q_PSS];
        input->processes = of[Q_PROCESSES];
    }

    bool still_shared = of[Q_PROCESSES] == input->processes && input->shared_bytes < of[Q_RSS];
    double bytes = of[Q_RSS];

    if (still_shared)
        bytes -= input->shared_bytes;
    return fmin(bytes, input->ceiling_bytes);
}

/* Return a sample's least, mean and greatest power.  A mean from a counter can stray outside what
 * was read, because the counter is stale, so it is kept within that. */
static struct extent power_extent(const double *of)
{
    double mean = fmin(fmax(of[Q_POWER], of[Q_POWER_MIN]), of[Q_POWER_MAX]);

    return (struct extent){.least = fmin(of[Q_POWER_MIN], mean),
                           .mean = mean,
                           .greatest = fmax(of[Q_POWER_MAX], mean)};
}

/* Add a sample to each plot that its series goes into. */
static void on_sample(struct timeline_sink *sink, const struct timeline_series *series,
                      const struct sample *sample)
{
    const struct gatherer *gatherer = (struct gatherer *)sink;
    struct plot_input *inputs = gatherer->inputs[series - series->node->series];
    double from = (double)sample->from_us * gatherer->columns_per_us;
    double to = (double)sample->to_us * gatherer->columns_per_us;

    if (sample->is_gap)
        return;
    for (struct plot_input *input = inputs; input < inputs + MAX_INPUTS && input->plot; input++) {
        enum quantity quantity = input->plot->measure->quantity;
        double value = sample->of[quantity];

        if (isnan(value) || (sample->follows_gap && quantity_is_amount(quantity)))
            continue;
        if (input->curve && quantity == Q_POWER) {
            curve_add(input->curve, from, to, power_extent(sample->of));
        } else if (input->curve) {
            curve_add(input->curve, from, to, extent_of(value));
        } else if (quantity_is_amount(quantity)) {
            add_amount(gatherer, input, sample, value);
        } else {
            if (quantity == Q_RSS)
                value = resident_bytes(input, sample->of);
            sum_grid_add(input->grid, from, to, value, sample->of[Q_NEW_PEAK]);
        }
    }
}

/* Return a task's peak of memory if that counts shared pages once.  Return NaN if it does not, or
 * if the series is no task. */
static double ceiling_of(const struct gatherer *gatherer, const struct timeline_series *series)
{
    const struct node_summary *node =
        &gatherer->replay->report->summary->nodes[series->node - gatherer->replay->timeline.nodes];

    if (series->kind != SERIES_TASK)
        return NAN;

    const struct task_summary *task =
        &node->tasks[(size_t)(series - series->node->series) - node->gpu_count];
    bool has_pss = task->tally->levels.seen & CHANNEL_BIT(TASK_PSS_KIB);

    if (task->memory.basis == MEMORY_CGROUP || has_pss)
        return task->memory.bytes;
    return NAN;
}

/* Give each of the node's series that belongs in a plot an input to it.  Return false if memory
 * runs out. */
static bool connect_plot(struct gatherer *gatherer, const struct timeline_node *node, size_t number)
{
    const struct measure *measure = &gatherer->plots->measures[number];
    const char *source = NULL;

    for (size_t i = 0; i < node->series_count; i++) {
        const json_t *about = node->series[i].about;
        struct plot_input *input = gatherer->inputs[i];

        if (node->series[i].kind != measure->kind)
            continue;
        if (measure->covers && !fact_says(about, "covers", measure->covers))
            continue;

        /* Two sources may meter the same thing, so only the first counts. */
        if (!source)
            source = json_text_at(about, "source");
        if (!fact_says(about, "source", source))
            continue;
        while (input->plot)
            input++;
        *input = (struct plot_input){.plot = &gatherer->plots->all[number],
                                     .grid = &gatherer->grids[number],
                                     .ceiling_bytes = ceiling_of(gatherer, &node->series[i]),
                                     .processes = NAN};
        if (measure->kind == SERIES_GPU) {
            input->curve = memory_alloc(sizeof(*input->curve));
            if (!input->curve)
                return false;
            curve_clear(input->curve);
        }
    }
    return true;
}

/* Keep a member's curve if the member has a line of its own, and add it to the group unless its
 * node is being read `again`. */
static void take_curve(struct plot *plot, size_t member, const struct curve *curve, bool again)
{
    if (!again)
        series_group_add(&plot->group, member, curve);
    for (size_t i = 0; i < plot->line_count; i++)
        if (plot->lines[i].member == member)
            plot->lines[i].curve = *curve;
}

/* Move what was gathered of one node into the plots, and free the inputs' curves. */
static void take_curves(struct gatherer *gatherer, size_t node, bool again)
{
    const struct summary *summary = gatherer->replay->report->summary;
    size_t first_gpu = (size_t)(summary->nodes[node].gpus - summary->gpus);
    struct curve curve;

    for (size_t i = 0; i < gatherer->replay->timeline.nodes[node].series_count; i++) {
        struct plot_input *inputs = gatherer->inputs[i];

        for (struct plot_input *input = inputs; input < inputs + MAX_INPUTS && input->plot;
             input++) {
            if (input->curve)
                take_curve(input->plot, first_gpu + i, input->curve, again);
            flush_rate(gatherer, input);
            free(input->curve);
        }
    }
    for (size_t i = 0; i < gatherer->plots->count; i++) {
        if (gatherer->grids[i].cells) {
            sum_grid_take(&gatherer->grids[i], &curve);
            take_curve(&gatherer->plots->all[i], node, &curve, again);
        }
    }
}

/* Connect one node's series to the plots, and play its samples into them.  Return 0 or -1. */
static int play_node(struct gatherer *gatherer, size_t number, struct err *err)
{
    const struct timeline *timeline = &gatherer->replay->timeline;
    const struct timeline_node *node = &timeline->nodes[number];
    int64_t interval_us = node->interval_us;

    if (interval_us == 0)
        interval_us = SECOND_US;

    int64_t instants = 2 * timeline->length_us / interval_us;
    for (size_t i = 0; i < gatherer->plots->count; i++) {
        gatherer->grids[i].per_column =
            (size_t)MIN(instants / CURVE_COLUMNS + 1, MAX_CELLS_PER_COLUMN);
        if (!connect_plot(gatherer, node, i))
            return err_set(err, ENOMEM, "cannot plot the run");
    }
    return timeline->play(timeline, number, &gatherer->sink, err);
}

/* Read one node into the plots, or `again` only into the lines of outliers.  Return 0 or -1. */
static int gather_node(struct gatherer *gatherer, size_t number, bool again, struct err *err)
{
    const struct timeline_node *node = &gatherer->replay->timeline.nodes[number];

    gatherer->inputs = array_new(node->series_count + 1, sizeof(*gatherer->inputs));
    if (!gatherer->inputs)
        return err_set(err, ENOMEM, "cannot plot the run");

    int result = play_node(gatherer, number, err);
    take_curves(gatherer, number, again);
    free(gatherer->inputs);
    return result;
}

/* Set up an empty plot, with a line for each member if they are few.  Return false if memory runs
 * out. */
static bool prepare(struct plot *plot, const struct measure *measure, const struct summary *summary)
{
    size_t size = summary->node_count;

    if (measure->kind == SERIES_GPU)
        size = summary->gpu_count;
    plot->measure = measure;
    plot->limit = NAN;
    if (measure->limit) {
        for (size_t i = 0; i < size; i++)
            plot->limit = fmax(plot->limit, measure->limit(summary, i));
    }
    if (size <= PLOT_MAX_LINES) {
        plot->line_count = size;
        for (size_t i = 0; i < size; i++) {
            plot->lines[i].member = i;
            curve_clear(&plot->lines[i].curve);
        }
    }
    return series_group_init(&plot->group, size);
}

/* Return the number of the node that a member of the plot is, or is on. */
static size_t node_of(const struct plot *plot, const struct summary *summary, size_t member)
{
    if (plot->measure->kind == SERIES_GPU)
        return (size_t)(summary->gpus[member].node - summary->nodes);
    return member;
}

/* Give the outliers of each group their lines.  Which members they are is known only once all have
 * been read, so their nodes are read once more.  Return 0 or -1. */
static int gather_outliers(struct gatherer *gatherer, struct err *err)
{
    const struct summary *summary = gatherer->replay->report->summary;
    AUTO_FREE bool *wanted = array_new(summary->node_count, sizeof(*wanted));

    if (!wanted)
        return err_set(err, ENOMEM, "cannot plot the run");
    for (size_t i = 0; i < gatherer->plots->count; i++) {
        struct plot *plot = &gatherer->plots->all[i];

        if (!plot_is_grouped(plot))
            continue;
        series_group_finish(&plot->group);
        plot->line_count = MIN(plot->group.outlier_count, PLOT_OUTLIER_LINES);
        for (size_t line = 0; line < plot->line_count; line++) {
            size_t member = plot->group.outliers[line];

            plot->lines[line].member = member;
            wanted[node_of(plot, summary, member)] = true;
        }
    }
    for (size_t i = 0; i < summary->node_count; i++)
        if (wanted[i] && gather_node(gatherer, i, true, err) != 0)
            return -1;
    return 0;
}

/* Fill in every plot from every node.  Return 0 or -1. */
static int gather(struct gatherer *gatherer, struct err *err)
{
    const struct summary *summary = gatherer->replay->report->summary;

    for (size_t i = 0; i < gatherer->plots->count; i++) {
        if (!prepare(&gatherer->plots->all[i], &gatherer->plots->measures[i], summary))
            return err_set(err, ENOMEM, "cannot plot the run");
        gatherer->sink.kinds |= 1U << gatherer->plots->measures[i].kind;
    }
    if (gatherer->replay->timeline.length_us <= 0)
        return 0;
    for (size_t i = 0; i < summary->node_count; i++)
        if (gather_node(gatherer, i, false, err) != 0)
            return -1;
    return gather_outliers(gatherer, err);
}

struct plots *plots_gather(const struct replay *replay, struct err *err)
{
    AUTO_FREE struct gatherer *gatherer = array_new(1, sizeof(*gatherer));
    struct plots *plots = array_new(1, sizeof(*plots));

    if (!gatherer || !plots) {
        free(plots);
        err_format(err, ENOMEM, "cannot plot the run");
        return NULL;
    }
    list_measures(plots);
    gatherer->sink.sample = on_sample;
    gatherer->replay = replay;
    gatherer->plots = plots;
    gatherer->columns_per_us = CURVE_COLUMNS / (double)MAX(replay->timeline.length_us, 1);
    if (gather(gatherer, err) != 0) {
        plots_free(plots);
        return NULL;
    }
    return plots;
}

void plots_free(struct plots *plots)
{
    if (!plots)
        return;
    for (size_t i = 0; i < plots->count; i++)
        series_group_free(&plots->all[i].group);
    free(plots);
}

struct gpu_label plot_member_name(const struct plot *plot, const struct summary *summary,
                                  size_t member)
{
    struct gpu_label label;

    if (plot->measure->kind != SERIES_GPU)
        text_copy(label.text, sizeof(label.text), summary->nodes[member].name);
    else if (summary->node_count > 1)
        label = summary_gpu_label(summary, &summary->gpus[member]);
    else
        text_format(label.text, sizeof(label.text), "GPU %s",
                    summary_gpu_label(summary, &summary->gpus[member]).text);
    return label;
}
