/* process_list.h - every process of the node, whose each is, and how to signal one safely. */
#ifndef NODE_PROCESS_LIST_H
#define NODE_PROCESS_LIST_H

#include "node/proc.h"

/* This names one process for the whole boot, even after its pid is reused. */
struct process {
    pid_t pid, parent;
    uint64_t start_ticks;
    char name[16];
};

/* The processes are in the order of their pids.  Zero-initialised is empty. */
struct process_list {
    struct process *processes;
    size_t count;
};

#define AUTO_PROCESS_LIST __attribute__((cleanup(process_list_free)))

/* Describe one process.  Return false if it has ended, even if it still waits to be reaped. */
bool process_read(pid_t pid, struct process *process);

/* Replace the list with every process that has not ended. */
void process_list_read(struct process_list *list);

/* Return the list's process with this pid, or NULL. */
const struct process *process_list_find(const struct process_list *list, pid_t pid);

/* Release the list, and leave it empty. */
void process_list_free(struct process_list *list);

/* Return the real user of a process, which is unknown if it is gone. */
struct reading process_uid(pid_t pid);

/* Return true if the process is in a pid namespace below ours, whose daemons are not this
 * node's. */
bool process_is_contained(pid_t pid);

enum { PROCESS_CGROUPS_SIZE = 4096 };

/* Read /proc/PID/cgroup into `text`, and return that.  It is "" if the process is gone. */
const char *process_cgroups(pid_t pid, char text[PROCESS_CGROUPS_SIZE]);

/* Return true if this very process has not ended. */
bool process_is_alive(const struct process *process);

/* Signal this very process, if it is alive and its cgroups are still `cgroups`.  Return true if the
 * signal was sent. */
bool process_signal(const struct process *process, const char *cgroups, int number);

#endif
