#include "convert/logs/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

#define UTF8_MARK "\xef\xbb\xbf"

enum { READ_SIZE = 128 * 1024, SNIFF_SIZE = 64 };

int lines_open(struct lines *lines, const char *path, struct err *err)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);

    *lines = (struct lines){0};
    if (fd < 0)
        return err_set(err, errno, "cannot open it");
    lines->file = gzdopen(fd, "r");
    if (!lines->file)
        close(fd);
    lines->next = lines->end = lines->newline = lines->carriage_return = lines->block =
        memory_alloc(LINES_MAX_SIZE + 1 + READ_SIZE);
    return lines->file && lines->block ? 0 : err_set(err, ENOMEM, "cannot open it");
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

static int refuse_packed(const char *data, size_t size, struct err *err)
{
    static const char *const kinds[][2] = {
        {"\xfd"
         "7zXZ",
         "compressed with xz; pipe it through xzcat"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat"},
        {"BZh91AY", "compressed with bzip2; pipe it through bzcat"},
        {"PK\3\4", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
    };

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (size >= strlen(kinds[i][0]) && memcmp(data, kinds[i][0], strlen(kinds[i][0])) == 0)
            return err_set(err, 0, "it is %s", kinds[i][1]);
    return 0;
}

/* Without a mark, UTF-16 shows by a zero in every other byte. */
static void decide_encoding(struct lines *lines, const char *data, size_t size)
{
    size_t zeros[2] = {0}, pairs = MIN(size, SNIFF_SIZE) / 2;

    for (size_t i = 0; i < 2 * pairs; i++)
        zeros[i % 2] += data[i] == 0;
    lines->encoding = LINES_BYTES;
    if (pairs > 0 && (memcmp(data, "\xff\xfe", 2) == 0 || (!zeros[0] && zeros[1] > pairs / 2)))
        lines->encoding = LINES_UTF16_LE;
    if (pairs > 0 && (memcmp(data, "\xfe\xff", 2) == 0 || (!zeros[1] && zeros[0] > pairs / 2)))
        lines->encoding = LINES_UTF16_BE;
}

/* In place.  Nothing that a log is read for lies outside ASCII. */
static size_t narrow(char *data, size_t size, bool big_endian)
{
    size_t kept = 0;

    for (size_t i = 0; i + 1 < size; i += 2) {
        unsigned unit =
            (unsigned)(uint8_t)data[i + !big_endian] << 8 | (uint8_t)data[i + big_endian];

        if (unit != 0xfeff)
            data[kept++] = (char)(unit < 0x80 ? unit : unit == 0xa0 || unit == 0x202f ? ' ' : '?');
    }
    return kept;
}

static char *find(const struct lines *lines, char byte)
{
    return memchr(lines->next, byte, (size_t)(lines->end - lines->next)) ?: lines->end;
}

static int refill(struct lines *lines, struct err *err)
{
    size_t kept = (size_t)(lines->end - lines->next);
    char *room = (char *)memmove(lines->block, lines->next, kept) + kept;
    int length = gzread(lines->file, room, READ_SIZE), code;

    if (length < 0) {
        gzerror(lines->file, &code);
        return code == Z_ERRNO ? err_set(err, errno, "read failed")
                               : err_set(err, 0, "its compressed data is damaged");
    }

    size_t size = (size_t)length;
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

/* A lone carriage return ends a line too: progress bars write them, and so did old Macs. */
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
        char *start = lines->next, *stop = find_line_end(lines);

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
        line->unfinished = stop == lines->end;
        line->number = ++lines->number;
        lines->next = stop + !line->unfinished;
        lines->next += lines->next == lines->newline && lines->next < lines->end;

        /* Files that were joined have a mark at the start of each. */
        if (stop - start >= 3 && memcmp(start, UTF8_MARK, 3) == 0)
            start += 3;
        line->text = (struct slice){start, (size_t)(stop - start)};
        if (stop > start)
            return 1;
    }
}
