/* cells.h - the cells of a line of delimited text, and the numbers in them, in any locale. */
#ifndef CONVERT_LOGS_CELLS_H
#define CONVERT_LOGS_CELLS_H

#include <string.h>

#include "convert/logs/lines.h"

enum { CELLS_MAX = 1024, CELL_MAX_DIGITS = 15, KEPT_TEXT_SIZE = 64 };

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

/* Read a number, which `unit` may follow, into *thousandths, and return what the cell held.  Three
 * digits after one of the marks in `grouping` are thousands, and not a fraction. */
enum cell_value cell_any_number(struct slice cell, const char *unit, const char *grouping,
                                uint64_t *thousandths);

/* Return true for 0 to 9.  Unlike isdigit(), this needs no call and no table. */
static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Read the cell quickly, and return true, if it is as the tools themselves write it: "81", "81 %",
 * "240W" or "56.38 W". */
static inline bool cell_plain_number(struct slice cell, const char *unit, uint64_t *thousandths)
{
    const char *at = cell.at;
    const char *end = at + cell.size;
    uint64_t value = 0;

    for (; at < end && is_digit(*at); at++)
        value = value * 10 + (unsigned)(*at - '0');
    if (at == cell.at || at - cell.at > CELL_MAX_DIGITS)
        return false;
    value *= 1000;
    if (end - at >= 2 && at[0] == '.' && is_digit(at[1])) {
        value += (unsigned)(at[1] - '0') * 100;
        at += 2;
        if (at < end && is_digit(*at)) {
            value += (unsigned)(*at - '0') * 10;
            at++;
        }
    }
    *thousandths = value;
    if (at == end)
        return true;
    if (*at == ' ')
        at++;
    while (at < end && *unit && *at == *unit) {
        at++;
        unit++;
    }
    return at == end && *unit == '\0';
}

/* Return the line without the one pair of quotes that all of it may stand in. */
struct slice slice_unquote(struct slice line);

/* Return what follows the first `size` bytes. */
static inline struct slice slice_from(struct slice slice, size_t size)
{
    return (struct slice){.at = slice.at + size, .size = slice.size - size};
}

/* Return true if the slice starts with `text`. */
static inline bool slice_starts(struct slice slice, const char *text)
{
    return strlen(text) <= slice.size && memcmp(slice.at, text, strlen(text)) == 0;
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

/* A cell that is kept beyond its row.  It is cut if it does not fit. */
struct kept_text {
    char text[KEPT_TEXT_SIZE];
    size_t size;
};

/* Keep a copy of `cell` in `kept`. */
static inline void kept_text_set(struct kept_text *kept, struct slice cell)
{
    slice_copy(kept->text, sizeof(kept->text), cell);
    kept->size = MIN(cell.size, sizeof(kept->text) - 1);
}

/* Return true if `kept` is a copy of `cell`. */
static inline bool kept_text_is(const struct kept_text *kept, struct slice cell)
{
    return MIN(cell.size, KEPT_TEXT_SIZE - 1) == kept->size &&
           bytes_match(kept->text, cell.at, kept->size);
}

/* Return the bytes that are kept. */
static inline struct slice kept_slice(const struct kept_text *kept)
{
    return (struct slice){.at = kept->text, .size = kept->size};
}

#endif
