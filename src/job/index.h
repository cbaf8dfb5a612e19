/* index.h - where a user's jobs were recorded: links in gpuward/jobs below $XDG_STATE_HOME, or
 * ~/.local/state.  Slurm forgets a job in minutes, and never knew the folder. */
#ifndef JOB_INDEX_H
#define JOB_INDEX_H

#include "base/fs.h"

struct job_name {
    char id[24], array_task[24], step[24]; /* "" where absent */
};

/* Parse "1234", "1234_7" or "1234+1", which ".STEP" may follow.  A component stands for its whole
 * job.  Return false if the text is anything else. */
bool job_name_parse(const char *text, struct job_name *name);

/* Note that the job is recorded in this folder.  It may block, as a home folder is often remote.  A
 * failure is not reported, since all it costs is finding the folder by the job's id. */
void job_index_add(const char *id, const char *folder);

/* Append the folders that were noted for the job. */
void job_index_find(const char *id, struct fs_names *folders);

/* Append the folders called gpuward-* in the working directory. */
void job_index_nearby(struct fs_names *folders);

#endif
