/* load.h - tally a recording on disk, which may still be growing. */
#ifndef REPORT_LOAD_H
#define REPORT_LOAD_H

#include "report/catalog.h"
#include "report/tally.h"

/* Fill and finish `tally`, which gets a part for each file, in order.  If that takes over a second,
 * progress(), unless it is NULL, is now and then given a line that says how far it has come. */
int report_load(const struct recording *recording, struct tally *tally,
                void (*progress)(const char *text), struct err *err);

#endif
