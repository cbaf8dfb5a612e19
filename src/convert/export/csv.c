/* This file writes CSV with a row for each series and interval.  The columns are an interface: add
 * freely, but never rename one. */
#include "convert/export/export.h"

#include <math.h>

#include "base/datetime.h"
#include "base/escape.h"

struct csv {
    struct timeline_sink sink;
    const struct timeline *timeline;
    struct output *output;
    struct csv_column {
        enum quantity quantity;
        int decimals;
    } columns[QUANTITY_COUNT];
    size_t column_count;
    int64_t second; /* that `date` shows */
    struct label date;
};

static void put_text(struct buf *out, const char *text)
{
    buf_puts(out, ",");
    if (*text)
        escape_csv(out, text);
}

static void put_number(struct buf *out, double number, int decimals)
{
    buf_puts(out, ",");
    if (isfinite(number))
        buf_decimal(out, number, decimals);
}

/* Return the name of the phase at this time, or "" if there is none. */
static const char *phase_at(const struct timeline *timeline, int64_t time_us)
{
    size_t low = 0;
    size_t high = timeline->phase_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (timeline->phases[middle].from_us <= time_us)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0 && time_us <= timeline->phases[low - 1].to_us)
        return timeline->phases[low - 1].name;
    return "";
}

/* Append the three cells of time that start a row.  The first is empty if the run's date is
 * unknown. */
static void put_time(struct csv *csv, const struct sample *sample)
{
    struct buf *out = &csv->output->text;
    int64_t unix_us = csv->timeline->start_unix_us + sample->to_us + MS_US / 2;

    if (csv->timeline->start_unix_us >= 0) {
        if (unix_us / SECOND_US != csv->second)
            csv->date = datetime_label(unix_us);
        csv->second = unix_us / SECOND_US;
        buf_printf(out, "%s.%03d", csv->date.text, (int)(unix_us % SECOND_US / MS_US));
    }
    put_number(out, clock_seconds(sample->to_us), 6);
    put_number(out, clock_seconds(sample->to_us - sample->from_us), 6);
}

/* Append the cells of a series' task, pid and GPU index.  Those that do not apply to it are
 * empty. */
static void put_ids(struct buf *out, const struct timeline_series *series)
{
    double task = NAN;
    double pid = NAN;
    double gpu_index = NAN;

    if (series->kind == SERIES_TASK || series->kind == SERIES_PROCESS)
        task = (double)series->number;
    if (series->kind == SERIES_PROCESS)
        pid = json_real_at(series->about, "pid");
    if (series->kind == SERIES_GPU)
        gpu_index = (double)series->number;
    put_number(out, task, 0);
    put_number(out, pid, 0);
    put_number(out, gpu_index, 0);
}

static void put_row(struct timeline_sink *sink, const struct timeline_series *series,
                    const struct sample *sample)
{
    struct csv *csv = (struct csv *)sink;
    struct buf *out = &csv->output->text;

    if (!output_drain(csv->output))
        return;
    put_time(csv, sample);
    put_text(out, series->node->name);
    put_text(out, schemas[series->kind].name);
    put_text(out, series->name);
    put_text(out, phase_at(csv->timeline, (sample->from_us + sample->to_us) / 2));
    put_text(out, export_step_name(series));
    put_ids(out, series);
    put_text(out, json_text_at(series->about, "uuid"));
    put_text(out, json_text_at(series->about, "covers"));
    for (size_t i = 0; i < csv->column_count; i++)
        put_number(out, sample->of[csv->columns[i].quantity], csv->columns[i].decimals);
    buf_puts(out, "\n");
}

/* Give a quantity the next column and write its heading, unless it has one, or none of the chosen
 * series has the quantity. */
static void add_column(struct csv *csv, enum quantity quantity)
{
    struct quantity_spec spec = quantity_spec(quantity);

    if (!spec.name || !(spec.kinds & csv->sink.kinds))
        return;
    for (size_t i = 0; i < csv->column_count; i++)
        if (csv->columns[i].quantity == quantity)
            return;
    csv->columns[csv->column_count++] =
        (struct csv_column){.quantity = quantity, .decimals = spec.decimals};
    put_text(&csv->output->text, spec.name);
}

/* Scripts count columns, so none may move.  A metric that is not placed here comes last. */
static void add_columns(struct csv *csv)
{
    const enum quantity leading[] = {
        Q_ENERGY,
        Q_POWER,
        Q_POWER_MIN,
        Q_POWER_MAX,
        Q_BUSY,
        Q_GPU_MEMORY,
        Q_JOB_GPU_MEMORY,
        quantity_of(GPU_METRIC_TEMPERATURE),
        quantity_of(GPU_METRIC_CLOCK),
        quantity_of(GPU_METRIC_MEMORY_CLOCK),
    };

    for (size_t i = 0; i < COUNT_OF(leading); i++)
        add_column(csv, leading[i]);
    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++)
        add_column(csv, quantity);
}

int export_csv(const struct timeline *timeline, unsigned kinds, struct output *output,
               struct err *err)
{
    struct csv csv = {
        .sink = {.sample = put_row, .kinds = kinds},
        .timeline = timeline,
        .output = output,
        .second = -1,
    };

    buf_puts(&output->text, "time_utc,elapsed_seconds,interval_seconds,node,series,name,phase,step,"
                            "task,pid,gpu_index,gpu_uuid,covers");
    add_columns(&csv);
    buf_puts(&output->text, "\n");
    for (size_t node = 0; node < timeline->node_count; node++) {
        if (!output_drain(output))
            break;
        if (timeline->play(timeline, node, &csv.sink, err) != 0)
            return -1;
    }
    return 0;
}
