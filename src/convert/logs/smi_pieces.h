/* smi_pieces.h - what the files that sort a log's lines share.
 *
 * A function with "try" in its name returns 1 if it took the piece, 0 if the piece is something
 * else, and -1 if reading on is no use.
 */
#ifndef CONVERT_LOGS_SMI_PIECES_H
#define CONVERT_LOGS_SMI_PIECES_H

#include <errno.h>

#include "convert/logs/smi_lines.h"

/* So many bytes of rows may come before the first header, as in the tail of a longer log. */
#define MAX_EARLY_BYTES MIB

/* What is left of a line as its prefixes are taken off. */
struct piece {
    const struct line *line;
    struct slice text, label, stamp;
};

static inline const struct import_options *options_of(const struct smi_lines *log)
{
    return log->sources.import->options;
}

static inline int out_of_memory(struct err *err)
{
    return err_set(err, ENOMEM, "cannot read it");
}

/* Return the current row's timestamp.  If it is in two columns, they are joined in `room`. */
static inline struct slice own_stamp(const struct smi_lines *log, char room[DATETIME_MAX_SIZE])
{
    struct slice time = smi_cell(&log->row, SMI_TIME);
    struct slice date = smi_cell(&log->row, SMI_DATE);

    if (date.size == 0 || date.size + time.size >= DATETIME_MAX_SIZE)
        return time;
    if (time.size == 0)
        return date;
    memcpy(room, date.at, date.size);
    room[date.size] = ' ';
    memcpy(room + date.size + 1, time.at, time.size);
    return (struct slice){.at = room, .size = date.size + 1 + time.size};
}

/* Return the writer with this label, or NULL if it has not been added. */
struct smi_writer *smi_writers_find(struct smi_lines *log, struct slice label);

/* Let the piece's timestamp stand for its writer's rows from here on. */
int smi_writers_keep_stamp(struct smi_lines *log, const struct piece *piece, struct err *err);

/* Take the piece if it is a line of a display. */
int smi_writers_try_display(struct smi_lines *log, struct piece piece, struct err *err);

/* Take the piece if it is a row of the table just as the header has it.  */
int smi_table_try_whole_row(struct smi_lines *log, struct smi_table *table,
                            const struct piece *piece, struct err *err);

/* Take the piece if it is a row of the table, after any timestamp that has been taken off it. */
int smi_table_try(struct smi_lines *log, struct smi_table *table, const struct piece *piece,
                  struct err *err);

/* Take a line if it is a row of any table, as it is or with any timestamp taken off. */
int smi_tables_try(struct smi_lines *log, const struct piece *whole, const struct piece *stamped,
                   struct err *err);

/* Take the piece if it is a header. */
int smi_tables_try_header(struct smi_lines *log, const struct piece *piece, struct err *err);

/* Count a line that fits no table.  Fail if so many rows are garbled that reading on is no use. */
int smi_strays_skip(struct smi_lines *log, const struct piece *piece, struct err *err);

/* Keep a line that comes before any header, if it might be a row. */
int smi_strays_keep_early(struct smi_lines *log, const struct piece *piece, struct err *err);

/* Add the tables that --columns describes, one for each separator.  Fail if it cannot be used. */
int smi_tables_take_columns(struct smi_lines *log, struct err *err);

/* Release the tables' memory. */
void smi_tables_free(struct smi_lines *log);

#endif
