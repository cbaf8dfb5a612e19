/* process_list.h - every process of the node, whose each is, and how to signal one safely. */
#ifndef NODE_PROCESS_LIST_H
#define NODE_PROCESS_LIST_H

#include "node/proc.h"

/* A process for the whole boot, even after its pid is reused. */
struct process {
    pid_t pid, parent;
    uint64_t start_ticks;
    char name[16];
};

/* In the order of their pids.  Zero-initialised is empty. */
struct process_list {
    struct process *processes;
    size_t count;
};

#define AUTO_PROCESS_LIST __attribute__((cleanup(process_list_free)))

/* Both leave out a process that has ended, and only waits to be reaped. */
bool process_read(pid_t pid, struct process *process);
void process_list_read(struct process_list *list);

const struct process *process_list_find(const struct process_list *list, pid_t pid);
void process_list_free(struct process_list *list);

/* Its real user; unknown if it is gone. */
struct reading process_uid(pid_t pid);

/* In a pid namespace below ours, where its daemons are not this node's. */
bool process_is_contained(pid_t pid);

/* The text of /proc/PID/cgroup; "" if it is gone. */
enum { PROCESS_CGROUPS_SIZE = 4096 };
const char *process_cgroups(pid_t pid, char text[PROCESS_CGROUPS_SIZE]);

bool process_is_alive(const struct process *process);

/* Signal this very process, if it is alive and its cgroups are still `cgroups`. */
bool process_signal(const struct process *process, const char *cgroups, int number);

#endif
