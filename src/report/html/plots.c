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

static const struct measure measures[] = {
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
    {"GPU temperature", NULL, UNIT_CELSIUS, SERIES_GPU, Q_TEMPERATURE, NULL, false, NULL, NULL},
};

_Static_assert(COUNT_OF(measures) == PLOT_COUNT, "a plot for each measure");

/* What one series of the node adds to one plot. */
struct feed {
    struct plot *plot;
    struct curve *curve; /* of a GPU */
    struct sum_grid *grid;
    int64_t from_us, to_us; /* of an amount that is not yet enough for a rate */
    double amount;
    double ceiling_bytes;           /* of a task: its peak, where that counts shared pages once */
    double shared_bytes, processes; /* when a task's PSS was last read */
};

enum { MAX_FEEDS = 4 }; /* of one series */

struct gatherer {
    struct timeline_sink sink;
    const struct replay *replay;
    struct plots *plots;
    double columns_per_us;
    struct sum_grid grids[PLOT_COUNT];
    struct feed (*feeds)[MAX_FEEDS]; /* beside the node's series */
};

static void settle_rate(const struct gatherer *gatherer, struct feed *feed)
{
    int64_t shortest_us = MIN(SHORTEST_RATE_US, gatherer->replay->timeline.length_us);
    double rate = feed->amount / clock_seconds(MAX(feed->to_us - feed->from_us, shortest_us));

    if (feed->to_us > feed->from_us)
        sum_grid_add(feed->grid, (double)feed->from_us * gatherer->columns_per_us,
                     (double)feed->to_us * gatherer->columns_per_us, rate, NAN);
    feed->from_us = feed->to_us;
    feed->amount = 0;
}

static void feed_rate(const struct gatherer *gatherer, struct feed *feed,
                      const struct sample *sample, double amount)
{
    if (sample->from_us != feed->to_us) {
        settle_rate(gatherer, feed);
        feed->from_us = sample->from_us;
    }
    feed->to_us = sample->to_us;
    feed->amount += amount;
    if (feed->to_us - feed->from_us >= SHORTEST_RATE_US)
        settle_rate(gatherer, feed);
}

/* Summed RSS counts shared pages again.  PSS does not, but is read only now and then. */
static double resident_bytes(struct feed *feed, const double *of)
{
    if (!isnan(of[Q_PSS])) {
        feed->shared_bytes = of[Q_RSS] - of[Q_PSS];
        feed->processes = of[Q_PROCESSES];
    }

    bool still_shared = of[Q_PROCESSES] == feed->processes && feed->shared_bytes < of[Q_RSS];
    return fmin(of[Q_RSS] - (still_shared ? feed->shared_bytes : 0), feed->ceiling_bytes);
}

/* A mean from a counter can stray outside what was read, by the counter's staleness. */
static struct extent power_extent(const double *of)
{
    double mean = fmin(fmax(of[Q_POWER], of[Q_POWER_MIN]), of[Q_POWER_MAX]);

    return (struct extent){fmin(of[Q_POWER_MIN], mean), mean, fmax(of[Q_POWER_MAX], mean)};
}

static void on_sample(struct timeline_sink *sink, const struct timeline_series *series,
                      const struct sample *sample)
{
    const struct gatherer *gatherer = (struct gatherer *)sink;
    struct feed *feeds = gatherer->feeds[series - series->node->series];
    double from = (double)sample->from_us * gatherer->columns_per_us,
           to = (double)sample->to_us * gatherer->columns_per_us;

    for (struct feed *feed = feeds; feed < feeds + MAX_FEEDS && feed->plot && !sample->is_gap;
         feed++) {
        enum quantity quantity = feed->plot->measure->quantity;
        double value = sample->of[quantity];

        if (isnan(value) || (sample->follows_gap && quantities[quantity].is_amount))
            continue;
        if (feed->curve)
            curve_add(feed->curve, from, to,
                      quantity == Q_POWER ? power_extent(sample->of)
                                          : (struct extent){value, value, value});
        else if (quantities[quantity].is_amount)
            feed_rate(gatherer, feed, sample, value);
        else
            sum_grid_add(feed->grid, from, to,
                         quantity == Q_RSS ? resident_bytes(feed, sample->of) : value,
                         sample->of[Q_NEW_PEAK]);
    }
}

