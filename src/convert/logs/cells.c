#include "convert/logs/cells.h"

#include <endian.h>

enum { MAX_DIGITS = 15 };

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

struct slice slice_trim(struct slice slice)
{
    const char *at = slice.at, *end = at + slice.size;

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
            return (struct slice){at, (size_t)(end - at)};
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

/* The quote that closes the one at `at`, or NULL. */
static const char *closing_quote(const char *at, const char *end)
{
    while ((at = memchr(at + 1, '"', (size_t)(end - at - 1))) && at + 1 < end && at[1] == '"')
        at++;
    return at;
}

/* As signed, both blanks and the bytes of a no-break space are at most a space. */
static inline struct slice trimmed(const char *at, const char *end)
{
    at += at < end && *at == ' ';

    struct slice cell = {at, (size_t)(end - at)};
    return at < end && ((int8_t)*at <= ' ' || (int8_t)end[-1] <= ' ') ? slice_trim(cell) : cell;
}

/* The high bit of each of eight bytes that equals `byte`; the first is the lowest. */
static uint64_t find_bytes(const char *at, char byte)
{
    const uint64_t ones = UINT64_C(0x0101010101010101), low = 0x7f * ones;
    uint64_t word;

    memcpy(&word, at, sizeof(word));
    word = le64toh(word) ^ (uint8_t)byte * ones;
    return ~(((word & low) + low) | word | low);
}

/* The usual case, eight bytes at a time: this is most of the work of reading a log.  False for a
 * line that needs more care. */
static bool split_plainly(struct cells *cells, struct slice line, char separator)
{
    const char *start = line.at, *end = line.at + line.size;
    struct slice *cell = cells->of;

    if (line.size < 8 || line.size >= CELLS_MAX || separator == ' ' ||
        memchr(line.at, '"', line.size))
        return false;
    for (size_t at = 0; at < line.size; at += 8) {
        size_t overlap = rise(line.size, at + 8);

        for (uint64_t found = find_bytes(line.at + at - overlap, separator) >> 8 * overlap; found;
             found &= found - 1) {
            const char *stop = line.at + at + __builtin_ctzll(found) / 8;

            *cell++ = trimmed(start, stop);
            start = stop + 1;
        }
    }
    *cell++ = trimmed(start, end);
    cells->count = (size_t)(cell - cells->of);
    cells->too_many = false;
    return true;
}

void cells_split(struct cells *cells, struct slice line, char separator)
{
    const char *at = line.at, *end = at + line.size;
    size_t count = 0;

    if (split_plainly(cells, line, separator))
        return;
    for (; count < CELLS_MAX; at++) {
        while (at < end && (*at == ' ' || (*at == '\t' && separator != '\t')))
            at++;

        const char *start = at, *stop = at < end && *at == '"' ? closing_quote(at, end) : NULL;
        for (at = stop ?: at; at < end && *at != separator;)
            at++;

        struct slice cell = stop ? trimmed(start + 1, stop) : trimmed(start, at);
        if (cell.size > 0 || separator != ' ')
            cells->of[count++] = cell;
        if (at == end)
            break;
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
    for (size_t i = 0; i < COUNT_OF(words) && !is_digit(cell.at[0]); i++)
        if (slice_is(cell, words[i]))
            return true;
    return false;
}

/* The length of a mark that can only group thousands, or 0. */
static size_t grouping_mark(const char *at, const char *end)
{
    static const char *const marks[] = {" ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};

    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if ((size_t)(end - at) > strlen(marks[i]) && memcmp(at, marks[i], strlen(marks[i])) == 0)
            return strlen(marks[i]);
    return 0;
}

static const char *take_digits(const char *at, const char *end, uint64_t *value)
{
    for (; at < end && is_digit(*at); at++)
        *value = *value * 10 + (uint64_t)(*at - '0');
    return at;
}

static bool is_three_digits(const char *at, const char *end)
{
    return end - at >= 3 && is_digit(at[2]) && is_digit(at[1]) && is_digit(at[0]) &&
           (end - at == 3 || !is_digit(at[3]));
}

/* Groups of thousands after the first.  NULL for "1,234", which might be either. */
static const char *take_groups(const char *start, const char *at, const char *end, bool whole,
                               uint64_t *value)
{
    bool one_digit = at - start == 1;
    const char *first = at;

    if (at - start > 3 || *start == '0')
        return at;
    while (end - at > 3 && *at == *first) {
        bool point = *at == '.' || *at == ',';
        size_t mark = point ? 1 : grouping_mark(at, end);

        if (!mark || !is_three_digits(at + mark, end))
            break;
        if (point && !whole && !(end - at > 4 && (at[4] == '.' || at[4] == ',')))
            return one_digit ? NULL : at;
        at = take_digits(at + mark, end, value);
    }
    return at;
}

/* "5.638E+01", as spreadsheets and numpy may write it. */
static bool take_scientific(struct slice cell, uint64_t *thousandths)
{
    char text[40], *end;

    if (cell.size >= sizeof(text) ||
        strspn(slice_copy(text, sizeof(text), cell), "0123456789.,eE+-") != cell.size ||
        !strpbrk(text, "eE"))
        return false;
    for (char *comma; (comma = strchr(text, ','));)
        *comma = '.';

    double value = strtod(text, &end);
    *thousandths = value < 1e12 ? (uint64_t)(value * 1000 + 0.5) : 0;
    return !*end && value < 1e12;
}

enum cell_value cell_any_number(struct slice cell, const char *unit, bool whole,
                                uint64_t *thousandths)
{
    const char *end = cell.at + cell.size;
    uint64_t value = 0;
    const char *at = take_digits(cell.at, end, &value);

    if (at == cell.at)
        return cell_is_missing(cell) ? CELL_MISSING : CELL_GARBLED;
    if (take_scientific(cell, thousandths))
        return CELL_NUMBER;
    if (end - at > 3)
        at = take_groups(cell.at, at, end, whole, &value);
    if (!at || at - cell.at > MAX_DIGITS)
        return CELL_GARBLED;
    value *= 1000;
    if (end - at > 1 && (*at == '.' || *at == ',') && is_digit(at[1])) {
        uint64_t place = 100;

        for (at++; at < end && is_digit(*at); at++, place /= 10)
            value += (uint64_t)(*at - '0') * place;
    }
    *thousandths = value;
    return at == end || slice_is(slice_trim((struct slice){at, (size_t)(end - at)}), unit)
               ? CELL_NUMBER
               : CELL_GARBLED;
}
