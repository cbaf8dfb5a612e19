/* lines.h - a text file line by line, in bounded memory: with any line end, a byte order mark, as
 * UTF-16 that has one, or through gzip. */
#ifndef CONVERT_LOGS_LINES_H
#define CONVERT_LOGS_LINES_H

#include <iconv.h>
#include <string.h>

#include "base/err.h"
#include "convert/logs/unzip.h"

enum {
    LINES_MAX_SIZE = 64 * 1024, /* a longer line is skipped */
    LINES_MAX_SKIPPED_GIB = 1,  /* of one such line, or of one hole */
    LINES_MAX_HOLES = 1000,     /* a file with more is not text */
};

/* Some bytes of a line; not terminated. */
struct slice {
    const char *at;
    size_t size;
};

#define SLICE_EMPTY ((struct slice){.at = "", .size = 0})

/* Return the bytes from `start` up to `end`. */
static inline struct slice slice_between(const char *start, const char *end)
{
    return (struct slice){.at = start, .size = (size_t)(end - start)};
}

/* Return all of a terminated text. */
static inline struct slice slice_of(const char *text)
{
    return (struct slice){.at = text, .size = strlen(text)};
}

/* Return `hash`, which may be 0, with the text's bytes mixed in. */
static inline size_t slice_hash(size_t hash, struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        hash = hash * 37 + (uint8_t)text.at[i];
    return hash;
}

struct line {
    struct slice text; /* valid until the next line is read */
    uint64_t number;
    bool unfinished; /* the file ends in it, or a hole begins */
    bool overprints; /* it follows a lone carriage return */
};

struct lines {
    struct unzip file;
    iconv_t converter; /* NULL unless the file is UTF-16 */
    char *utf16;       /* what has been read for the converter */
    size_t utf16_left;
    char *block, *next, *end; /* the buffer, and the part of it that is not yet handed out */
    char *newline, *carriage_return,
        *zero; /* the next of each, or `end`; stale once `next` is past */
    bool begun, ended, overprints;
    uint64_t number;
    uint64_t holes;      /* runs of zero bytes, as a crash or logrotate's copytruncate leaves */
    uint64_t long_lines; /* those over LINES_MAX_SIZE */
};

#define AUTO_LINES __attribute__((cleanup(lines_close)))

/* Open the file at `path`, or stdin for "-".  Return -1 if that fails.  Either way, release `lines`
 * with lines_close(). */
int lines_open(struct lines *lines, const char *path, struct err *err);
void lines_close(struct lines *lines);

/* Return 1 with the next line that is not empty, or 0 after the last.  Holes and long lines are
 * skipped and counted.  Return -1 if the file is not text, passes a limit, or cannot be read to its
 * end. */
int lines_next(struct lines *lines, struct line *line, struct err *err);

/* Return how many bytes of the file have been read. */
uint64_t lines_offset(const struct lines *lines);

#endif
