#include "record/thin.h"

#include "base/clock.h"

/* One series, with its rows that have not been sent merged into one. */
struct thin_series {
    enum series_kind kind;
    struct row row;
    bool started;
    int64_t sent_us, last_us;
    struct weighted_sum {
        double sum, us;
    } means[GPU_METRIC_COUNT]; /* of a GPU's metrics that are means over that time */
};

/* Send the series' merged row, if it has one. */
static void send_merged(struct thin *thin, struct thin_series *series)
{
    if (series->row.present == 0)
        return;
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        struct weighted_sum *mean = &series->means[metric];

        if (mean->us > 0)
            series->row.values[gpu_channel_of(metric)] = (uint64_t)(mean->sum / mean->us + 0.5);
        *mean = (struct weighted_sum){0};
    }
    thin->next->row(thin->next, &series->row);
    series->sent_us = series->row.time_us;
    series->row.present = 0;
}

static void add_to_means(struct thin_series *series, const struct row *row)
{
    double elapsed_us = (double)(row->time_us - series->last_us);

    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        struct reading value = row_get(row, gpu_channel_of(metric));

        if (gpu_metrics[metric].fold != FOLD_MEAN || !value.known)
            continue;
        series->means[metric].sum += (double)value.value * elapsed_us;
        series->means[metric].us += elapsed_us;
    }
}

/* Merge a row into the series' own.  The greatest value is right for counters and for peaks
 * alike. */
static void merge(struct thin_series *series, const struct row *row)
{
    bool is_gpu = series->kind == SERIES_GPU;

    for (size_t i = 0; i < schemas[series->kind].channel_count; i++) {
        struct reading value = row_get(&series->row, i);

        if (is_gpu && i == GPU_POWER_MIN_MW)
            reading_keep_min(&value, row_get(row, i));
        else
            reading_keep_max(&value, row_get(row, i));
        row_set(&series->row, i, value);
    }
    if (is_gpu && series->started)
        add_to_means(series, row);
    series->row.series = row->series;
    series->row.time_us = row->time_us;
    series->last_us = row->time_us;
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct thin *thin = (struct thin *)sink;
    struct thin_series *series = idmap_get(&thin->series, row->series);

    if (!series)
        return;
    if (row->present == 0) {
        send_merged(thin, series);
        thin->next->row(thin->next, row);
        idmap_remove(&thin->series, row->series);
        return;
    }
    merge(series, row);
    if (!series->started || row->time_us < thin->eager_until_us ||
        row->time_us - series->sent_us >= thin->interval_us)
        send_merged(thin, series);
    series->started = true;
}

/* Start to merge the rows of a declared series.  Return false if it is left out: it is a process,
 * or memory ran out. */
static bool add_series(struct thin *thin, const json_t *about)
{
    enum series_kind kind = schema_kind_named(json_text_at(about, "kind"));
    uint32_t id = (uint32_t)json_reading_at(about, "id").value;

    if (kind == SERIES_PROCESS)
        return false;

    struct thin_series *series = idmap_add(&thin->series, id, sizeof(*series));
    if (!series)
        return false;
    series->kind = kind;
    return true;
}

static void send_all_merged(struct thin *thin)
{
    for (size_t i = 0; i < thin->series.capacity; i++)
        if (thin->series.slots[i].value)
            send_merged(thin, thin->series.slots[i].value);
}

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct thin *thin = (struct thin *)sink;

    if (type == FRAME_MARK)
        return;
    if (type == FRAME_SERIES && !add_series(thin, body))
        return;
    if (type == FRAME_SUSPENSION) { /* no merged row may reach across its edge */
        send_all_merged(thin);
        thin->eager_until_us =
            MAX(fact_time_us(body, "time_us"), fact_time_us(body, "until_us")) + SECOND_US;
    }
    if (type == FRAME_END) {
        send_all_merged(thin);
        idmap_free(&thin->series);
    }
    thin->next->fact(thin->next, type, body);
}

struct sink *thin_init(struct thin *thin, int64_t interval_us, struct sink *next)
{
    *thin = (struct thin){
        .sink = {.fact = on_fact, .row = on_row},
        .next = next,
        .interval_us = interval_us,
    };
    return &thin->sink;
}
