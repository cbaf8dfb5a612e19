#include "job/cgroups.h"

#include <fcntl.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"

bool job_cgroup_climb(struct cgroup *cgroup, enum job_level level)
{
    const char *prefix = level == JOB_LEVEL_TASK ? "task_" : "step_";

    while (!text_after(basename(cgroup->path), prefix))
        if (!cgroup_go_up(cgroup))
            return false;
    if (level == JOB_LEVEL_TASK) /* with no accounting plugin, a step's tasks share this one */
        return strcmp(basename(cgroup->path), "task_special") != 0;
    if (level == JOB_LEVEL_JOB)
        return cgroup_go_up(cgroup);
    return true;
}

bool job_cgroup_has_one_step(const struct cgroup *job)
{
    AUTO_NAMES struct fs_names steps = {0};

    return fs_list(AT_FDCWD, job->dir, "step_", &steps, NULL) == 0 && steps.count == 1;
}

int job_cgroup_open_freezer(pid_t pid)
{
    struct cgroup cgroup;

    if (cgroup_find(pid, "freezer", &cgroup, NULL) != 0 ||
        !job_cgroup_climb(&cgroup, JOB_LEVEL_STEP))
        return -1;
    if (cgroup.version == 1)
        return fs_open(AT_FDCWD, cgroup.dir, "freezer.state", NULL);

    /* slurmstepd is in the step's cgroup too, beside the one for the user's processes. */
    return fs_open(AT_FDCWD, cgroup.dir, "user/cgroup.freeze", NULL);
}
