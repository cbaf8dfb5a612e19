#include "record/encoder.h"

#include <string.h>

/* A reader splits rows between phases with the marks it still remembers, so marks must not get
 * far ahead of the rows they fall among. */
enum { MAX_MARKS_AHEAD_OF_ROWS = 256 };

/* Append a frame with the next sequence number.  A payload that is too large is dropped. */
static void put_frame(struct encoder *encoder, enum frame_type type, const void *data, size_t size)
{
    const struct frame frame = {
        .type = (uint8_t)type,
        .sequence = encoder->sequence,
        .payload = data,
        .size = size,
    };

    if (size > FRAME_MAX_PAYLOAD)
        return;
    frame_append(&encoder->out, &frame);
    encoder->sequence++;
}

static void put_json(struct encoder *encoder, enum frame_type type, const json_t *body)
{
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);

    if (text)
        put_frame(encoder, type, text, strlen(text));
}

static void put_layout(struct encoder *encoder, enum series_kind kind)
{
    const struct series_schema *schema = &schemas[kind];
    json_t *channels = json_array();

    for (size_t i = 0; i < schema->channel_count; i++) {
        struct channel channel = schema_channel(kind, i);
        const char *type = channel.counter ? "counter" : "gauge";

        json_array_append_new(channels, json_pack("{ssssss}", "name", channel.name, "unit",
                                                  channel.unit, "type", type));
    }

    AUTO_JSON json_t *body = json_pack("{ssso}", "kind", schema->name, "channels", channels);
    put_json(encoder, FRAME_LAYOUT, body);
    encoder->layout_sent[kind] = true;
}

/* Prepare for the rows of a series, and write the layout of its kind if it is the first of that. */
static void declare(struct encoder *encoder, json_t *body)
{
    enum series_kind kind = schema_kind_named(json_text_at(body, "kind"));

    if (kind == SERIES_KIND_COUNT)
        return;
    if (!encoder->layout_sent[kind])
        put_layout(encoder, kind);
    delta_declare(&encoder->delta, (uint32_t)json_reading_at(body, "id").value, kind,
                  schemas[kind].channel_count);
    if (kind != SERIES_PROCESS)
        json_array_append(encoder->declarations, body);
}

static void on_fact(struct sink *sink, enum frame_type type, json_t *body)
{
    struct encoder *encoder = (struct encoder *)sink;

    if (type == FRAME_SERIES)
        declare(encoder, body);
    if (type == FRAME_RUN && !encoder->run)
        encoder->run = json_incref(body);
    if (type == FRAME_MARK)
        encoder->marks_ahead_of_rows++;
    if (type == FRAME_END || type == FRAME_ACK ||
        encoder->marks_ahead_of_rows > MAX_MARKS_AHEAD_OF_ROWS)
        encoder_flush(encoder);
    put_json(encoder, type, body);
}

static void forget_declaration(struct encoder *encoder, uint32_t series)
{
    for (size_t i = json_array_size(encoder->declarations); i > 0; i--) {
        const json_t *declaration = json_array_get(encoder->declarations, i - 1);

        if (json_reading_at(declaration, "id").value == series)
            json_array_remove(encoder->declarations, i - 1);
    }
}

static void on_row(struct sink *sink, const struct row *row)
{
    struct encoder *encoder = (struct encoder *)sink;
    uint8_t bytes[DELTA_MAX_ROW_SIZE];

    if (encoder->rows.size + sizeof(bytes) > FRAME_MAX_PAYLOAD)
        encoder_flush(encoder);

    size_t size = delta_encode(&encoder->delta, row, bytes);
    buf_append(&encoder->rows, bytes, size);
    if (row->present == 0)
        forget_declaration(encoder, row->series);
}

void encoder_init(struct encoder *encoder)
{
    *encoder = (struct encoder){
        .sink = {.fact = on_fact, .row = on_row},
        .declarations = json_array(),
    };
}

void encoder_free(struct encoder *encoder)
{
    buf_free(&encoder->out);
    buf_free(&encoder->rows);
    delta_free(&encoder->delta);
    json_decref(encoder->run);
    json_decref(encoder->declarations);
}

void encoder_flush(struct encoder *encoder)
{
    /* A frame that lacks a row would give wrong values for the rows after it. */
    if (encoder->rows.size > 0 && !encoder->rows.failed)
        put_frame(encoder, FRAME_ROWS, encoder->rows.data, encoder->rows.size);
    buf_consume(&encoder->rows, SIZE_MAX);
    encoder->rows.failed = false;
    encoder->marks_ahead_of_rows = 0;
    delta_start_frame(&encoder->delta);
}

void encoder_repeat_declarations(struct encoder *encoder)
{
    if (encoder->run)
        put_json(encoder, FRAME_RUN, encoder->run);
    for (enum series_kind kind = 0; kind < SERIES_KIND_COUNT; kind++)
        if (encoder->layout_sent[kind])
            put_layout(encoder, kind);
    for (size_t i = 0; i < json_array_size(encoder->declarations); i++)
        put_json(encoder, FRAME_SERIES, json_array_get(encoder->declarations, i));
}