static double ceiling_of(const struct gatherer *gatherer, const struct timeline_series *series)
{
    const struct node_summary *node =
        &gatherer->replay->report->summary->nodes[series->node - gatherer->replay->timeline.nodes];

    if (series->kind != SERIES_TASK)
        return NAN;

    const struct task_summary *task =
        &node->tasks[(size_t)(series - series->node->series) - node->gpu_count];
    return task->memory.basis == MEMORY_CGROUP ||
                   task->tally->levels.seen & CHANNEL_BIT(TASK_PSS_KIB)
               ? task->memory.bytes
               : NAN;
}

/* False when memory runs out. */
static bool connect_plot(struct gatherer *gatherer, const struct timeline_node *node, size_t number)
{
    const struct measure *measure = &measures[number];
    const char *source = NULL;

    for (size_t i = 0; i < node->series_count; i++) {
        const json_t *about = node->series[i].about;
        struct feed *feed = gatherer->feeds[i];

        if (node->series[i].kind != measure->kind ||
            (measure->covers && !fact_says(about, "covers", measure->covers)))
            continue;

        /* Two sources may meter the same thing. */
        source = source ?: json_text_at(about, "source");
        if (!fact_says(about, "source", source))
            continue;
        while (feed->plot)
            feed++;
        *feed = (struct feed){.plot = &gatherer->plots->all[number],
                              .grid = &gatherer->grids[number],
                              .ceiling_bytes = ceiling_of(gatherer, &node->series[i]),
                              .processes = NAN};
        if (measure->kind == SERIES_GPU && !(feed->curve = memory_alloc(sizeof(*feed->curve))))
            return false;
        if (feed->curve)
            curve_clear(feed->curve);
    }
    return true;
}

/* The first time round for the group, and the second for the lines of its outliers. */
static void take_curve(struct plot *plot, size_t member, const struct curve *curve, bool again)
{
    if (!again)
        series_group_add(&plot->group, member, curve);
    for (size_t i = 0; i < plot->line_count; i++)
        if (plot->lines[i].member == member)
            plot->lines[i].curve = *curve;
}

static void take_curves(struct gatherer *gatherer, size_t node, bool again)
{
    const struct summary *summary = gatherer->replay->report->summary;
    size_t first_gpu = (size_t)(summary->nodes[node].gpus - summary->gpus);
    struct curve curve;

    for (size_t i = 0; i < gatherer->replay->timeline.nodes[node].series_count; i++) {
        for (struct feed *feed = gatherer->feeds[i];
             feed < gatherer->feeds[i] + MAX_FEEDS && feed->plot; feed++) {
            if (feed->curve)
                take_curve(feed->plot, first_gpu + i, feed->curve, again);
            settle_rate(gatherer, feed);
            free(feed->curve);
        }
    }
    for (size_t i = 0; i < PLOT_COUNT; i++) {
        if (gatherer->grids[i].cells) {
            sum_grid_take(&gatherer->grids[i], &curve);
            take_curve(&gatherer->plots->all[i], node, &curve, again);
        }
    }
}

static int gather_node(struct gatherer *gatherer, size_t number, bool again, struct err *err)
{
    const struct timeline *timeline = &gatherer->replay->timeline;
    const struct timeline_node *node = &timeline->nodes[number];
    int64_t instants = 2 * timeline->length_us / (node->interval_us ?: SECOND_US);
    bool connected = true;

    if (!(gatherer->feeds = array_new(node->series_count + 1, sizeof(*gatherer->feeds))))
        return err_set(err, ENOMEM, "cannot plot the run");
    for (size_t i = 0; i < PLOT_COUNT; i++) {
        gatherer->grids[i].per_column =
            (size_t)MIN(instants / CURVE_COLUMNS + 1, MAX_CELLS_PER_COLUMN);
        connected = connected && connect_plot(gatherer, node, i);
    }

    int result = connected ? timeline->play(timeline, number, &gatherer->sink, err)
                           : err_set(err, ENOMEM, "cannot plot the run");
    take_curves(gatherer, number, again);
    free(gatherer->feeds);
    return result;
}

