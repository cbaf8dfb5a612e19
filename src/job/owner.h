/* owner.h - which Slurm job a process belongs to, by the kernel's word and never by its own. */
#ifndef JOB_OWNER_H
#define JOB_OWNER_H

#include "node/process_list.h"

/* A key is how a cgroup's name spells a job: "job_12", or from Slurm 26.05 an opaque id. */
enum { OWNER_KEY_SIZE = 32 };

struct owner {
    bool in_job;
    uint32_t job; /* 0 if only its opaque id is left to tell */
};

/* The jobs that have a slurmstepd here.  Zero-initialised, it is read on first use. */
struct owners {
    bool known;
    struct running_job {
        uint32_t id; /* 0 for a step that is just starting */
        char key[OWNER_KEY_SIZE];
    } * jobs;
    size_t count;
};

#define AUTO_OWNERS __attribute__((cleanup(owners_free)))

/* Find the node's slurmstepds, unless that was done before, and return `owners`. */
const struct owners *owners_know(struct owners *owners);

/* Return true if the job had a slurmstepd here when they were looked for. */
bool owners_is_running(struct owners *owners, uint32_t job);

/* Release the list, so that its next use reads it afresh. */
void owners_free(struct owners *owners);

/* Return the job that the process is in: by its cgroup, or where Slurm makes none by its descent
 * from a slurmstepd. */
struct owner owner_of(struct owners *owners, pid_t pid);

/* Find a job's key in the text of /proc/PID/cgroup.  Return false, with "", if there is none. */
bool owner_parse_cgroups(const char *text, char key[OWNER_KEY_SIZE]);

#endif
