/* cgroup.h - the memory cgroup that we are in, on cgroup v1 or v2. */
#ifndef NODE_CGROUP_H
#define NODE_CGROUP_H

#include <limits.h>
#include <sys/types.h>

#include "base/err.h"

struct cgroup {
    int version;
    char path[PATH_MAX]; /* as /proc/PID/cgroup gives it */
    char dir[PATH_MAX];  /* where that is mounted */
    size_t mount_length; /* the part of `dir` that is the mount point */
};

/* Find a controller's cgroup for a process, or for us if `pid` is 0.  Fail if it has none that is
 * mounted here.  The answer comes from /proc, never from building a path: Slurm's names vary with
 * its release and build. */
int cgroup_find(pid_t pid, const char *controller, struct cgroup *cgroup, struct err *err);

/* Find our own memory cgroup. */
int cgroup_find_own(struct cgroup *cgroup, struct err *err);

/* Work as cgroup_find() does, from the text of /proc/PID/cgroup and /proc/PID/mountinfo. */
int cgroup_locate(const char *membership, const char *mounts, const char *controller,
                  struct cgroup *cgroup, struct err *err);

/* Change `cgroup` into its parent.  Return false at the top of what is mounted. */
bool cgroup_go_up(struct cgroup *cgroup);

/* Open the file of the cgroup's present charge, file cache included.  Return a descriptor or -1. */
int cgroup_open_charge(const struct cgroup *cgroup);

/* Return how many of its processes were killed for want of memory, if the kernel says. */
struct reading cgroup_oom_kills(const struct cgroup *cgroup);

/* Return the CPU time of a cgroup that was found for "cpuacct", if the kernel says. */
struct reading cgroup_cpu_us(const struct cgroup *cgroup);

/* Open the file of the cgroup's highest charge, file cache included.  Return a descriptor or -1. */
int cgroup_open_peak(const struct cgroup *cgroup, struct err *err);

/* Return the lowest limit on the cgroup or above it.  That is unknown if there is none. */
struct reading cgroup_limit_bytes(const struct cgroup *cgroup);

/* Return true if an open freezer.state or cgroup.freeze says that its cgroup is to be frozen. */
bool cgroup_freezer_is_set(int fd);

/* Return true if every process in and below the cgroup is certainly `ancestor` or one of its
 * descendants.  In a pid namespace, it may have processes that we cannot see. */
bool cgroup_holds_only(const struct cgroup *cgroup, pid_t ancestor);

/* Return true if `pid` is alive, and is neither in nor below the cgroup. */
bool cgroup_was_left_by(const struct cgroup *cgroup, pid_t pid);

#endif
