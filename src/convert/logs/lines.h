/* lines.h - a text file line by line, in bounded memory, however it was saved: with any line end, a
 * byte order mark, as UTF-16, or through gzip. */
#ifndef CONVERT_LOGS_LINES_H
#define CONVERT_LOGS_LINES_H

#include <zlib.h>

#include "base/err.h"

enum { LINES_MAX_SIZE = 64 * 1024 };

/* Some bytes of a line; not terminated. */
struct slice {
    const char *at;
    size_t size;
};

struct line {
    struct slice text; /* good until the next line is read */
    uint64_t number;
    bool unfinished; /* the file ends in it */
};

struct lines {
    gzFile file;
    enum { LINES_UNDECIDED, LINES_BYTES, LINES_UTF16_LE, LINES_UTF16_BE } encoding;
    char *block, *next, *end;
    char *newline, *carriage_return; /* the next of each, or `end`; stale once `next` is past */
    bool ended;
    uint64_t number;
};

#define AUTO_LINES __attribute__((cleanup(lines_close)))

/* "-" is stdin. */
int lines_open(struct lines *lines, const char *path, struct err *err);
void lines_close(struct lines *lines);

/* Returns 1 with the next line that is not empty, 0 after the last, or -1. */
int lines_next(struct lines *lines, struct line *line, struct err *err);

/* How much of the file has been read. */
uint64_t lines_offset(const struct lines *lines);

#endif
