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

/* In srun, sbatch and salloc. */
void submit_begin(void);
int submit_take_folder(const char *folder);
int submit_take_memory(const char *size);
void submit_note_step(spank_t spank);
void submit_end(const struct plugin_settings *site);

/* In slurmstepd. */
void remote_begin(void);
void remote_task_forked(spank_t spank, const struct plugin_settings *site);
void remote_task_starts(spank_t spank);
void remote_task_ended(spank_t spank, const struct plugin_settings *site);
void remote_end(spank_t spank, const struct plugin_settings *site);

/* In slurmd's epilog. */
void remote_job_left(spank_t spank, const struct plugin_settings *site);

#endif
