#include "record/decoder.h"

#include <string.h>

void decoder_init(struct decoder *decoder, struct sink *sink)
{
    *decoder = (struct decoder){.sink = sink};
}

/* Return our index for a channel of a file's layout, or MAX_CHANNELS if we have none with that name
 * and unit. */
static uint8_t our_channel(enum series_kind kind, const json_t *theirs)
{
    for (size_t i = 0; i < schemas[kind].channel_count; i++) {
        struct channel ours = schema_channel(kind, i);

        if (strcmp(ours.name, json_text_at(theirs, "name")) == 0 &&
            strcmp(ours.unit, json_text_at(theirs, "unit")) == 0)
            return (uint8_t)i;
    }
    return MAX_CHANNELS;
}

/* Match a file's channels for one kind of series to ours.  Only the first layout of a kind
 * counts. */
static void take_layout(struct decoder *decoder, const json_t *body)
{
    enum series_kind kind = schema_kind_named(json_text_at(body, "kind"));
    const json_t *channels = json_object_get(body, "channels");

    if (kind == SERIES_KIND_COUNT || decoder->layouts[kind].channel_count > 0)
        return;

    struct decoder_layout *layout = &decoder->layouts[kind];
    layout->channel_count = MIN(json_array_size(channels), MAX_CHANNELS);
    layout->in_our_order = true;
    for (size_t i = 0; i < layout->channel_count; i++) {
        layout->ours[i] = our_channel(kind, json_array_get(channels, i));
        if (layout->ours[i] != i)
            layout->in_our_order = false;
    }
}

/* Declare the series of a FRAME_SERIES.  Return false if it is declared already, or cannot be
 * read. */
static bool declare_series(struct decoder *decoder, const json_t *body)
{
    enum series_kind kind = schema_kind_named(json_text_at(body, "kind"));
    struct reading id = json_reading_at(body, "id");

    if (kind == SERIES_KIND_COUNT || !id.known || id.value > UINT32_MAX)
        return false;

    size_t channel_count = decoder->layouts[kind].channel_count;
    if (channel_count == 0)
        return false;
    return delta_declare(&decoder->delta, (uint32_t)id.value, kind, channel_count);
}

/* Pass on the fact in a frame.  Return false if the frame holds no JSON object. */
static bool take_fact(struct decoder *decoder, const struct frame *frame)
{
    AUTO_JSON json_t *body = json_parse((const char *)frame->payload, frame->size, 0, NULL);

    if (!json_is_object(body))
        return false;
    if (frame->type == FRAME_LAYOUT) {
        take_layout(decoder, body);
        return true;
    }
    if (frame->type == FRAME_SERIES && !declare_series(decoder, body))
        return true;
    decoder->sink->fact(decoder->sink, frame->type, body);
    return true;
}

/* Pass on a row, with its channels moved from the file's order to ours. */
static void deliver_row(struct decoder *decoder, enum series_kind kind, const struct row *stored)
{
    const struct decoder_layout *layout = &decoder->layouts[kind];
    struct row row;

    if (layout->in_our_order && stored->present >> layout->channel_count == 0) {
        decoder->sink->row(decoder->sink, stored);
        return;
    }
    row.series = stored->series;
    row.time_us = stored->time_us;
    row.present = 0;
    for (size_t i = 0; i < layout->channel_count; i++)
        if (layout->ours[i] != MAX_CHANNELS)
            row_set(&row, layout->ours[i], row_get(stored, i));

    /* A row with only channels that we do not know must not read as the series' end. */
    if (row.present != 0 || stored->present == 0)
        decoder->sink->row(decoder->sink, &row);
}

/* Pass on the rows in a frame.  Return false at the first that is malformed. */
static bool take_rows(struct decoder *decoder, const struct frame *frame)
{
    const uint8_t *at = frame->payload;
    const uint8_t *end = at + frame->size;

    delta_start_frame(&decoder->delta);
    while (at < end) {
        enum series_kind kind;
        struct row row;

        if (!delta_decode(&decoder->delta, &at, end, &row, &kind))
            return false;
        if (kind != SERIES_KIND_COUNT)
            deliver_row(decoder, kind, &row);
    }
    return true;
}

/* Pass on the events of a sound frame, and count the damage that came before it. */
static void take_frame(struct decoder *decoder, const struct frame *frame)
{
    uint32_t missing = frame->sequence - decoder->next_sequence;

    decoder->damage.skipped_bytes += decoder->pending_skipped;
    decoder->pending_skipped = 0;
    if (missing > INT32_MAX)
        return; /* seen before: NFS can repeat an append */
    decoder->next_sequence = frame->sequence + 1;
    decoder->damage.lost_frames += missing;
    if (frame->type == 0 || frame->type >= FRAME_TYPE_END)
        return;
    if (decoder->skipped_types & 1U << frame->type)
        return;

    bool readable;
    if (frame->type == FRAME_ROWS)
        readable = take_rows(decoder, frame);
    else
        readable = take_fact(decoder, frame);
    if (!readable)
        decoder->damage.lost_frames++;
}

/* Take every whole frame out of the pending bytes.  With `at_end`, no more will come. */
static void drain(struct decoder *decoder, bool at_end)
{
    const uint8_t *data = (const uint8_t *)buf_text(&decoder->pending);
    size_t used = 0;

    for (;;) {
        struct frame frame;
        size_t skipped;
        bool found =
            frame_find(data + used, decoder->pending.size - used, at_end, &frame, &skipped);

        used += skipped;
        decoder->pending_skipped += skipped;
        if (!found)
            break;
        take_frame(decoder, &frame);
        used += FRAME_HEADER_SIZE + frame.size;
    }
    buf_consume(&decoder->pending, used);
}

void decoder_feed(struct decoder *decoder, const void *data, size_t size)
{
    buf_append(&decoder->pending, data, size);
    drain(decoder, false);
}

void decoder_finish(struct decoder *decoder)
{
    drain(decoder, true);
    buf_free(&decoder->pending);
    delta_free(&decoder->delta);
}
