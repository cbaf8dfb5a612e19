/* recorder.h - one node's part in `gpuward run srun`: a task that follows the run's other steps.
 *
 * It takes the orders of wire.h on stdin, sends its file to stdout, and ends when stdin does.
 */
#ifndef RUN_REMOTE_RECORDER_H
#define RUN_REMOTE_RECORDER_H

#include "measure/sampler.h"

/* Record until told to finish.  The plan gives the interval, the folders, the devices, and in its
 * scope the run and the step that the run is in.  `marks_path` is the run's, or NULL. */
void recorder_main(struct sampler_plan *plan, const char *marks_path);

#endif
