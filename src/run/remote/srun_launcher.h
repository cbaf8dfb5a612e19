/* srun_launcher.h - the child that deals with Slurm for a run: it asks the controller about the
 * job, and starts the recorders.  It takes the orders of wire.h, and answers in its lines.
 *
 * Its own frames are FRAME_JOB, notes, and a FRAME_ACK whenever one of these changes:
 * {"launching": it starts recorders, "expected": how many may still answer, "asking": it is busy}.
 */
#ifndef RUN_REMOTE_SRUN_LAUNCHER_H
#define RUN_REMOTE_SRUN_LAUNCHER_H

#include "run/identity.h"
#include "slurm/query/command.h"

#define SRUN_LAUNCHER_GONE_BY_US (4 * SECOND_US) /* after WIRE_FINISH */

enum recorders { RECORDERS_AUTO, RECORDERS_ALWAYS, RECORDERS_NEVER };

struct srun_launcher_plan {
    const struct identity *identity;
    struct slurm_site site;
    enum recorders recorders;
    char *const *argv;                 /* of the command */
    const char *const *recorder_words; /* that follow `gpuward` */
    int64_t ask_after_us; /* from its start until it asks about the job; may be NEVER_US */
};

/* The main function of the child; `plan` is a struct srun_launcher_plan. */
void srun_launcher_main(int fd, void *plan);

#endif
