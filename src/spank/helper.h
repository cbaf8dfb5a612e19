/* helper.h - starting `gpuward internal`, and the plugin's end of job/plugin_protocol.h. */
#ifndef SPANK_HELPER_H
#define SPANK_HELPER_H

#include <sys/types.h>

#include "base/buf.h"

/* The words after the plugin's path in plugstack.conf: program=PATH and config=FILE. */
struct plugin_settings {
    int count;
    char **words;
};

struct helper {
    pid_t pid;
    int fd; /* -1 unless it runs */
    struct buf inbox;
    size_t taken; /* bytes of the inbox that have been returned as records */
};

/* Start `gpuward internal` with these further words.  In slurmstepd it gets none of our variables
 * or streams.  A failure is logged, and the other functions then do nothing. */
void helper_start(struct helper *helper, const struct plugin_settings *site,
                  const char *const *words);

/* Append a record to a queue. */
void helper_put(struct buf *records, const char *key, const char *value);

/* Send as much of the queue as the helper takes by the deadline, and empty the queue. */
void helper_send(const struct helper *helper, struct buf *records, int64_t deadline_us);

/* Return the next record, or NULL at the end or the deadline.  Lines for the user are shown, not
 * returned. */
const char *helper_next(struct helper *helper, int64_t deadline_us);

/* Reap the process that was started, or kill it if the deadline passes. */
void helper_reap(struct helper *helper, int64_t deadline_us);

/* Close the socket, and drop any records that were not taken. */
void helper_close(struct helper *helper);

/* Run a helper that needs no request, and show the user its lines, until the deadline at most. */
void helper_run(const struct plugin_settings *site, const char *const *words, int64_t deadline_us);

#endif
