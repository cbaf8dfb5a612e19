/* import.h - make a recording from other programs' files.  docs/import.md says what is read. */
#ifndef CONVERT_IMPORT_H
#define CONVERT_IMPORT_H

#include "base/staging.h"

/* What a log does not say for itself.  Zero where the user said nothing. */
struct import_options {
    const char *gpu_model;
    const char *columns; /* as given to --query-gpu */
    int64_t interval_us;
    size_t gpus;

    /* Told now and then how far the work is, from 0 to 1 or NaN, once it has taken a second. */
    void (*progress)(const char *path, double fraction);

    /* Told each warning that goes into the recording.  Either may be NULL. */
    void (*warn)(const char *text);
};

/* Whether `path` is a file for import rather than a recording. */
bool import_applies(const char *path);

/* Write the recording into `folder`, which exists.  On failure, part of it may be there. */
int import_files(char *const *paths, size_t count, const struct import_options *options,
                 const char *folder, struct err *err);

/* A recording appears in `folder` whole, or nothing does.  Fails if it holds one already. */
int import_publish(char *const *paths, size_t count, const struct import_options *options,
                   const char *folder, struct err *err);

#endif
