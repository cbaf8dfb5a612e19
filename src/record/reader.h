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

/* Send one file's events to `sink`, and say in *damage what was lost.  It fails only if the file
 * cannot be read, or is no recording. */
int reader_read(const char *file, struct sink *sink, struct decoder_damage *damage,
                struct err *err);

/* Do the same, but send only the facts whose types have a bit in `types`.  That is far quicker. */
int reader_read_facts(const char *file, uint32_t types, struct sink *sink, struct err *err);

/* Read a file only as far as its FRAME_RUN.  Return a new reference to that, or NULL with `err`
 * set. */
json_t *reader_peek(const char *file, struct err *err);

/* Set `err` to say that a file has no FRAME_RUN, and return -1. */
int reader_lacks_run(const char *file, struct err *err);

/* Return a text that is the same for every path that leads to one file or folder, or "" if nothing
 * is there. */
struct label reader_file_key(const char *path);

#endif
