/* This file keeps what each node or task of a log has written: its latest timestamp, and the lines
 * of its display. */
#include "convert/logs/smi_pieces.h"

#include "base/memory.h"

struct smi_writer *smi_writers_find(struct smi_lines *log, struct slice label)
{
    char key[KEPT_TEXT_SIZE];

    if (!log->writer || kept_text_is(&log->writer->label, label))
        return log->writer;

    struct reading number =
        json_reading_at(log->writer_numbers, slice_copy(key, sizeof(key), label));
    if (!number.known)
        return NULL;
    log->writer = log->writers[number.value];
    return log->writer;
}

/* Return the writer with this label, which is added if need be, or NULL on failure. */
static struct smi_writer *get_writer(struct smi_lines *log, struct slice label, struct err *err)
{
    struct smi_writer *writer = smi_writers_find(log, label);
    struct smi_writer **place = NULL;

    if (writer)
        return writer;
    if (log->writer_count == SMI_MAX_NODES) {
        err_format(err, 0, "it has more nodes and runs than the limit of %d", SMI_MAX_NODES);
        return NULL;
    }
    writer = array_new(1, sizeof(*writer));
    if (writer)
        place = array_push(&log->writers, &log->writer_count, sizeof(void *));
    if (!place) {
        free(writer);
        out_of_memory(err);
        return NULL;
    }
    *place = writer;
    log->writer = writer;
    kept_text_set(&writer->label, label);
    json_object_set_new(log->writer_numbers, writer->label.text,
                        json_integer((json_int_t)log->writer_count - 1));
    return writer;
}

static void set_stamp(struct smi_writer *writer, const struct piece *piece)
{
    kept_text_set(&writer->stamp, piece->stamp);
    writer->stamp_line = piece->line->number;
}

int smi_writers_keep_stamp(struct smi_lines *log, const struct piece *piece, struct err *err)
{
    struct smi_writer *writer = get_writer(log, piece->label, err);

    if (!writer)
        return -1;
    set_stamp(writer, piece);
    return 0;
}

/* Give the GPU that the writer's display has gathered to its source. */
static int give_display_row(struct smi_lines *log, struct smi_writer *writer, struct err *err)
{
    const struct smi_layout *layout = &log->displays[writer->display.format - FORMAT_TABLE];
    enum smi_timing timing = TIMING_STAMP;
    struct smi_entry entry = {
        .row = &log->row,
        .label = kept_slice(&writer->label),
        .time_us = -1,
        .line = writer->gpu_line,
        .stamp_line = writer->gpu_stamp_line,
    };

    log->row.layout = layout;
    display_give_gpu(&writer->display, &log->row.cells);
    if (!smi_row_read(&log->row)) {
        log->other_lines++;
        return 0;
    }
    if (entry.stamp_line == 0) {
        timing = TIMING_NONE;
        entry.stamp_line = entry.line;
    }

    struct smi_source *source = smi_sources_get(&log->sources, layout->format, timing);
    if (!source)
        return out_of_memory(err);
    if (timing == TIMING_STAMP &&
        !stamps_read(&source->nodes.stamps, kept_slice(&writer->gpu_stamp), &entry.time_us)) {
        log->other_lines++;
        return 0;
    }
    return smi_source_add(source, &entry, err);
}

int smi_writers_try_display(struct smi_lines *log, struct piece piece, struct err *err)
{
    struct smi_writer *writer = smi_writers_find(log, piece.label);

    while (piece.text.size > 0 && piece.text.at[piece.text.size - 1] == ' ')
        piece.text.size--;
    if (options_of(log)->columns || (!writer && !display_may_begin(piece.text)))
        return 0;
    writer = get_writer(log, piece.label, err);
    if (!writer)
        return -1;

    /* A value that the file ends in may have lost its last digits. */
    if (piece.line->unfinished && piece.text.size > 0 &&
        is_digit(piece.text.at[piece.text.size - 1]))
        return 0;

    enum display_line kind = display_take(&writer->display, &piece.text, &log->row.cells);
    if (kind == DISPLAY_GPU_ENDED) {
        if (give_display_row(log, writer, err) != 0)
            return -1;
        kind = display_take(&writer->display, &piece.text, &log->row.cells);
    }
    if (kind == DISPLAY_STAMP) {
        piece.stamp = piece.text;
        set_stamp(writer, &piece);
    } else if (kind == DISPLAY_GPU) {
        writer->gpu_stamp = writer->stamp;
        writer->gpu_stamp_line = writer->stamp_line;
        writer->gpu_line = piece.line->number;
    } else if (kind == DISPLAY_GPU_ENDS && give_display_row(log, writer, err) != 0) {
        return -1;
    }
    return kind != DISPLAY_OTHER;
}

int smi_lines_end(struct smi_lines *log, struct err *err)
{
    for (size_t i = 0; i < log->writer_count; i++) {
        struct smi_writer *writer = log->writers[i];

        if (writer->display.has_gpu && writer->display.format == FORMAT_DETAILS &&
            give_display_row(log, writer, err) != 0)
            return -1;
    }
    return 0;
}
