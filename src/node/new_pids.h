/* new_pids.h - which processes may have started since we last looked.
 *
 * Listing /proc costs a millisecond on a large node, and reading every thread's `children` costs
 * more in a job with many threads.  But pids are handed out in order, and /proc/loadavg shows the
 * latest, so most looks cost one read.
 */
#ifndef NODE_NEW_PIDS_H
#define NODE_NEW_PIDS_H

#include "node/proc.h"

struct new_pids_callbacks {
    bool (*knows)(pid_t pid, void *arg); /* so that it need not be read */
    /* This returns true to be given the process again at the next look. */
    bool (*found)(const struct proc_stat *stat, void *arg);
    void *arg;
};

struct new_pids {
    int loadavg_fd;  /* -1 where a container fakes the file */
    pid_t latest[2]; /* at the last look, and the one before */
    int64_t listed_us;
    bool waits_for_hidden; /* with hidepid, a process shows only once it has become ours */
    struct new_pids_retry {
        pid_t pid;
        int64_t until_us;
    } * retries;
    size_t retry_count;
    bool asked_again; /* by found(), at the last look */
};

/* Start watching for `first` and later pids, or with 0 for all there are.  The caller must itself
 * have only just started. */
void new_pids_open(struct new_pids *new_pids, pid_t first, int64_t now_us);

/* Give found() each process that may be new, the oldest first.  Some may be far from new.  Each
 * comes in two looks running, since a pid can be handed out before /proc shows it. */
void new_pids_look(struct new_pids *new_pids, int64_t now_us,
                   const struct new_pids_callbacks *callbacks);

/* Have the next look that finds any new pid consider every process, as some may have been lost. */
void new_pids_start_over(struct new_pids *new_pids);

#endif
