/* peak.h - the memory of the job that we run in, on this node. */
#ifndef JOB_PEAK_H
#define JOB_PEAK_H

#include "job/place.h"
#include "node/cgroup.h"

struct job_peak {
    struct reading peak_bytes; /* unknown on cgroup v2 before Linux 5.19 */
    struct reading now_bytes, limit_bytes;
    bool only_this_step; /* Slurm removes a job's cgroup with its last step, and the peak with it */
};

/* Read the figures of the job's memory cgroup.  Return 0, or -1 with advice if we are in none. */
int job_peak_read(const struct job_place *place, struct job_peak *peak, struct err *err);

#endif
