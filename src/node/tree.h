/* tree.h - a process and its descendants, followed from sample to sample. */
#ifndef NODE_TREE_H
#define NODE_TREE_H

#include <time.h>

#include "base/idmap.h"
#include "node/proc.h"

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
    bool gone, uncounted; /* only during a refresh */
};

/* Zero-initialised is empty. */
struct tree {
    struct tree_process **processes; /* parents before their children */
    size_t count;
    bool has_reaper;      /* the caller counts what it reaps of them; otherwise nobody does */
    struct usage dropped; /* as last seen, of those whose usage went to no process that we count */
    struct idmap by_pid;
};

/* Release a tree that has no process left. */
void tree_free(struct tree *tree);

/* Add a process to the tree and read it.  It is left out if memory runs out. */
void tree_adopt(struct tree *tree, const struct proc_stat *stat, int64_t now_us);

/* Bring every process up to date, and drop those that have gone after calling gone().  With
 * `thorough`, read even those that seem not to have run. */
void tree_refresh(struct tree *tree, int64_t now_us, bool thorough,
                  void (*gone)(const struct tree_process *process, void *arg), void *arg);

/* Return the tree's process with this pid, or NULL. */
struct tree_process *tree_find(const struct tree *tree, pid_t pid);

/* Return the usage of the living processes and of all that they have reaped.  The reaper knows the
 * rest. */
struct usage tree_usage(const struct tree *tree);

#endif
