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

/* Found from /proc, never by building a path: Slurm's names vary with its release and build. */
int cgroup_find(pid_t pid, const char *controller, struct cgroup *cgroup, struct err *err);
int cgroup_find_own(struct cgroup *cgroup, struct err *err); /* of memory */

/* The same from the text of /proc/PID/cgroup and /proc/PID/mountinfo. */
int cgroup_locate(const char *membership, const char *mounts, const char *controller,
                  struct cgroup *cgroup, struct err *err);

/* Make it its parent.  False at the top of what is mounted. */
bool cgroup_go_up(struct cgroup *cgroup);

/* Its charge now, file cache included.  Returns a descriptor of the file, or -1. */
int cgroup_open_charge(const struct cgroup *cgroup);

struct reading cgroup_oom_kills(const struct cgroup *cgroup);

/* Of one that was found for "cpuacct". */
struct reading cgroup_cpu_us(const struct cgroup *cgroup);

/* Its highest charge so far, file cache included.  Returns a descriptor of the file, or -1. */
int cgroup_open_peak(const struct cgroup *cgroup, struct err *err);

/* The lowest limit on it or above it; unknown if there is none. */
struct reading cgroup_limit_bytes(const struct cgroup *cgroup);

/* Is every process in it, and in the cgroups below it, `ancestor` or one of its descendants? */
bool cgroup_holds_only(const struct cgroup *cgroup, pid_t ancestor);

/* Is `pid` alive, and somewhere other than in or below it? */
bool cgroup_was_left_by(const struct cgroup *cgroup, pid_t pid);

#endif
