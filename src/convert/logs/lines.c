#include "convert/logs/lines.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    READ_SIZE = 128 * 1024,
    UTF16_READ_SIZE = READ_SIZE / 2, /* as UTF-8 it takes at most half as much again */
    SAMPLE_SIZE = 4096,
};

int lines_open(struct lines *lines, const char *path, struct err *err)
{
    *lines = (struct lines){0};
    if (unzip_open(&lines->file, path, err) != 0)
        return -1;
    lines->block = memory_alloc(LINES_MAX_SIZE + 1 + READ_SIZE);
    if (!lines->block)
        return err_set(err, ENOMEM, "cannot open it");
    lines->next = lines->block;
    lines->end = lines->block;
    lines->newline = lines->block;
    lines->carriage_return = lines->block;
    lines->zero = lines->block;
    return 0;
}

void lines_close(struct lines *lines)
{
    unzip_close(&lines->file);
    if (lines->converter)
        iconv_close(lines->converter);
    free(lines->utf16);
    free(lines->block);
    *lines = (struct lines){0};
}

uint64_t lines_offset(const struct lines *lines)
{
    return lines->file.offset;
}

static int refuse_binary(struct err *err)
{
    return err_set(err, 0,
                   "it is not text. Unpack it if it is an archive, or compressed with anything but "
                   "gzip; save a spreadsheet as CSV, and UTF-16 with a byte order mark");
}

/* Return true if few of the first bytes are control characters that no program prints.  A tenth of
 * compressed data is such.  A hole counts as one, and is not part of the sample. */
static bool starts_as_text(const char *data, size_t size)
{
    size_t sampled = 0;
    size_t controls = 0;

    for (size_t i = 0; i < size && sampled < SAMPLE_SIZE; i++) {
        unsigned char byte = (unsigned char)data[i];

        if (byte == 0 && i > 0 && data[i - 1] == 0)
            continue;
        sampled++;
        if (byte < ' ' && !isspace(byte) && byte != '\a' && byte != '\b' && byte != '\033')
            controls++;
    }
    return controls <= 1 + sampled / 50;
}

/* Read up to `size` bytes of the file, and return how many there were, or -1. */
static ssize_t read_bytes(struct lines *lines, char *room, size_t size, struct err *err)
{
    ssize_t length = unzip_read(&lines->file, room, size, err);

    lines->begun = true;
    lines->ended = length <= 0;
    return length;
}

/* Convert the UTF-16 that was left over and `length` more bytes, and return the size of the UTF-8,
 * or -1. */
static ssize_t convert(struct lines *lines, size_t length, char *room, struct err *err)
{
    char *in = lines->utf16;
    char *out = room;
    size_t out_left = READ_SIZE;

    lines->utf16_left += length;

    /* EINVAL means that the last character is not whole yet. */
    size_t result = iconv(lines->converter, &in, &lines->utf16_left, &out, &out_left);
    if (result == (size_t)-1 && errno != EINVAL)
        return err_set(err, 0, "it starts as UTF-16, but does not go on so");
    memmove(lines->utf16, in, lines->utf16_left);
    return out - room;
}

/* Read the start of the file.  If that is the byte order mark of UTF-16, have iconv convert it. */
static ssize_t read_start(struct lines *lines, char *room, struct err *err)
{
    ssize_t length = read_bytes(lines, room, UTF16_READ_SIZE, err);

    if (length < 2 || (memcmp(room, "\xff\xfe", 2) != 0 && memcmp(room, "\xfe\xff", 2) != 0))
        return length;

    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return err_set(err, errno, "cannot convert it from UTF-16");
    lines->converter = converter;
    lines->utf16 = memory_alloc(UTF16_READ_SIZE);
    if (!lines->utf16)
        return err_set(err, ENOMEM, "read failed");
    memcpy(lines->utf16, room, (size_t)length);
    return convert(lines, (size_t)length, room, err);
}

/* Read up to READ_SIZE bytes of UTF-8, and return how many there were, or -1. */
static ssize_t read_text(struct lines *lines, char *room, struct err *err)
{
    if (!lines->begun)
        return read_start(lines, room, err);
    if (!lines->converter)
        return read_bytes(lines, room, READ_SIZE, err);

    ssize_t length = read_bytes(lines, lines->utf16 + lines->utf16_left,
                                UTF16_READ_SIZE - lines->utf16_left, err);
    if (length < 0)
        return -1;
    return convert(lines, (size_t)length, room, err);
}

/* Return the next `byte` in the buffer, or the buffer's end. */
static char *find(const struct lines *lines, char byte)
{
    char *found = memchr(lines->next, byte, (size_t)(lines->end - lines->next));

    if (!found)
        return lines->end;
    return found;
}

