/* import.h - make a recording from other programs' files.  docs/import.md says what is read. */
#ifndef CONVERT_IMPORT_H
#define CONVERT_IMPORT_H

#include "base/staging.h"

struct log_span {
    int64_t start_us, end_us;
};

/* What a log does not say for itself.  A member is zero where the user said nothing. */
struct import_options {
    const char *gpu_model;
    const char *columns; /* as given to --query-gpu */
    int64_t interval_us;
    size_t gpus;

    /* Of several runs, only those that reach into this span of Unix time are kept.  An end of 0 is
     * open. */
    struct log_span window;

    /* Once the work has taken a second, this is told now and then how far it is, from 0 to 1 or
     * NaN.  It may be NULL. */
    void (*progress)(const char *path, double fraction);

    /* This is told each warning that goes into the recording.  It may be NULL. */
    void (*warn)(const char *text);
};

/* Return true if `path` is a file for import rather than a recording. */
bool import_applies(const char *path);

/* Write a recording of the files into `folder`, which exists; or, if pauses part them into several
 * runs, one into each of the folders run1, run2 and so on within it.  Return -1 if a file cannot be
 * imported or memory runs out; part of the recording may then be there. */
int import_files(char *const *paths, size_t count, const struct import_options *options,
                 const char *folder, struct err *err);

/* Do the same, but so that the recording appears in `folder` whole or not at all.  The folder is
 * made if need be.  Return -1 also if it holds a recording already. */
int import_publish(char *const *paths, size_t count, const struct import_options *options,
                   const char *folder, struct err *err);

#endif
