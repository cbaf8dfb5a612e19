/* cgroup.h - a cgroup v2 just below our own, which goes away however we end. */
#ifndef DOCTOR_SELFTEST_CGROUP_H
#define DOCTOR_SELFTEST_CGROUP_H

#include "base/child.h"
#include "node/cgroup.h"

struct scratch_cgroup {
    struct cgroup cgroup;
    struct child keeper;
};

/* Make the cgroup below `own`, through a child that removes it when we end.  Fail if it is not
 * there within five seconds. */
int scratch_cgroup_make(struct scratch_cgroup *scratch, const struct cgroup *own, struct err *err);

/* Have the cgroup removed; its processes must have ended.  Fail if it is still there at the
 * deadline. */
int scratch_cgroup_remove(struct scratch_cgroup *scratch, int64_t deadline_us, struct err *err);

#endif
