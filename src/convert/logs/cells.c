#include "convert/logs/cells.h"

#include <endian.h>

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_point_or_comma(char byte)
{
    return byte == '.' || byte == ',';
}

struct slice slice_trim(struct slice slice)
{
    const char *at = slice.at;
    const char *end = at + slice.size;

    for (;;) {
        while (at < end && is_blank(*at))
            at++;
        while (at < end && is_blank(end[-1]))
            end--;
        if (end - at >= 2 && memcmp(at, "\xc2\xa0", 2) == 0) /* a no-break space */
            at += 2;
        else if (end - at >= 2 && memcmp(end - 2, "\xc2\xa0", 2) == 0)
            end -= 2;
        else
            return slice_between(at, end);
    }
}

char *slice_copy(char *to, size_t size, struct slice slice)
{
    size_t length = MIN(slice.size, size - 1);

    if (length > 0)
        memcpy(to, slice.at, length);
    to[length] = '\0';
    return to;
}

struct slice slice_unquote(struct slice line)
{
    const char *last = line.at + line.size - 1;

    if (line.size <= 2 || line.at[0] != '"' || memchr(line.at + 1, '"', line.size - 1) != last)
        return line;
    return slice_between(line.at + 1, last);
}

/* Return the quote that closes the one at `at`, or NULL.  Two quotes together close nothing. */
static const char *closing_quote(const char *at, const char *end)
{
    for (;;) {
        at = memchr(at + 1, '"', (size_t)(end - at - 1));
        if (!at || at + 1 == end || at[1] != '"')
            return at;
        at++;
    }
}

/* Return the bytes from `at` to `end` as slice_trim() would, but quickly if there is at most the
 * one space that nvidia-smi puts after a comma. */
static inline struct slice trimmed(const char *at, const char *end)
{
    if (at < end && *at == ' ')
        at++;

    /* Read as signed, both blanks and the bytes of a no-break space are at most a space. */
    if (at < end && ((int8_t)at[0] <= ' ' || (int8_t)end[-1] <= ' '))
        return slice_trim(slice_between(at, end));
    return slice_between(at, end);
}

/* Compare the eight bytes at `at` with `byte`.  Return a word with a byte for each, the first
 * lowest, whose high bit is set if they are equal. */
static uint64_t find_bytes(const char *at, char byte)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    const uint64_t low_bits = 0x7f * ones;
    uint64_t word;

    memcpy(&word, at, sizeof(word));
    word = le64toh(word) ^ ((uint8_t)byte * ones);

    /* Equal bytes are now zero.  The sum carries into the high bit of any other. */
    return ~(((word & low_bits) + low_bits) | word | low_bits);
}

/* Split a usual line, eight bytes at a time: this is most of the work of reading a log.  Return
 * false, with nothing done, for a line that needs more care. */
static bool split_plainly(struct cells *cells, struct slice line, char separator)
{
    const char *start = line.at;
    size_t count = 0;

    if (line.size < 8 || line.size >= CELLS_MAX || separator == ' ' ||
        memchr(line.at, '"', line.size))
        return false;
    for (size_t at = 0; at < line.size; at += 8) {
        /* The last word ends with the line, so it may overlap the one before. */
        size_t overlap = rise(line.size, at + 8);
        uint64_t found = find_bytes(line.at + at - overlap, separator) >> (8 * overlap);

        for (; found; found &= found - 1) {
            const char *stop = line.at + at + __builtin_ctzll(found) / 8;

            cells->of[count++] = trimmed(start, stop);
            start = stop + 1;
        }
    }
    cells->of[count++] = trimmed(start, line.at + line.size);
    cells->count = count;
    cells->too_many = false;
    return true;
}

/* Return the cell that starts at *cursor, which may be quoted.  Move *cursor to the separator after
 * it, or to `end`. */
static inline struct slice take_cell(const char **cursor, const char *end, char separator)
{
    const char *at = *cursor;
    const char *quote = NULL;

    while (at < end && (*at == ' ' || (*at == '\t' && separator != '\t')))
        at++;

    const char *start = at;
    if (at < end && *at == '"')
        quote = closing_quote(at, end);
    if (quote)
        at = quote;
    while (at < end && *at != separator)
        at++;
    *cursor = at;
    if (quote)
        return trimmed(start + 1, quote);
    return trimmed(start, at);
}

