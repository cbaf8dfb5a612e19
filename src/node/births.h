/* births.h - which pids may have come into use since we last looked.
 *
 * Listing /proc costs a millisecond on a large node, and reading every thread's `children` costs
 * more in a job with many threads.  But pids are handed out in order, and /proc/loadavg shows the
 * latest, so most looks cost one read.
 */
#ifndef NODE_BIRTHS_H
#define NODE_BIRTHS_H

#include <sys/types.h>

#include "base/util.h"

struct births {
    int loadavg_fd;  /* -1 where a container fakes the file */
    pid_t latest[2]; /* at the last look, and the one before */
    int64_t listed_us;
};

/* Start watching for `first` and later pids.  The caller must itself be only just born. */
void births_open(struct births *births, pid_t first, int64_t now_us);

/* Call visit() for each candidate, which may be a thread, or old, or not exist.  Every pid is
 * offered in two looks running, since one can be handed out before /proc shows it. */
void births_look(struct births *births, int64_t now_us, void (*visit)(pid_t pid, void *arg),
                 void *arg);

#endif
