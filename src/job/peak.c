#include "job/peak.h"

#include <string.h>

#include "base/fs.h"
#include "job/cgroups.h"

/* Fail with why there is no cgroup to read, and what to do instead. */
static int explain_no_cgroup(const struct job_place *place, struct err *err)
{
    char where[400];

    if (*place->step)
        return err_set(
            err, 0,
            "Slurm made no memory cgroup for this job; that needs jobacct_gather/cgroup, or "
            "task/cgroup with ConstrainRAMSpace=yes. 'gpuward run' measures memory without one");
    job_place_explain(place, where, sizeof(where));
    return err_set(err, 0, "%s. In a job, use 'srun gpuward peak'; for one command, 'gpuward run'",
                   where);
}

int job_peak_read(const struct job_place *place, struct job_peak *peak, struct err *err)
{
    bool is_later_step = job_step_is_numbered(place->step) && strcmp(place->step, "0") != 0;
    struct cgroup job;

    if (cgroup_find_own(&job, NULL) != 0 || !job_cgroup_climb(&job, JOB_LEVEL_JOB))
        return explain_no_cgroup(place, err);

    AUTO_CLOSE int peak_fd = cgroup_open_peak(&job, NULL);
    AUTO_CLOSE int charge_fd = cgroup_open_charge(&job);
    *peak = (struct job_peak){
        .peak_bytes = fs_reread_number(peak_fd),
        .now_bytes = fs_reread_number(charge_fd),
        .limit_bytes = cgroup_limit_bytes(&job),
        .only_this_step = is_later_step && job_cgroup_has_one_step(&job),
    };
    if (!peak->now_bytes.known)
        return explain_no_cgroup(place, err);
    return 0;
}
