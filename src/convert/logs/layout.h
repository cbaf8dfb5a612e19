/* layout.h - which columns of a table hold which fields, as its header or --columns says.  No I/O
 * happens here. */
#ifndef CONVERT_LOGS_LAYOUT_H
#define CONVERT_LOGS_LAYOUT_H

#include "convert/logs/cells.h"
#include "convert/logs/formats.h"

enum { LAYOUT_NAMES_SIZE = 200, LAYOUT_MAX_UNKNOWN = 6 };

/* How to read one column of numbers. */
struct smi_number_column {
    uint16_t field, column;
    const char *unit;     /* which may follow the number */
    uint32_t times, over; /* to nvidia-smi's unit; both 0 if it is that */
    uint64_t most;        /* in thousandths; beyond it, a point was lost or columns have slipped */
};

struct smi_layout {
    const struct smi_format *format;
    char separator;
    bool wrapped; /* a spreadsheet took each line for one cell, and quoted it */
    size_t column_count;
    uint64_t fields; /* a bit for each that it has */
    uint16_t column_of[SMI_FIELD_COUNT];
    struct smi_number_column numbers[SMI_NUMBER_COUNT];
    size_t number_count;

    /* Lists of the other columns: the tool's own, and those that nobody but the user knows. */
    char unused[LAYOUT_NAMES_SIZE], unknown[LAYOUT_NAMES_SIZE];
    uint16_t unknown_columns[LAYOUT_MAX_UNKNOWN]; /* the first of the latter */
    size_t unknown_count;
};

/* Return 1 and fill in `layout` if the line is a header.  Return 0 for any other line, and -1 for a
 * header that cannot be used.  `cells` is room to work in. */
int layout_of_header(struct slice line, struct cells *cells, struct smi_layout *layout,
                     struct err *err);

/* Fill in `layout` from the list that --columns gives, all but its separator.  Return -1 if the
 * list cannot be used. */
int layout_of_columns(const char *columns, struct cells *cells, struct smi_layout *layout,
                      struct err *err);

/* Fill in `layout` for a display, whose rows have each of `fields` in the cell of that number. */
void layout_of_display(enum smi_format_id format, uint64_t fields, struct smi_layout *layout);

/* Return true if the table's first column holds one of `fields`. */
static inline bool layout_starts_with(const struct smi_layout *layout, uint64_t fields)
{
    for (uint64_t left = layout->fields & fields; left; left &= left - 1)
        if (layout->column_of[__builtin_ctzll(left)] == 0)
            return true;
    return false;
}

#endif
