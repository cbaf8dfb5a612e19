/* place.h - where in a Slurm job a process is, as its environment says.
 *
 * That is the user's own text, so this serves the user's own report, and is never a basis for a
 * limit.
 */
#ifndef JOB_PLACE_H
#define JOB_PLACE_H

#include <sys/types.h>

#include "base/util.h"

/* This holds the ids of the runs that a process is inside, with commas between.  Slurm hands a
 * variable with this prefix to a step even under --export=NONE. */
#define JOB_RUNS_VARIABLE "SLURM_GPUWARD_RUNS"
#define JOB_RECORDER_VARIABLE "SLURM_GPUWARD_RECORDER" /* set in our own steps */

enum { JOB_ID_SIZE = 24 };

/* Text is "" where it does not apply, and points into the environment. */
struct job_place {
    const char *job; /* of a heterogeneous one, its first component */
    const char *array_job, *array_task, *cluster, *nodes;
    uint64_t array_count, array_first, array_last, array_step; /* of its array's tasks */
    uint64_t restarts;
    bool off_allocation; /* as in the shell that salloc starts on a login host */

    char step[JOB_ID_SIZE]; /* a number, "batch" or "interactive" */
    pid_t task_pid;
    uint64_t task;

    /* These describe a step with a number.  Anywhere else the counts are 1. */
    const char *step_nodes;
    uint64_t task_count, node, node_count, local_task, local_task_count;
};

/* Find where this process is, by its variables and by the slurmstepd that started its task. */
void job_place_read(struct job_place *place);

/* Find where any process is, by its variables alone. */
void job_place_parse(char *const *environment, struct job_place *place);

/* Return true if the step has a number, as those that srun launches do. */
static inline bool job_step_is_numbered(const char *step)
{
    return *step >= '0' && *step <= '9';
}

/* Write the job's label, and return `label`.  It is "17", or "17_3" in an array, and ends with "r2"
 * after a second requeue. */
char *job_place_label(const struct job_place *place, char *label, size_t size);

/* Say where this process is, in one sentence without its full stop.  Return true if that place is
 * why no GPU is to be seen. */
bool job_place_explain(const struct job_place *place, char *text, size_t size);

/* Read the ids in the title of a slurmstepd, "slurmstepd: [JOB.STEP]".  One that only holds a job's
 * namespace has "" for a step.  Return false if the process has no such title. */
bool job_stepd_title(pid_t pid, char job[JOB_ID_SIZE], char step[JOB_ID_SIZE]);

#endif
