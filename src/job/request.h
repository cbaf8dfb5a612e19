/* request.h - what the job that we run in was given on this node. */
#ifndef JOB_REQUEST_H
#define JOB_REQUEST_H

#include "base/util.h"

struct job_request {
    char id[32];                 /* Slurm's; "" outside a job */
    struct reading cpus;         /* that we may run on */
    struct reading memory_bytes; /* asked of Slurm */
};

/* This trusts the environment, so it is for a user's own report and never a basis for a limit. */
void job_request_read(struct job_request *request);

#endif
