/* spank.h - the plugin's parts, one for each of Slurm's contexts.
 *
 * The plugin only starts gpuward.  Nothing here fails, since a failure in slurmstepd drains the
 * node.
 */
#ifndef SPANK_SPANK_H
#define SPANK_SPANK_H

#include <stdint.h> /* Slurm 22.05's header lacks it */

#include <slurm/spank.h>

#include "spank/helper.h"

/* Return true in srun, sbatch and salloc, where the submit_ functions are called. */
bool submit_is_our_context(void);

/* Note the job that we are already in, and drop a --gpu-mem that belongs to another. */
void submit_begin(void);

/* Put the value of --gpuward or of --gpu-mem in the environment.  Return 0, or tell the user what
 * is wrong and return -1. */
int submit_take_folder(const char *folder);
int submit_take_memory(const char *size);

/* Note the ids of the first step that srun launches. */
void submit_note_step(spank_t spank);

/* Print the summary, if this command was the one that asked for a recording. */
void submit_end(const struct plugin_settings *site);

/* The remote_ functions are called in slurmstepd.  This one maps the memory that the tasks share.
 */
void remote_begin(spank_t spank);

/* Add a task to the request.  After the last, start gpuward, and wait until it is ready. */
void remote_task_forked(spank_t spank, const struct plugin_settings *site);

/* In a task's own process, set the variables that gpuward gave, or exit if it refused the job. */
void remote_task_starts(spank_t spank);

/* Pass on a task's status and usage.  After the last, call remote_end(). */
void remote_task_ended(spank_t spank, const struct plugin_settings *site);

/* Have gpuward finish, wait for it, and show the user what it says.  A second call does nothing. */
void remote_end(spank_t spank, const struct plugin_settings *site);

/* In slurmd's epilog, have gpuward log the job's account and forget its cap. */
void remote_job_left(spank_t spank, const struct plugin_settings *site);

#endif
