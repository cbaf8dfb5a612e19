/* unzip.h - a file's bytes, through zlib if they are gzip.
 *
 * gzread() would do, except that it drops without a word whatever follows the compressed data.
 * After `cat kern.log.2.gz kern.log`, that is the newest part of the log. */
#ifndef CONVERT_LOGS_UNZIP_H
#define CONVERT_LOGS_UNZIP_H

#include <stdio.h>
#include <sys/types.h>
#include <zlib.h>

#include "base/err.h"

struct unzip {
    FILE *file;
    bool is_gzip;
    bool in_member; /* a gzip file is one or more members, each with its own header and checksum */
    z_stream stream;
    unsigned char *input; /* what `stream` reads from */
    uint64_t offset;      /* how much of the file has been read */
};

/* Open the file at `path`, or stdin for "-".  Return -1 if that fails.  Either way, release `unzip`
 * with unzip_close(). */
int unzip_open(struct unzip *unzip, const char *path, struct err *err);
void unzip_close(struct unzip *unzip);

/* Read up to `size` bytes, and return how many there were; 0 means that the whole file has been
 * read.  Return -1 at a fault, once all that came before it has been handed out. */
ssize_t unzip_read(struct unzip *unzip, char *room, size_t size, struct err *err);

#endif
