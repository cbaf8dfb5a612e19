/* reader.h - the files of a recording, and their events. */
#ifndef RECORD_READER_H
#define RECORD_READER_H

#include "base/fs.h"
#include "base/units.h"
#include "record/decoder.h"

#define RECORD_SUFFIX ".gwr"

/* Append the paths of the files that `path` stands for: itself, or if it is a folder those in it,
 * or failing that those in the folders in it.  Finding none is an error. */
int reader_list(const char *path, struct fs_names *files, struct err *err);

/* Send one file's events to `sink`. */
int reader_read(const char *file, struct sink *sink, struct decoder_damage *damage,
                struct err *err);

/* Read only as far as its FRAME_RUN, and return that, or NULL. */
json_t *reader_peek(const char *file, struct err *err);

/* What to say of a file that has no FRAME_RUN.  Returns -1. */
int reader_lacks_run(const char *file, struct err *err);

/* The same text for every path that leads to one file or folder; "" if there is none. */
struct label reader_file_key(const char *path);

#endif
