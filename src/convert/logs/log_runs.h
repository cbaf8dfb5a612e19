/* log_runs.h - sort the files that were made from logs into runs, by the pauses between them. */
#ifndef CONVERT_LOGS_LOG_RUNS_H
#define CONVERT_LOGS_LOG_RUNS_H

#include "convert/import.h"

/* A run's folder is called this, and then its number from 1. */
#define LOG_RUN_FOLDER "run"

/* Zero-initialised is empty. */
struct log_files {
    struct log_file {
        char *path;
        struct log_span span; /* in Unix time if it is dated, or else in its log's own */
        bool is_dated;
        bool follows_pause; /* its log has an earlier run of the same node */
        size_t run;
    } * all;
    size_t count;
};

#define AUTO_LOG_FILES __attribute__((cleanup(log_files_free)))

/* Add `file` to the list, with a copy of `path`.  Fail if memory runs out. */
int log_files_add(struct log_files *files, const char *path, struct log_file file, struct err *err);

/* If the files, which are in `folder`, make several runs, move each run's into a folder of its own
 * there.  `window` is as in struct import_options.  Return -1 if a file cannot be moved. */
int log_files_sort_into_runs(struct log_files *files, size_t log_count, struct log_span window,
                             const char *folder, struct err *err);

/* Release the list. */
void log_files_free(struct log_files *files);

#endif
