/* ending.h - why a job ended, if it took its writers with it and Slurm still remembers. */
#ifndef REPORT_LOAD_ENDING_H
#define REPORT_LOAD_ENDING_H

#include "report/summary/tally.h"
#include "slurm/query/command.h"

/* If the recording is of a job, stops early and does not say why, ask the controller what ended the
 * job, and note that in the tally.  Without an answer the tally stays as it is. */
void ending_ask(struct tally *tally, const struct slurm_site *site);

#endif
