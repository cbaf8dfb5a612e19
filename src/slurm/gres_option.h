/* gres_option.h - the option of sbatch that asks for the same as a job did, but for its count of
 * GPUs, which is at least 1. */
#ifndef SLURM_GRES_OPTION_H
#define SLURM_GRES_OPTION_H

#include "base/util.h"

enum gres_option { GRES_OPTION_GRES, GRES_OPTION_GPUS, GRES_OPTION_GPUS_PER_NODE };

/* Write an option such as "--gres=gpu:a100:1,nic:1".  `request` is the job's TresPerNode or
 * TresPerJob, as scontrol shows it; the GPUs' type and any other resources are kept.  Return false
 * unless it has exactly one entry for GPUs, and only characters that are safe in a script. */
bool gres_option_write(enum gres_option form, const char *request, size_t count, char *option,
                       size_t size);

#endif
