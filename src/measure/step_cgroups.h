/* step_cgroups.h - the cgroups of a step on this node, which its tasks share. */
#ifndef MEASURE_STEP_CGROUPS_H
#define MEASURE_STEP_CGROUPS_H

#include "measure/last_cpu.h"
#include "measure/source.h"
#include "node/cgroup.h"

struct step_cgroups {
    char name[JOB_ID_SIZE];
    size_t running, seen; /* tasks */

    uint32_t series; /* 0 if Slurm made it no cgroup */
    struct cgroup cgroup;
    int charge_fd, peak_fd, job_peak_fd;
    struct reading limit_bytes;
    uint64_t kills_given;
    int64_t row_us;

    struct step_cpu cpu;
};

/* Open the step's cgroups and declare its series, unless Slurm made it none.  `memory` is the
 * cgroup of one of its tasks, or NULL. */
void step_cgroups_open(struct step_cgroups *step, const char *name, const struct cgroup *memory,
                       struct outlet *outlet);

/* Record a row of the step's memory, unless this instant has one. */
void step_cgroups_store(struct step_cgroups *step, struct outlet *outlet, int64_t now_us);

/* End the step's series, and close its files. */
void step_cgroups_close(struct step_cgroups *step, struct outlet *outlet);

/* Return the kills for want of memory that no task has been given yet, and count them as given. */
struct reading step_cgroups_take_kills(struct step_cgroups *step);

#endif
