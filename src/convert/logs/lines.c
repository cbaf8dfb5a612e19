#include "convert/logs/lines.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

enum { READ_SIZE = 128 * 1024, SNIFF_SIZE = 64 };

int lines_open(struct lines *lines, const char *path, struct err *err)
{
    int fd;

    *lines = (struct lines){0};
    if (strcmp(path, "-") == 0)
        fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return err_set(err, errno, "cannot open it");
    lines->file = gzdopen(fd, "r");
    if (!lines->file) {
        close(fd);
        return err_set(err, ENOMEM, "cannot open it");
    }
    lines->fd = fd;
    lines->block = memory_alloc(LINES_MAX_SIZE + 1 + READ_SIZE);
    if (!lines->block)
        return err_set(err, ENOMEM, "cannot open it");
    lines->next = lines->block;
    lines->end = lines->block;
    lines->newline = lines->block;
    lines->carriage_return = lines->block;
    return 0;
}

void lines_close(struct lines *lines)
{
    if (lines->file)
        gzclose(lines->file);
    free(lines->block);
    *lines = (struct lines){0};
}

uint64_t lines_offset(const struct lines *lines)
{
    return (uint64_t)MAX(gzoffset(lines->file), 0);
}

/* Fail if `data`, the start of the file, shows it to be packed in a way that we do not read. */
static int refuse_packed(const char *data, size_t size, struct err *err)
{
    static const struct {
        const char *magic, *description;
    } kinds[] = {
        {"\xfd"
         "7zXZ",
         "compressed with xz; pipe it through xzcat"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat"},
        {"BZh", "compressed with bzip2; pipe it through bzcat"},
        {"\x04\x22\x4d\x18", "compressed with lz4; pipe it through lz4cat"},
        {"PK\3\4", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
    };

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        size_t length = strlen(kinds[i].magic);

        if (size >= length && memcmp(data, kinds[i].magic, length) == 0)
            return err_set(err, 0, "it is %s", kinds[i].description);
    }
    return 0;
}

/* Set the encoding from the start of the file.  Without a byte order mark, UTF-16 shows by a zero
 * in every other byte. */
static void decide_encoding(struct lines *lines, const char *data, size_t size)
{
    size_t pairs = MIN(size, SNIFF_SIZE) / 2;
    size_t first_zeros = 0;
    size_t second_zeros = 0;

    lines->encoding = LINES_BYTES;
    if (pairs == 0)
        return;
    for (size_t i = 0; i < pairs; i++) {
        if (data[2 * i] == 0)
            first_zeros++;
        if (data[2 * i + 1] == 0)
            second_zeros++;
    }
    if (memcmp(data, "\xfe\xff", 2) == 0 || (second_zeros == 0 && first_zeros > pairs / 2))
        lines->encoding = LINES_UTF16_BE;
    else if (memcmp(data, "\xff\xfe", 2) == 0 || (first_zeros == 0 && second_zeros > pairs / 2))
        lines->encoding = LINES_UTF16_LE;
}

/* Turn UTF-16 into ASCII in place, and return the new size.  Nothing that a log is read for lies
 * outside ASCII, so a no-break space becomes a space and any other character a question mark. */
static size_t narrow(char *data, size_t size, bool big_endian)
{
    size_t kept = 0;

    for (size_t i = 0; i + 1 < size; i += 2) {
        uint16_t unit;

        memcpy(&unit, data + i, sizeof(unit));
        unit = big_endian ? be16toh(unit) : le16toh(unit);
        if (unit < 0x80)
            data[kept++] = (char)unit;
        else if (unit == 0xa0 || unit == 0x202f)
            data[kept++] = ' ';
        else if (unit != 0xfeff) /* the byte order mark */
            data[kept++] = '?';
    }
    return kept;
}

/* Return the next `byte` in the buffer, or the buffer's end. */
static char *find(const struct lines *lines, char byte)
{
    char *found = memchr(lines->next, byte, (size_t)(lines->end - lines->next));

    if (!found)
        return lines->end;
    return found;
}

/* After gzread() has given no more, fail unless that is because the whole file has been read.  zlib
 * reports a file that is cut short only through gzerror(). */
static int check_end(const struct lines *lines, struct err *err)
{
    int code;
    char byte;

    gzerror(lines->file, &code);
    if (code == Z_ERRNO)
        return err_set(err, errno, "read failed");
    if (code == Z_MEM_ERROR)
        return err_set(err, ENOMEM, "read failed");
    if (code == Z_BUF_ERROR)
        return err_set(err, 0,
                       "its compressed data is cut short; to read the part that is there, pipe it "
                       "through zcat");
    if (code != Z_OK)
        return err_set(err, 0, "its compressed data is damaged");

    /* zlib stops without a word at anything that is not gzip.  That shows only if there is more of
     * it than the few kilobytes that zlib has read ahead. */
    if (!gzdirect(lines->file) && read(lines->fd, &byte, 1) > 0)
        return err_set(err, 0, "other data follows its compressed data");
    return 0;
}

/* Move what is left to the start of the buffer, and read more of the file after it. */
static int refill(struct lines *lines, struct err *err)
{
    size_t kept = (size_t)(lines->end - lines->next);
    char *room = lines->block + kept;

    memmove(lines->block, lines->next, kept);

    int length = gzread(lines->file, room, READ_SIZE);
    if (length <= 0 && check_end(lines, err) != 0)
        return -1;

    size_t size = (size_t)MAX(length, 0);
    lines->ended = size == 0;
    if (lines->encoding == LINES_UNDECIDED) {
        if (refuse_packed(room, size, err) != 0)
            return -1;
        decide_encoding(lines, room, size);
    }
    if (lines->encoding != LINES_BYTES)
        size = narrow(room, size, lines->encoding == LINES_UTF16_BE);
    lines->next = lines->block;
    lines->end = room + size;
    lines->newline = find(lines, '\n');
    lines->carriage_return = find(lines, '\r');
    return 0;
}

/* Return the end of the next line, or the buffer's end.  A lone carriage return ends a line too:
 * progress bars write them, and so did old Macs. */
static char *find_line_end(struct lines *lines)
{
    if (lines->newline < lines->next)
        lines->newline = find(lines, '\n');
    if (lines->carriage_return < lines->next)
        lines->carriage_return = find(lines, '\r');
    return MIN(lines->newline, lines->carriage_return);
}

int lines_next(struct lines *lines, struct line *line, struct err *err)
{
    for (;;) {
        char *start = lines->next;
        char *stop = find_line_end(lines);

        if (stop - start > LINES_MAX_SIZE)
            return err_set(err, 0, "line %" PRIu64 " is longer than the limit of %d bytes",
                           lines->number + 1, LINES_MAX_SIZE);

        /* The byte after a line's end says whether that end is half of a CRLF. */
        if (lines->end - stop < 2 && !lines->ended) {
            if (refill(lines, err) != 0)
                return -1;
            continue;
        }
        if (start == lines->end)
            return 0;
        lines->number++;
        line->number = lines->number;
        line->unfinished = stop == lines->end;

        /* Step over the line's end, which may be a CRLF. */
        lines->next = stop;
        if (!line->unfinished)
            lines->next++;
        if (lines->next == lines->newline && lines->next < lines->end)
            lines->next++;

        /* Files that were joined have a mark at the start of each. */
        if ((size_t)(stop - start) >= BYTE_ORDER_MARK_SIZE &&
            memcmp(start, BYTE_ORDER_MARK, BYTE_ORDER_MARK_SIZE) == 0)
            start += BYTE_ORDER_MARK_SIZE;
        line->text = slice_between(start, stop);
        if (stop > start)
            return 1;
    }
}
