/* load.h - tally a recording on disk, which may still be growing. */
#ifndef REPORT_LOAD_H
#define REPORT_LOAD_H

#include "report/tally.h"

/* Fill and finish `tally`, and set *alive if the recording's writer still runs. */
int report_load(const char *path, struct tally *tally, bool *alive, struct err *err);

#endif
