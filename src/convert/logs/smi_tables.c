/* This file takes the headers of a log, and the rows that fit them. */
#include "convert/logs/smi_pieces.h"

#include <inttypes.h>

#include "base/memory.h"
#include "convert/logs/prefix.h"

/* --columns is tried with each of these.  Semicolons and tabs come before commas, which may be
 * decimal. */
#define SEPARATORS ";\t|, "

/* Return true if the current row, in which the file ends, seems to have lost part of its last cell.
 * The file may just lack its last line end. */
static bool seems_cut(const struct smi_lines *log, const struct smi_table *table)
{
    struct slice cell = log->row.cells.of[log->row.cells.count - 1];

    if (cell.size >= table->last_cell_size)
        return false;
    if (cell.size <= 2)
        return true;

    /* nvidia-smi's own forms show when a cell is whole: two decimals, a unit or a bracket. */
    const char *end = cell.at + cell.size;
    bool has_decimals = end[-3] == '.' || end[-3] == ',';
    return !has_decimals && !strchr("W%Bz]", end[-1]);
}

/* Return the table's source for rows with this timing, or NULL if memory runs out. */
static inline struct smi_source *source_of(struct smi_lines *log, struct smi_table *table,
                                           enum smi_timing timing)
{
    if (table->source && table->source->timing == timing)
        return table->source;
    table->source = smi_sources_get(&log->sources, table->layout.format, timing);
    if (table->source)
        smi_source_take_layout(table->source, &table->layout);
    return table->source;
}

/* Give the current row, which has its time in `entry`, to the table's latest source. */
static inline int give_row(struct smi_lines *log, struct smi_table *table, const struct line *line,
                           struct smi_entry *entry, struct err *err)
{
    if (!table->source)
        return out_of_memory(err);
    if (line->unfinished && seems_cut(log, table)) {
        log->cut_line = line->number;
        return 1;
    }

    /* Unless the table has had names from its start, "loss: " is other output before a row. */
    if (entry->label.size > 0 && !table->has_names && !label_is_task(entry->label)) {
        if (table->rows > 0)
            entry->label = SLICE_EMPTY;
        table->has_names = table->rows == 0;
    }
    table->rows++;
    table->last_line = line->number;
    table->last_us = entry->time_us;
    table->last_cell_size = log->row.cells.of[log->row.cells.count - 1].size;
    if (smi_source_add(table->source, entry, err) != 0)
        return -1;
    return 1;
}

/* Give the current row the time of `stamp`, and then to its source.  The results are those of
 * smi_table_try(). */
static inline int give_stamped_row(struct smi_lines *log, struct smi_table *table,
                                   const struct line *line, enum smi_timing timing,
                                   struct slice stamp, struct smi_entry *entry, struct err *err)
{
    struct smi_source *source = source_of(log, table, timing);

    if (!source)
        return out_of_memory(err);
    if (!stamps_read(&source->nodes.stamps, stamp, &entry->time_us) || entry->time_us < 0)
        return 0;
    if (!source->nodes.stamps.latest.has_seconds) {
        entry->time_us = -1;
        if (source_of(log, table, TIMING_NONE))
            table->source->lacks_seconds = true;
    }
    return give_row(log, table, line, entry, err);
}

static inline struct smi_entry entry_of(const struct smi_lines *log, const struct piece *piece)
{
    return (struct smi_entry){
        .row = &log->row,
        .label = piece->label,
        .time_us = -1,
        .line = piece->line->number,
        .stamp_line = piece->line->number,
    };
}

/* Give the current row, whose table has no column for the time, to its source. */
static int give_bare_row(struct smi_lines *log, struct smi_table *table, const struct piece *piece,
                         struct err *err)
{
    struct smi_entry entry = entry_of(log, piece);

    if (!log->row.known)
        return 0;

    /* With one column, "loss: 0.25" would pass for a node's row. */
    if (table->layout.column_count == 1 && piece->label.size > 0 && !table->has_names &&
        !label_is_task(piece->label))
        return 0;
    if (piece->stamp.size > 0 && smi_writers_keep_stamp(log, piece, err) != 0)
        return -1;

    const struct smi_writer *writer = smi_writers_find(log, piece->label);
    if (options_of(log)->interval_us || !writer || writer->stamp_line == 0) {
        source_of(log, table, TIMING_NONE);
        return give_row(log, table, piece->line, &entry, err);
    }
    entry.stamp_line = writer->stamp_line;
    return give_stamped_row(log, table, piece->line, TIMING_STAMP, kept_slice(&writer->stamp),
                            &entry, err);
}

