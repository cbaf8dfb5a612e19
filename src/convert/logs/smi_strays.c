/* This file judges the lines of a log that fit no table: other output, rows that are garbled, and
 * rows that come before any header. */
#include "convert/logs/smi_pieces.h"

#include <inttypes.h>

#include "convert/logs/prefix.h"

enum { GARBLED_TO_GIVE_UP = 1000 };

static bool is_value(struct slice cell)
{
    const char *blank = memchr(cell.at, ' ', cell.size);

    if (cell.size == 0 || !is_digit(cell.at[0]))
        return false;
    return !blank || (size_t)(cell.at + cell.size - blank) <= sizeof("MiB");
}

/* Return true if the current row, which does not fit its table, was meant to.  Other programs print
 * timestamps and numbers too, but seldom a timestamp of just the same form, or as many numbers. */
static bool was_meant_as_row(const struct smi_lines *log, const struct smi_table *table)
{
    const struct cells *cells = &log->row.cells;
    struct slice stamp = smi_cell(&log->row, SMI_TIME);
    bool has_stamp = starts_with_query_stamp(stamp);
    size_t values = 0;

    for (size_t i = 0; i < cells->count; i++)
        if (is_value(cells->of[i]))
            values++;
    if (has_stamp && cells->count > 1 && values > 0)
        return true;

    /* A header that has had no row may be the one that is wrong. */
    if (table->rows == 0 && values >= 2 && values > cells->count / 2 &&
        2 * cells->count > table->layout.column_count && !options_of(log)->columns)
        return true;
    if (cells->count < table->layout.column_count || cells->count > 2 * table->layout.column_count)
        return false;
    return values >= table->layout.number_count && values > 0 &&
           values + 1 > table->layout.column_count / 2;
}

int smi_lines_refuse_garbled(const struct smi_lines *log, struct err *err)
{
    const char *advice = ". If the header does not say what the columns are, give --columns";

    if (options_of(log)->columns)
        advice = "";
    return err_set(err, 0, "%" PRIu64 " of its rows cannot be read; on %s%s", log->garbled_lines,
                   log->first_garbled.text, advice);
}

static void explain_garbled(struct smi_lines *log, uint64_t line, bool has_numbers)
{
    char room[DATETIME_MAX_SIZE];
    struct slice stamp = own_stamp(log, room);
    struct err why;

    if (has_numbers)
        err_format(&why, 0, "'%.*s' is not a date and time", (int)MIN(stamp.size, 40), stamp.at);
    else
        smi_row_explain(&log->row, &why);
    err_format(&log->first_garbled, 0, "line %" PRIu64 ", %s", line, why.text);
}

/* Return the table by which a line that fits none is judged. */
static struct smi_table *likeliest_table(struct smi_lines *log, struct slice text)
{
    struct smi_table *best = log->tables[0];
    char separator = 0;

    if (log->table_count > 1 && options_of(log)->columns)
        separator = smi_guess_separator(text, &log->row.cells);
    for (size_t i = 1; i < log->table_count; i++)
        if (log->tables[i]->rows > best->rows || log->tables[i]->layout.separator == separator)
            best = log->tables[i];
    return best;
}

int smi_strays_skip(struct smi_lines *log, const struct piece *piece, struct err *err)
{
    struct smi_table *table = likeliest_table(log, piece->text);
    const struct cells *cells = &log->row.cells;
    uint64_t line = piece->line->number;

    if (piece->line->unfinished && table->rows > 0) {
        log->cut_line = line;
        return 0;
    }
    log->row.layout = &table->layout;
    smi_row_split(&log->row, piece->text);

    bool has_numbers = smi_row_read(&log->row);
    bool is_row = was_meant_as_row(log, table) || (has_numbers && log->row.known);
    if (cells->count > 1 && cells->count != table->layout.column_count &&
        is_value(cells->of[cells->count - 1]))
        smi_sources_take_tear(&log->sources, line);
    if (!is_row) {
        log->other_lines++;
        return 0;
    }
    if (log->garbled_lines == 0)
        explain_garbled(log, line, has_numbers);
    log->garbled_lines++;
    if (table->source)
        smi_nodes_skip_turn(&table->source->nodes, piece->label);
    if (log->garbled_lines >= GARBLED_TO_GIVE_UP && log->garbled_lines > table->rows)
        return smi_lines_refuse_garbled(log, err);
    return 0;
}

/* Return true for the heading of what rocm-smi and `amd-smi monitor` print for people. */
static bool is_of_amd_display(struct slice text)
{
    static const char *const signs[] = {"ROCm System Management Interface", "GPU  POWER  ",
                                        "GPU  XCP  "};

    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (memmem(text.at, text.size, signs[i], strlen(signs[i])))
            return true;
    return false;
}

int smi_strays_keep_early(struct smi_lines *log, const struct piece *piece, struct err *err)
{
    const struct line *line = piece->line;

    if (is_of_amd_display(piece->text))
        log->saw_amd_display = true;
    if (!smi_guess_separator(piece->text, &log->row.cells)) {
        if (log->early_rows == 0) {
            slice_copy(log->before_early, sizeof(log->before_early), piece->text);
            log->before_early_line = line->number;
        }
        log->other_lines++;
        return 0;
    }
    if (log->row.cells.too_many)
        return err_set(err, 0, "line %" PRIu64 " has more columns than the limit of %d",
                       line->number, CELLS_MAX);
    log->early_rows++;
    if (log->early.size > MAX_EARLY_BYTES)
        return 0;
    buf_append(&log->early, line, sizeof(*line));
    buf_append(&log->early, line->text.at, line->text.size);
    if (log->early.failed)
        return out_of_memory(err);
    return 0;
}

int smi_lines_refuse_headless(const struct smi_lines *log, struct err *err)
{
    struct line first;

    memcpy(&first, log->early.data, sizeof(first));

    const char *text = log->early.data + sizeof(first);
    bool has_heading =
        log->before_early_line + 1 == first.number && strpbrk(log->before_early, ",;\t");
    if (has_heading)
        return err_set(err, 0,
                       "its header on line %" PRIu64 ", '%s', names no reading that we know. Say "
                       "what each column is, such as --columns timestamp,index,power.draw",
                       log->before_early_line, log->before_early);
    return err_set(err, 0,
                   "it has no header, so its columns are unknown (line %" PRIu64
                   " is '%.*s'). Name "
                   "them as they were given to --query-gpu, such as --columns "
                   "timestamp,index,power.draw",
                   first.number, (int)MIN(first.text.size, 100), text);
}
