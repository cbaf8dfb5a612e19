#include "convert/logs/smi_lines.h"

#include "convert/logs/prefix.h"
#include "convert/logs/smi_pieces.h"

/* Take a timestamp off the piece, and then any label, as from `pdsh ... | ts`. */
static void take_stamp(struct smi_lines *log, struct piece *piece)
{
    piece->stamp = prefix_take_stamp(&log->prefixes, &piece->text);
    if (piece->stamp.size > 0 && piece->label.size == 0)
        piece->label = prefix_take_label(&piece->text);
}

/* Take the piece if it is anything that we read.  The results are those of
 * smi_table_try_whole_row(). */
static int try_piece(struct smi_lines *log, struct piece piece, struct err *err)
{
    struct piece stamped = piece;
    int result = smi_writers_try_display(log, piece, err);

    if (result != 0)
        return result;
    take_stamp(log, &stamped);

    /* In "10:00:03,300", what looks like a fraction of a second may be a row's last cell. */
    if (stamped.stamp.size > 0 && stamped.text.size == 0) {
        if (memchr(stamped.stamp.at, ',', stamped.stamp.size))
            result = smi_tables_try(log, &piece, &piece, err);
        if (result == 0 && smi_writers_keep_stamp(log, &stamped, err) != 0)
            return -1;
        if (result < 0)
            return -1;
        return 1;
    }
    if (stamped.stamp.size > 0)
        result = smi_writers_try_display(log, stamped, err);
    if (result == 0)
        result = smi_tables_try(log, &piece, &stamped, err);
    if (result == 0)
        result = smi_tables_try_header(log, &stamped, err);
    return result;
}

/* Take a line that is not the plain next row.  This is never inlined, to keep the usual path short.
 */
__attribute__((noinline)) static int take_unusual(struct smi_lines *log, struct piece piece,
                                                  struct err *err)
{
    int result = 0;

    prefix_take_progress(&piece.text);
    if (piece.text.size > 0)
        result = try_piece(log, piece, err);

    struct piece tail = piece;
    if (result == 0 && prefix_take_other_text(&tail.text))
        result = try_piece(log, tail, err);
    if (result != 0)
        return MIN(result, 0);
    if (log->table_count == 0)
        return smi_strays_keep_early(log, &piece, err);
    return smi_strays_skip(log, &piece, err);
}

static int take_line(struct smi_lines *log, const struct line *line, struct err *err)
{
    struct piece piece = {
        .line = line, .text = line->text, .label = SLICE_EMPTY, .stamp = SLICE_EMPTY};
    struct smi_table *table = log->tables[0];
    int result = 0;

    /* Most lines start with nvidia-smi's "2026/", and are spared the search for a label. */
    if (line->text.size <= 4 || line->text.at[4] != '/')
        piece.label = prefix_take_label(&piece.text);

    /* srun labels what follows a newline, and not what follows a progress bar's carriage return. */
    if (piece.label.size > 0)
        kept_text_set(&log->label, piece.label);
    else if (line->overprints)
        piece.label = kept_slice(&log->label);
    else
        log->label.size = 0;

    if (table && table->rows > 0 && !table->is_prefixed) {
        result = smi_table_try_whole_row(log, table, &piece, err);
    } else if (table && table->rows > 0) {
        struct piece stamped = piece;

        take_stamp(log, &stamped);
        if (stamped.stamp.size > 0 && stamped.text.size > 0)
            result = smi_table_try(log, table, &stamped, err);
    }
    if (result != 0)
        return MIN(result, 0);
    return take_unusual(log, piece, err);
}

/* Take the lines that were kept while there was no header. */
static int take_early_lines(struct smi_lines *log, struct err *err)
{
    AUTO_BUF struct buf early = log->early;
    size_t at = 0;

    log->early = (struct buf){0};
    log->early_rows = 0;
    while (at < early.size) {
        struct line line;

        memcpy(&line, early.data + at, sizeof(line));
        line.text.at = early.data + at + sizeof(line);
        at += sizeof(line) + line.text.size;
        if (take_line(log, &line, err) != 0)
            return -1;
    }
    return 0;
}

int smi_lines_take(struct smi_lines *log, const struct line *line, struct err *err)
{
    if (take_line(log, line, err) != 0)
        return -1;
    if (line->unfinished)
        smi_sources_take_tear(&log->sources, line->number);
    if (log->early_rows == 0)
        return 0;
    if (log->table_count > 0)
        return take_early_lines(log, err);

    const struct smi_source *best = smi_sources_best(&log->sources);
    if (log->early.size > MAX_EARLY_BYTES && !(best && smi_source_is_a_log(best)))
        return smi_lines_refuse_headless(log, err);
    return 0;
}

int smi_lines_begin(struct smi_lines *log, struct err *err)
{
    log->writer_numbers = json_object();
    display_layout(FORMAT_TABLE, &log->displays[0]);
    display_layout(FORMAT_DETAILS, &log->displays[FORMAT_DETAILS - FORMAT_TABLE]);
    if (!options_of(log)->columns)
        return 0;
    return smi_tables_take_columns(log, err);
}

void smi_lines_free(struct smi_lines *log)
{
    smi_sources_free(&log->sources);
    smi_tables_free(log);
    for (size_t i = 0; i < log->writer_count; i++)
        free(log->writers[i]);
    free(log->writers);
    json_decref(log->writer_numbers);
    buf_free(&log->early);
}
