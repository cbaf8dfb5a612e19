/* launcher.h - recognising a command that starts Slurm steps. */
#ifndef RUN_LOCAL_LAUNCHER_H
#define RUN_LOCAL_LAUNCHER_H

#include "base/buf.h"

/* Return true if the command's program is srun. */
bool launcher_is_srun(char *const *argv);

/* Return true if the command's words, or those of a script that it names, call srun or an MPI
 * launcher.  This reads files, so it may block. */
bool launcher_is_likely(char *const *argv);

/* For `gpuward run srun OPTIONS PROGRAM`: append "srun OPTIONS gpuward run PROGRAM", quoted. */
void launcher_turn_inside_out(char *const *argv, struct buf *out);

#endif
