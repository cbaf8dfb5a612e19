/* smi_row.h - the cells and numbers of one row of a log.  No I/O happens here. */
#ifndef CONVERT_LOGS_SMI_ROW_H
#define CONVERT_LOGS_SMI_ROW_H

#include "convert/logs/layout.h"

/* Return the separator of a line that might be a row, or 0 if it cannot be one.  `cells` is room to
 * work in. */
char smi_guess_separator(struct slice line, struct cells *cells);

struct smi_row {
    const struct smi_layout *layout;
    struct cells cells;
    uint64_t known;                          /* a bit for each of `numbers` */
    uint64_t numbers[SMI_NUMBER_COUNT];      /* in thousandths of nvidia-smi's unit */
    const struct smi_number_column *garbled; /* the column that could not be read, or NULL */
};

/* Split the line into the row's cells, by row->layout. */
void smi_row_split(struct smi_row *row, struct slice line);

/* Put a cell before the row's first. */
void smi_row_prepend(struct smi_row *row, struct slice cell);

/* Read the numbers in the row's cells.  Its time is left to the caller.  Return false if the cells
 * do not fit the layout. */
bool smi_row_read(struct smi_row *row);

/* Say in `why` what is wrong with a row that smi_row_read() refused. */
void smi_row_explain(const struct smi_row *row, struct err *why);

/* Return the row's number for a field, in thousandths of nvidia-smi's unit. */
static inline struct reading smi_number(const struct smi_row *row, enum smi_field field)
{
    return (struct reading){
        .known = (row->known & SMI_BIT(field)) != 0,
        .value = row->numbers[field],
    };
}

/* Return the row's cell for a field.  It is empty if the log or the row lacks the field. */
static inline struct slice smi_cell(const struct smi_row *row, enum smi_field field)
{
    size_t column = row->layout->column_of[field];

    if (!(row->layout->fields & SMI_BIT(field)) || column >= row->cells.count)
        return SLICE_EMPTY;
    return row->cells.of[column];
}

/* Return why the row says that the GPU was slowed, as bits of enum throttle_bit.  The result is
 * unknown if the row does not say. */
struct reading smi_throttle(const struct smi_row *row);

#endif