/* Return true if a valid timestamp is one of nvidia-smi's own, of which every row has one. */
static inline bool seems_query_stamp(struct slice stamp)
{
    return stamp.size == strlen("2026/07/14 10:00:00.000") && stamp.at[4] == '/';
}

int smi_table_try_whole_row(struct smi_lines *log, struct smi_table *table,
                            const struct piece *piece, struct err *err)
{
    struct smi_entry entry = entry_of(log, piece);
    char room[DATETIME_MAX_SIZE];

    log->row.layout = &table->layout;
    smi_row_split(&log->row, piece->text);
    if (!smi_row_read(&log->row))
        return 0;
    if (!(table->layout.fields & SMI_ANY_TIME))
        return give_bare_row(log, table, piece, err);
    if (table->layout.fields & SMI_BIT(SMI_ELAPSED)) {
        if (!(log->row.known & SMI_BIT(SMI_ELAPSED)))
            return 0;
        entry.time_us = (int64_t)log->row.numbers[SMI_ELAPSED] * MS_US;
        source_of(log, table, TIMING_ELAPSED);
        return give_row(log, table, piece->line, &entry, err);
    }

    struct slice stamp = own_stamp(log, room);
    int result = give_stamped_row(log, table, piece->line, TIMING_COLUMN, stamp, &entry, err);
    if (result > 0)
        table->may_share_time = !seems_query_stamp(stamp);
    return result;
}

/* Take the piece if it is a row but for its first cell, the timestamp.  That may be the piece's
 * prefix, or stand on a line above.  In `echo "$(date), $(nvidia-smi ...)"` it is that of the row
 * before.  The results are those of smi_table_try_whole_row(). */
static int try_row_without_time(struct smi_lines *log, struct smi_table *table,
                                const struct piece *piece, struct err *err)
{
    const struct smi_writer *writer = smi_writers_find(log, piece->label);
    bool follows_row = table->may_share_time && table->last_line + 1 == piece->line->number;
    bool has_line_above = writer && writer->stamp_line > 0 && !table->may_share_time &&
                          (table->rows == 0 || table->source->timing == TIMING_STAMP);
    struct smi_entry entry = entry_of(log, piece);

    if (piece->stamp.size == 0 && !follows_row && !has_line_above)
        return 0;
    log->row.layout = &table->layout;
    smi_row_split(&log->row, piece->text);
    smi_row_prepend(&log->row, piece->stamp);
    if (!smi_row_read(&log->row) || !log->row.known)
        return 0;
    if (piece->stamp.size > 0) {
        table->may_share_time = true;
        return give_stamped_row(log, table, piece->line, TIMING_COLUMN, piece->stamp, &entry, err);
    }
    if (follows_row) {
        entry.time_us = table->last_us;
        return give_row(log, table, piece->line, &entry, err);
    }
    entry.stamp_line = writer->stamp_line;
    return give_stamped_row(log, table, piece->line, TIMING_STAMP, kept_slice(&writer->stamp),
                            &entry, err);
}

int smi_table_try(struct smi_lines *log, struct smi_table *table, const struct piece *piece,
                  struct err *err)
{
    const struct smi_layout *layout = &table->layout;
    bool starts_with_time = layout_starts_with(layout, SMI_BIT(SMI_TIME));
    int result = 0;

    if (layout->column_count > 2 && !memchr(piece->text.at, layout->separator, piece->text.size))
        return 0;
    if (!table->is_prefixed || !starts_with_time)
        result = smi_table_try_whole_row(log, table, piece, err);
    if (result == 0 && starts_with_time)
        result = try_row_without_time(log, table, piece, err);
    if (result == 0 && table->is_prefixed && starts_with_time)
        result = smi_table_try_whole_row(log, table, piece, err);
    if (result > 0)
        table->is_prefixed = piece->stamp.size > 0;
    return result;
}

static void bring_forward(struct smi_lines *log, size_t place)
{
    struct smi_table *table = log->tables[place];

    memmove(log->tables + 1, log->tables, place * sizeof(void *));
    log->tables[0] = table;
}

static void free_table(struct smi_table *table)
{
    buf_free(&table->header);
    free(table);
}

