/* load.h - tally a recording on disk, which may still be growing. */
#ifndef REPORT_LOAD_H
#define REPORT_LOAD_H

#include "report/tally.h"

/* Fill and finish `tally`, and set *alive if the recording's writer still runs.  If that takes over
 * a second, progress() is told now and then how many seconds of the run have been read. */
int report_load(const char *path, struct tally *tally, bool *alive,
                void (*progress)(double seconds), struct err *err);

#endif
