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

/* Fill the identity from our environment.  `output` is the folder that the user named, or NULL. */
void identity_read(struct identity *identity, enum role role, const char *output);

/* Fill the identity for the plugin, which knows the step and its first task before their variables
 * are set. */
void identity_read_step(struct identity *identity, const char *step, uint64_t task);

/* In a job, add the id of the run to our environment, for the command to inherit. */
void identity_export(const struct identity *identity);

/* Return the id of the job, or NULL outside one. */
const char *identity_job(const struct identity *identity);

/* Return which of the job's tasks the samplers are to follow.  It points into the identity. */
struct job_scope identity_scope(const struct identity *identity);

/* Plan the folder and the file to record in.  `output` is as for identity_read(). */
void identity_plan_folder(const struct identity *identity, const char *output,
                          struct appender_plan *plan);

/* Put in `name` what this writer's file would be called on `node`, and return `name`. */
char *identity_file_name(const struct identity *identity, const char *node, char *name,
                         size_t size);

/* Put the job in `name` as `report` takes it, with `step` only this step of it, and return `name`.
 */
char *identity_job_name(const struct identity *identity, bool step, char name[IDENTITY_ID_SIZE]);

/* Return a key for struct sampler_order.  This user's writers on this node get the same key if they
 * give the same text and the same folder's device and inode. */
uint64_t identity_share_key(const struct identity *identity, const char *text, uint64_t device,
                            uint64_t inode);

/* Make a node's name safe in the name of a file, in place, and return it. */
char *identity_clean_name(char *name);

#endif