/* Take either piece as a row of the table.  A timestamp must not pass for the start of a first cell
 * that may hold any text. */
static int try_either(struct smi_lines *log, struct smi_table *table, const struct piece *whole,
                      const struct piece *stamped, struct err *err)
{
    const struct piece *order[] = {stamped, whole};

    if (stamped->stamp.size == 0)
        return smi_table_try(log, table, whole, err);
    if (layout_starts_with(&table->layout, SMI_ANY_TIME)) {
        order[0] = whole;
        order[1] = stamped;
    }

    int result = smi_table_try(log, table, order[0], err);
    if (result != 0)
        return result;
    return smi_table_try(log, table, order[1], err);
}

int smi_tables_try(struct smi_lines *log, const struct piece *whole, const struct piece *stamped,
                   struct err *err)
{
    for (size_t i = 0; i < log->table_count; i++) {
        int result = try_either(log, log->tables[i], whole, stamped, err);

        if (result == 0)
            continue;
        bring_forward(log, i);

        /* The first row that fits --columns settles the separator. */
        while (options_of(log)->columns && log->table_count > 1) {
            log->table_count--;
            free_table(log->tables[log->table_count]);
        }
        return result;
    }
    return 0;
}

/* Put a table first in the list, in place of the one that was used longest ago if need be. */
static int add_table(struct smi_lines *log, const struct smi_layout *layout, struct slice header,
                     struct err *err)
{
    struct smi_table *table = array_new(1, sizeof(*table));

    if (!table)
        return out_of_memory(err);
    table->layout = *layout;
    buf_append(&table->header, header.at, header.size);
    if (log->table_count == SMI_MAX_TABLES)
        free_table(log->tables[SMI_MAX_TABLES - 1]);
    else
        log->table_count++;
    log->tables[log->table_count - 1] = table;
    bring_forward(log, log->table_count - 1);
    return 0;
}

static bool is_its_header(const struct smi_table *table, struct slice text)
{
    return text.size > 0 && table->header.size == text.size &&
           memcmp(table->header.data, text.at, text.size) == 0;
}

/* Bring forward the table whose header the text is, or add it.  Return 1 if there is such a table,
 * 0 if the text is no header, and -1 for a header that cannot be used. */
static int find_table(struct smi_lines *log, const struct piece *piece, struct err *err)
{
    struct smi_layout layout;

    for (size_t i = 0; i < log->table_count; i++) {
        if (is_its_header(log->tables[i], piece->text)) {
            bring_forward(log, i);
            return 1;
        }
    }

    int found = layout_of_header(piece->text, &log->row.cells, &layout, err);
    if (options_of(log)->columns)
        return found != 0;
    if (found < 0)
        return err_wrap(err, "line %" PRIu64, piece->line->number);
    if (found == 0)
        return 0;
    if (layout.fields & SMI_BIT(SMI_PID)) {
        log->saw_processes = true;
        return 0;
    }
    if (add_table(log, &layout, piece->text, err) != 0)
        return -1;
    return 1;
}

int smi_tables_try_header(struct smi_lines *log, const struct piece *piece, struct err *err)
{
    if (piece->line->unfinished && log->table_count > 0)
        return 0;

    int found = find_table(log, piece, err);
    if (found <= 0)
        return found;
    if (piece->label.size > 0 && !label_is_task(piece->label))
        log->tables[0]->has_names = true;
    smi_sources_take_header(&log->sources, log->tables[0]->layout.format, piece->label);
    if (piece->stamp.size > 0 && smi_writers_keep_stamp(log, piece, err) != 0)
        return -1;
    return 1;
}

int smi_tables_take_columns(struct smi_lines *log, struct err *err)
{
    struct smi_layout layout;

    if (layout_of_columns(options_of(log)->columns, &log->row.cells, &layout, err) != 0)
        return err_wrap(err, "--columns");
    for (size_t i = strlen(SEPARATORS); i > 0; i--) {
        layout.separator = SEPARATORS[i - 1];

        /* A lone reading has no separator, and its comma is decimal. */
        if (layout.column_count == 1 && layout.separator != ';')
            continue;
        if (add_table(log, &layout, SLICE_EMPTY, err) != 0)
            return -1;
    }
    return 0;
}

void smi_tables_free(struct smi_lines *log)
{
    for (size_t i = 0; i < log->table_count; i++)
        free_table(log->tables[i]);
}
