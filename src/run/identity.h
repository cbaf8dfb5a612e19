/* identity.h - who a writer is: its node, its place in a job, and so the names of what it makes. */
#ifndef RUN_IDENTITY_H
#define RUN_IDENTITY_H

#include "job/tasks.h"
#include "record/role.h"
#include "run/appender.h"

enum { IDENTITY_ID_SIZE = 96 };

struct identity {
    char node[HOST_NAME_MAX + 1];
    struct job_place place;
    enum role role;
    char id[IDENTITY_ID_SIZE]; /* of the run: the same for writers launched together */
    const char *within;        /* the ids of the runs around it */
    bool has_siblings;         /* it is one of the tasks of `srun gpuward run` */
    bool may_be_alone;         /* even so, the others may write elsewhere, or not at all */
};

/* From our environment.  `output` is the folder that the user named, or NULL. */
void identity_read(struct identity *identity, enum role role, const char *output);

/* For the plugin, which knows the step and its first task before their variables are set. */
void identity_read_step(struct identity *identity, const char *step, uint64_t task);

/* Add its id to our environment, for the command to inherit. */
void identity_export(const struct identity *identity);

struct job_scope identity_scope(const struct identity *identity);

void identity_plan_folder(const struct identity *identity, const char *output,
                          struct appender_plan *plan);

/* The name of its file if it were on `node`.  Returns `name`. */
char *identity_file_name(const struct identity *identity, const char *node, char *name,
                         size_t size);

/* As `report` takes it: the job, and with `step` only its step.  Returns `name`. */
char *identity_job_name(const struct identity *identity, bool step, char name[IDENTITY_ID_SIZE]);

/* For struct sampler_order: the same for this user's writers on this node that give the same. */
uint64_t identity_share_key(const struct identity *identity, const char *text, uint64_t device,
                            uint64_t inode);

/* Make a node's name safe in the name of a file. */
char *identity_clean_name(char *name);

#endif
