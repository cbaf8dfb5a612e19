/* cells.h - the cells of a line of delimited text, and the numbers in them, in any locale. */
#ifndef CONVERT_LOGS_CELLS_H
#define CONVERT_LOGS_CELLS_H

#include <string.h>

#include "convert/logs/lines.h"

enum { CELLS_MAX = 1024 };

struct cells {
    struct slice of[CELLS_MAX]; /* without blanks or quotes around them */
    size_t count;
    bool too_many;
};

/* Split `line` into `cells`.  A space as the separator means any run of blanks. */
void cells_split(struct cells *cells, struct slice line, char separator);

enum cell_value { CELL_NUMBER, CELL_MISSING, CELL_GARBLED };

/* Return true if the cell is empty, or is one of the ways to say "not available". */
bool cell_is_missing(struct slice cell);

/* Read a number, which `unit` may follow, into *thousandths, and return what the cell held.  In a
 * column of `whole` numbers, three digits after a point or a comma are thousands. */
enum cell_value cell_any_number(struct slice cell, const char *unit, bool whole,
                                uint64_t *thousandths);

/* Return true for 0 to 9.  Unlike isdigit(), this needs no call and no table. */
static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Do as cell_any_number() does, but quickly with what nvidia-smi itself writes: "81", "81 %" or
 * "56.38 W". */
static inline enum cell_value cell_number(struct slice cell, const char *unit, bool whole,
                                          uint64_t *thousandths)
{
    const char *at = cell.at;
    const char *end = at + cell.size;
    uint64_t value = 0;

    for (; at < end && is_digit(*at); at++)
        value = value * 10 + (unsigned)(*at - '0');

    bool plain = at > cell.at && at - cell.at < 10;
    value *= 1000;
    if (end - at >= 3 && at[0] == '.' && is_digit(at[1]) && is_digit(at[2])) {
        value += (unsigned)(at[1] - '0') * 100 + (unsigned)(at[2] - '0') * 10;
        at += 3;
    }
    if (at < end && *at == ' ') {
        const char *letter = unit;

        at++;
        while (at < end && *letter && *at == *letter) {
            at++;
            letter++;
        }
        if (*letter)
            plain = false;
    }
    *thousandths = value;
    if (plain && at == end)
        return CELL_NUMBER;
    return cell_any_number(cell, unit, whole, thousandths);
}

/* Return the slice without the blanks and no-break spaces at its ends. */
struct slice slice_trim(struct slice slice);

/* Return true if the bytes are the same.  This is for a few bytes in every row of a log, where
 * calling memcmp() costs more than comparing them. */
static inline bool bytes_match(const char *a, const char *b, size_t size)
{
    if (size < 8 || size > 32)
        return size == 0 || memcmp(a, b, size) == 0;
    for (size_t at = 0; at + 8 < size; at += 8)
        if (memcmp(a + at, b + at, 8) != 0)
            return false;
    return memcmp(a + size - 8, b + size - 8, 8) == 0;
}

/* Return true if the slice is `text`, in any case. */
static inline bool slice_is(struct slice slice, const char *text)
{
    return strlen(text) == slice.size && strncasecmp(slice.at, text, slice.size) == 0;
}

/* Copy the slice as a terminated text, cut what does not fit, and return `to`. */
char *slice_copy(char *to, size_t size, struct slice slice);

#endif
