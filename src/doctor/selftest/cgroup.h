/* cgroup.h - a cgroup v2 just below our own, which goes away however we end. */
#ifndef DOCTOR_SELFTEST_CGROUP_H
#define DOCTOR_SELFTEST_CGROUP_H

#include "base/child.h"
#include "node/cgroup.h"

struct scratch_cgroup {
    struct cgroup cgroup;
    struct child keeper;
};

int scratch_cgroup_make(struct scratch_cgroup *scratch, const struct cgroup *own, struct err *err);

/* Its processes must have ended.  Fails if it is still there at the deadline. */
int scratch_cgroup_remove(struct scratch_cgroup *scratch, int64_t deadline_us, struct err *err);

#endif