/* Move what is left to the start of the buffer, and read more of the file after it. */
static int refill(struct lines *lines, struct err *err)
{
    size_t kept = (size_t)(lines->end - lines->next);
    char *room = lines->block + kept;

    memmove(lines->block, lines->next, kept);

    ssize_t size = read_text(lines, room, err);
    if (size < 0)
        return -1;
    if (lines->number == 0 && !starts_as_text(room, (size_t)size))
        return refuse_binary(err);
    lines->next = lines->block;
    lines->end = room + size;
    lines->newline = find(lines, '\n');
    lines->carriage_return = find(lines, '\r');
    lines->zero = find(lines, '\0');
    return 0;
}

/* Return the end of the next line, or the buffer's end.  A lone carriage return ends a line too:
 * progress bars write them, and so did old Macs. */
static inline char *find_line_end(struct lines *lines)
{
    if (lines->newline < lines->next)
        lines->newline = find(lines, '\n');
    if (lines->carriage_return < lines->next)
        lines->carriage_return = find(lines, '\r');
    if (lines->zero < lines->next)
        lines->zero = find(lines, '\0');
    return MIN(lines->newline, MIN(lines->carriage_return, lines->zero));
}

/* Return the end of the zero bytes that come next, or the buffer's end. */
static char *find_hole_end(struct lines *lines)
{
    static const char zeros[256];
    char *at = lines->next;

    while ((size_t)(lines->end - at) >= sizeof(zeros) && memcmp(at, zeros, sizeof(zeros)) == 0)
        at += sizeof(zeros);
    while (at < lines->end && *at == '\0')
        at++;
    return at;
}

/* Pass over all up to the place that `find_end` gives, which may be many buffers away.  `what` says
 * what that is. */
static int skip(struct lines *lines, char *(*find_end)(struct lines *), const char *what,
                struct err *err)
{
    uint64_t skipped = 0;

    for (;;) {
        char *stop = find_end(lines);

        skipped += (uint64_t)(stop - lines->next);
        lines->next = stop;
        if (skipped > LINES_MAX_SKIPPED_GIB * GIB)
            return err_set(err, 0, "line %" PRIu64 " %s than the limit of %d GiB",
                           lines->number + 1, what, LINES_MAX_SKIPPED_GIB);
        if (stop < lines->end || lines->ended)
            return 0;
        if (refill(lines, err) != 0)
            return -1;
    }
}

static int skip_hole(struct lines *lines, struct err *err)
{
    lines->holes++;
    if (lines->holes > LINES_MAX_HOLES)
        return refuse_binary(err);
    return skip(lines, find_hole_end, "has more zero bytes", err);
}

static int skip_long_line(struct lines *lines, struct err *err)
{
    lines->long_lines++;
    if (skip(lines, find_line_end, "is longer", err) != 0)
        return -1;
    if (lines->next == lines->end)
        lines->number++;
    return 0;
}

/* Hand out the text up to `stop`, and step over the line's end, which may be a CRLF. */
static inline void take_line(struct lines *lines, char *stop, struct line *line)
{
    char *start = lines->next;
    bool at_hole = stop == lines->zero && stop < lines->end;

    line->number = lines->number + 1;
    line->unfinished = at_hole || stop == lines->end;
    line->overprints = lines->overprints;
    if (!at_hole)
        lines->number++;

    lines->next = stop;
    if (!line->unfinished)
        lines->next++;
    if (lines->next == lines->newline && stop == lines->carriage_return && lines->next < lines->end)
        lines->next++;
    lines->overprints = !line->unfinished && lines->next[-1] == '\r';

    /* Files that were joined have a mark at the start of each. */
    if ((size_t)(stop - start) >= BYTE_ORDER_MARK_SIZE &&
        memcmp(start, BYTE_ORDER_MARK, BYTE_ORDER_MARK_SIZE) == 0)
        start += BYTE_ORDER_MARK_SIZE;
    line->text = slice_between(start, stop);
}

int lines_next(struct lines *lines, struct line *line, struct err *err)
{
    for (;;) {
        char *stop = find_line_end(lines);
        int result = 0;

        if (stop - lines->next > LINES_MAX_SIZE) {
            result = skip_long_line(lines, err);
        } else if (lines->end - stop < 2 && !lines->ended) {
            /* The byte after a line's end says whether that end is half of a CRLF. */
            result = refill(lines, err);
        } else if (lines->next == lines->end) {
            return 0;
        } else if (lines->next == lines->zero) {
            result = skip_hole(lines, err);
        } else {
            take_line(lines, stop, line);
            if (line->text.size > 0)
                return 1;
        }
        if (result != 0)
            return -1;
    }
}