void cells_split(struct cells *cells, struct slice line, char separator)
{
    const char *at = line.at;
    const char *end = at + line.size;
    size_t count = 0;

    if (split_plainly(cells, line, separator))
        return;
    while (count < CELLS_MAX) {
        struct slice cell = take_cell(&at, end, separator);

        if (cell.size > 0 || separator != ' ')
            cells->of[count++] = cell;
        if (at == end)
            break;
        at++;
    }
    cells->too_many = count == CELLS_MAX && at != end;
    cells->count = count;
}

bool cell_is_missing(struct slice cell)
{
    static const char *const words[] = {"-",    "N/A",  "#N/A", "NA",  "NaN",
                                        "null", "None", "ERR!", "#NV", "Not Supported"};

    if (cell.size == 0 || (cell.at[0] == '[' && cell.at[cell.size - 1] == ']'))
        return true;
    if (is_digit(cell.at[0]))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (slice_is(cell, words[i]))
            return true;
    return false;
}

/* Return the length of the mark at `at` if it is one that may group thousands, or else 0. */
static size_t grouping_mark(const char *at, const char *end)
{
    static const char *const marks[] = {" ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};

    if (is_point_or_comma(*at))
        return 1;
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        size_t length = strlen(marks[i]);

        if ((size_t)(end - at) > length && memcmp(at, marks[i], length) == 0)
            return length;
    }
    return 0;
}

/* Append the digits at `at` to *value, and return where they end. */
static const char *take_digits(const char *at, const char *end, uint64_t *value)
{
    for (; at < end && is_digit(*at); at++)
        *value = *value * 10 + (uint64_t)(*at - '0');
    return at;
}

static bool is_three_digits(const char *at, const char *end)
{
    if (end - at < 3 || !is_digit(at[2]) || !is_digit(at[1]) || !is_digit(at[0]))
        return false;
    return end - at == 3 || !is_digit(at[3]);
}

/* Append to *value the groups of thousands at `at`, in a number that begins at `start`, and return
 * where they end.  Return NULL for "1,234", which might be thousands or a fraction. */
static const char *take_groups(const char *start, const char *at, const char *end,
                               const char *grouping, uint64_t *value)
{
    bool one_digit = at - start == 1;
    const char *first = at;

    if (at - start > 3 || *start == '0')
        return at;
    while (end - at > 3 && *at == *first) {
        size_t mark = grouping_mark(at, end);

        if (mark == 0 || !is_three_digits(at + mark, end))
            break;

        /* A point or a comma may start a fraction, unless another follows its three digits. */
        bool another_follows = end - at > 4 && is_point_or_comma(at[4]);
        if (is_point_or_comma(*at) && !strchr(grouping, *at) && !another_follows) {
            if (one_digit && *at == ',')
                return NULL;
            return at;
        }
        at = take_digits(at + mark, end, value);
    }
    return at;
}

/* Read a number such as "5.638E+01", as spreadsheets and numpy may write it.  Return false if the
 * cell is no such number. */
static bool take_scientific(struct slice cell, uint64_t *thousandths)
{
    char text[40], *end;

    if (cell.size >= sizeof(text))
        return false;
    slice_copy(text, sizeof(text), cell);
    if (strspn(text, "0123456789.,eE+-") != cell.size || !strpbrk(text, "eE"))
        return false;
    for (char *at = text; *at; at++)
        if (*at == ',')
            *at = '.';

    double value = strtod(text, &end);
    if (*end != '\0' || value >= 1e12)
        return false;
    *thousandths = (uint64_t)(value * 1000 + 0.5);
    return true;
}

enum cell_value cell_any_number(struct slice cell, const char *unit, const char *grouping,
                                uint64_t *thousandths)
{
    const char *end = cell.at + cell.size;
    uint64_t value = 0;
    const char *at = take_digits(cell.at, end, &value);

    if (at == cell.at) {
        if (cell_is_missing(cell))
            return CELL_MISSING;
        return CELL_GARBLED;
    }
    if (take_scientific(cell, thousandths))
        return CELL_NUMBER;
    if (end - at > 3)
        at = take_groups(cell.at, at, end, grouping, &value);
    if (!at || at - cell.at > CELL_MAX_DIGITS)
        return CELL_GARBLED;
    value *= 1000;
    if (end - at > 1 && is_point_or_comma(at[0]) && is_digit(at[1])) {
        uint64_t place = 100;

        for (at++; at < end && is_digit(*at); at++) {
            value += (uint64_t)(*at - '0') * place;
            place /= 10;
        }
    }
    *thousandths = value;
    if (at == end || slice_is(slice_trim(slice_between(at, end)), unit))
        return CELL_NUMBER;
    return CELL_GARBLED;
}
