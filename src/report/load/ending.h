/* ending.h - why a job ended, if it took its writers with it and Slurm still remembers. */
#ifndef REPORT_LOAD_ENDING_H
#define REPORT_LOAD_ENDING_H

#include "report/summary/tally.h"
#include "slurm/query/command.h"

/* It asks only if the recording is of a job, stops early, and does not say why. */
void ending_ask(struct tally *tally, const struct slurm_site *site);

#endif
