/* cells.h - the cells of a line of delimited text, and the numbers in them, in any locale. */
#ifndef CONVERT_CELLS_H
#define CONVERT_CELLS_H

#include <string.h>

#include "convert/lines.h"

enum { CELLS_MAX = 1024 };

struct cells {
    struct slice of[CELLS_MAX]; /* without blanks or quotes around them */
    size_t count;
    bool too_many;
};

/* A space as the separator means any run of blanks. */
void cells_split(struct cells *cells, struct slice line, char separator);

enum cell_value { CELL_NUMBER, CELL_MISSING, CELL_GARBLED };

/* Empty, or one of the ways to say "not available". */
bool cell_is_missing(struct slice cell);

/* A number, which `unit` may follow, in thousandths.  In a column of `whole` numbers, three digits
 * after a point or a comma are thousands. */
enum cell_value cell_number(struct slice cell, const char *unit, bool whole, uint64_t *thousandths);

struct slice slice_trim(struct slice slice);

static inline bool slice_is(struct slice slice, const char *text)
{
    return strlen(text) == slice.size && strncasecmp(slice.at, text, slice.size) == 0;
}

/* Cut what does not fit, and return `to`. */
char *slice_copy(char *to, size_t size, struct slice slice);

#endif
