/* proc.h - one process, as /proc describes it.  See proc(5). */
#ifndef NODE_PROC_H
#define NODE_PROC_H

#include <sys/resource.h>
#include <sys/types.h>

#include "base/err.h"

/* Counters that the kernel adds to the parent's when it reaps a child. */
enum usage_field {
    USAGE_CPU_US,
    USAGE_SYSTEM_US,
    USAGE_MINOR_FAULTS,
    USAGE_MAJOR_FAULTS,
    USAGE_READ_BYTES, /* through read() and its kin, from any kind of file */
    USAGE_WRITE_BYTES,
    USAGE_STORAGE_READ_BYTES, /* what went past the page cache */
    USAGE_STORAGE_WRITE_BYTES,
    USAGE_FIELD_COUNT
};

struct usage {
    uint64_t of[USAGE_FIELD_COUNT];
};

void usage_add(struct usage *sum, const struct usage *usage);

struct proc_stat {
    pid_t pid, parent;
    char name[16];
    char state;
    bool is_thread;
    bool ignores_children; /* so the kernel drops their usage when they exit */
    unsigned last_cpu;
    uint64_t start_ticks; /* with the pid, names a process for the whole boot */
    uint64_t virtual_kib, rss_kib;
    struct usage own, reaped; /* without I/O */
};

/* Fails if /proc is missing or belongs to another pid namespace. */
int proc_check(struct err *err);

/* Open /proc/PID/name.  Returns the descriptor or -1. */
int proc_open(pid_t pid, const char *name);

/* False if the process is gone, or the text is not of this form. */
bool proc_parse_stat(const char *text, struct proc_stat *stat);
bool proc_reread_stat(int fd, struct proc_stat *stat);
bool proc_read_stat(pid_t pid, struct proc_stat *stat);

/* Set the I/O fields, which include reaped children.  False, and nothing set, on failure. */
bool proc_parse_io(const char *text, struct usage *usage);

/* A "Key: N kB" line of /proc/PID/name. */
struct reading proc_read_kib(pid_t pid, const char *name, const char *key);

/* Those of a process's first variables that start with `prefix`.  Returns a list that ends with
 * NULL and that one free() releases, or NULL if it is gone or another user's. */
char **proc_read_environment(pid_t pid, const char *prefix);

/* When it started, on the monotonic clock and to a tick. */
int64_t proc_start_us(const struct proc_stat *stat);

/* Readable once the process has exited.  -1 before Linux 5.3. */
int proc_open_pidfd(pid_t pid);

enum kinship {
    KIN_DESCENDANT, /* or the ancestor itself */
    KIN_STRANGER,
    KIN_GONE,
};

enum kinship proc_kinship(pid_t pid, pid_t ancestor);

/* Names our pid namespace on this boot; 0 if unknown. */
uint64_t proc_namespace(void);

/* In a container, where a driver may report pids that mean nothing to us. */
bool proc_in_nested_namespace(void);

/* Differs on every boot of every machine; "" if unknown. */
void proc_boot_id(char *id, size_t size);

#endif