static bool prepare(struct plot *plot, const struct measure *measure, const struct summary *summary)
{
    size_t size = measure->kind == SERIES_GPU ? summary->gpu_count : summary->node_count;

    plot->measure = measure;
    plot->limit = NAN;
    for (size_t i = 0; measure->limit && i < size; i++)
        plot->limit = fmax(plot->limit, measure->limit(summary, i));
    for (; size <= PLOT_MAX_LINES && plot->line_count < size; plot->line_count++) {
        plot->lines[plot->line_count].member = plot->line_count;
        curve_clear(&plot->lines[plot->line_count].curve);
    }
    return series_group_init(&plot->group, size);
}

/* Which are outliers is known only once all have been read, so their nodes are read once more. */
static int gather_outliers(struct gatherer *gatherer, struct err *err)
{
    const struct summary *summary = gatherer->replay->report->summary;
    AUTO_FREE bool *wanted = array_new(summary->node_count, sizeof(*wanted));

    for (struct plot *plot = gatherer->plots->all;
         wanted && plot < gatherer->plots->all + PLOT_COUNT; plot++) {
        if (plot_is_crowded(plot))
            series_group_finish(&plot->group);
        for (; plot->line_count < MIN(plot->group.outlier_count, PLOT_OUTLIER_LINES);
             plot->line_count++) {
            size_t member = plot->lines[plot->line_count].member =
                plot->group.outliers[plot->line_count];

            wanted[plot->measure->kind == SERIES_GPU
                       ? (size_t)(summary->gpus[member].node - summary->nodes)
                       : member] = true;
        }
    }
    for (size_t i = 0; wanted && i < summary->node_count; i++)
        if (wanted[i] && gather_node(gatherer, i, true, err) != 0)
            return -1;
    return wanted ? 0 : err_set(err, ENOMEM, "cannot plot the run");
}

static int gather(struct gatherer *gatherer, struct err *err)
{
    const struct summary *summary = gatherer->replay->report->summary;

    for (size_t i = 0; i < PLOT_COUNT; i++) {
        if (!prepare(&gatherer->plots->all[i], &measures[i], summary))
            return err_set(err, ENOMEM, "cannot plot the run");
        gatherer->sink.kinds |= 1U << measures[i].kind;
    }
    for (size_t i = 0; i < summary->node_count && gatherer->replay->timeline.length_us > 0; i++)
        if (gather_node(gatherer, i, false, err) != 0)
            return -1;
    return gather_outliers(gatherer, err);
}

struct plots *plots_gather(const struct replay *replay, struct err *err)
{
    AUTO_FREE struct gatherer *gatherer = array_new(1, sizeof(*gatherer));
    struct plots *plots = array_new(1, sizeof(*plots));

    err_format(err, ENOMEM, "cannot plot the run");
    if (gatherer && plots) {
        gatherer->sink.sample = on_sample;
        gatherer->replay = replay;
        gatherer->plots = plots;
        gatherer->columns_per_us = CURVE_COLUMNS / (double)MAX(replay->timeline.length_us, 1);
        if (gather(gatherer, err) == 0)
            return plots;
    }
    plots_free(plots);
    return NULL;
}

void plots_free(struct plots *plots)
{
    for (size_t i = 0; plots && i < PLOT_COUNT; i++)
        series_group_free(&plots->all[i].group);
    free(plots);
}

struct gpu_label plot_member_name(const struct plot *plot, const struct summary *summary,
                                  size_t member)
{
    struct gpu_label label;

    if (plot->measure->kind != SERIES_GPU)
        text_copy(label.text, sizeof(label.text), summary->nodes[member].name);
    else
        text_format(label.text, sizeof(label.text), "%s%s", summary->node_count > 1 ? "" : "GPU ",
                    summary_gpu_label(summary, &summary->gpus[member]).text);
    return label;
}
