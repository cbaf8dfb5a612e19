/* tree.h - a command and all its descendants, followed from sample to sample. */
#ifndef NODE_TREE_H
#define NODE_TREE_H

#include <time.h>

#include "base/idmap.h"
#include "node/births.h"
#include "node/proc.h"

enum { TREE_MAX_HELPERS = 8 };

/* The reaper is the command's parent and a child subreaper, so a descendant that detaches becomes
 * its child too.  Its other children are the caller, the helpers, and those older than the command.
 */
struct tree_root {
    pid_t reaper;
    pid_t command;
    pid_t helpers[TREE_MAX_HELPERS];
};

struct tree_process {
    struct proc_stat stat; /* with I/O in `own`, and CPU time to the microsecond */
    bool io_known;
    bool fresh;                   /* set when it is read, for the caller to clear */
    uint64_t ran_us;              /* CPU time since the refresh before */
    uint64_t faults_at_peak_read; /* footprint.c's */
    uint32_t series;              /* these two are the caller's */
    char series_name[16];

    clockid_t cpu_clock;
    int stat_fd, io_fd; /* -1 when descriptors are short */
    int64_t read_us;
};

struct tree {
    struct tree_process **processes; /* parents before their children */
    size_t count;
    struct usage dropped; /* of processes whose usage the kernel gave to no parent */

    struct tree_root root;
    uint64_t start_ticks;
    struct idmap by_pid;
    struct births births;
    size_t spare_fds;
};

/* A tree lasts as long as the sampler that follows it. */
int tree_open(struct tree *tree, const struct tree_root *root, struct err *err);

/* Bring every process up to date, drop those that have gone after calling gone(), and adopt new
 * ones.  With `thorough`, read even those that seem not to have run. */
void tree_refresh(struct tree *tree, int64_t now_us, bool thorough,
                  void (*gone)(const struct tree_process *process, void *arg), void *arg);

struct tree_process *tree_find(const struct tree *tree, pid_t pid);

/* Of the living and of all they have reaped.  The reaper knows the rest. */
struct usage tree_usage(const struct tree *tree);

#endif
