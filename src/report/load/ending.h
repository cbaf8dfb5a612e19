/* ending.h - what Slurm can add to a recording: why and when its job ended. */
#ifndef REPORT_LOAD_ENDING_H
#define REPORT_LOAD_ENDING_H

#include "report/summary/tally.h"
#include "slurm/query/command.h"

/* If the recording is of a job, stops early and does not say why, ask Slurm about that job, and
 * note the answer in the tally.  With `of_any_job`, also ask if the job may have gone on after a
 * recording that is whole, and how its earlier attempts ended.  Without an answer the figures stay
 * as they are. */
void ending_ask(struct tally *tally, const struct slurm_site *site, bool of_any_job);

#endif
