/* request.h - what the job that we run in was given on this node. */
#ifndef JOB_REQUEST_H
#define JOB_REQUEST_H

#include "base/util.h"

struct job_request {
    struct reading cpus;         /* how many we may run on */
    struct reading tasks;        /* of the step or job, on all its nodes */
    struct reading memory_bytes; /* what was asked of Slurm */
    const char *memory_option;   /* the option that asked, such as "mem-per-cpu"; NULL if none */
    uint64_t memory_multiple;    /* memory_bytes is so many times that option's value */
    bool by_gpus_per_node;  /* it asked with that option, which Slurm shows as it does --gres */
    bool has_tasks_per_gpu; /* its number of tasks goes with its number of GPUs */

    struct reading machine_cpus, machine_memory_bytes; /* all that the node has */
};

/* Fill `request` from our variables and our affinity.  Outside a job, only the CPUs are known. This
 * trusts the environment, so it is for a user's own report and never a basis for a limit. */
void job_request_read(struct job_request *request);

#endif
