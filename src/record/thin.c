#include "record/thin.h"

struct held {
    enum series_kind kind;
    struct row row;
    bool started;
    int64_t sent_us, last_us;
    double busy_sum, busy_us;
};

static void send_held(struct thin *thin, struct held *held)
{
    if (held->row.present == 0)
        return;
    if (held->busy_us > 0)
        held->row.values[GPU_BUSY_PERCENT] = (uint64_t)(held->busy_sum / held->busy_us + 0.5);
    thin->next->row(thin->next, &held->row);
    held->sent_us = held->row.time_us;
    held->row.present = 0;
    held->busy_sum = held->busy_us = 0;
}

/* The greatest is right for counters and for peaks alike. */
static void merge(struct held *held, const struct row *row)
{
    bool is_gpu = held->kind == SERIES_GPU;
    struct reading busy = is_gpu ? row_get(row, GPU_BUSY_PERCENT) : (struct reading){0};

    for (size_t i = 0; i < schemas[held->kind].channel_count; i++) {
        struct reading value = row_get(&held->row, i);

        (is_gpu && i == GPU_POWER_MIN_MW ? reading_keep_min : reading_keep_max)(&value,
                                                                                row_get(row, i));
        row_set(&held->row, i, value);
    }
    if (busy.known && held->started) {
        held->busy_sum += (double)busy.value * (double)(row->time_us - held->last_us);
        held->busy_us += (double)(row->time_us - held->last_us);
    }
    held->row.series = row->series;
    held->row.time_us = held->last_us = row->time_us;
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct thin *thin = (struct thin *)sink;
    struct held *held = idmap_get(&thin->series, row->series);

    if (held && row->present == 0) {
        send_held(thin, held);
        thin->next->row(thin->next, row);
        idmap_remove(&thin->series, row->series);
    } else if (held) {
        merge(held, row);
        if (!held->started || row->time_us - held->sent_us >= thin->interval_us)
            send_held(thin, held);
        held->started = true;
    }
}

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct thin *thin = (struct thin *)sink;

    if (type == FRAME_SERIES) {
        enum series_kind kind = schema_kind_named(json_text_at(body, "kind"));
        uint32_t id = (uint32_t)json_reading_at(body, "id").value;
        struct held *held =
            kind == SERIES_PROCESS ? NULL : idmap_add(&thin->series, id, sizeof(*held));

        if (!held)
            return;
        held->kind = kind;
    }
    for (size_t i = 0; type == FRAME_END && i < thin->series.capacity; i++)
        if (thin->series.slots[i].value)
            send_held(thin, thin->series.slots[i].value);
    if (type == FRAME_END)
        idmap_free(&thin->series);
    if (type != FRAME_MARK)
        thin->next->fact(thin->next, type, body);
}

struct sink *thin_init(struct thin *thin, int64_t interval_us, struct sink *next)
{
    *thin = (struct thin){.sink = {on_fact, on_row}, .next = next, .interval_us = interval_us};
    return &thin->sink;
}
