/* marks.h - one sequence of phases, from the marks in several files.
 *
 * A step's marks name phases for the whole job, whose GPUs another file may have read.  So all
 * marks are gathered before any row is tallied.
 */
#ifndef REPORT_LOAD_MARKS_H
#define REPORT_LOAD_MARKS_H

#include "report/load/load.h"

/* If more than one of the report's files can hold marks, give the tally those that count.  Every
 * part must be placed already.  It fails if a file cannot be read, or memory runs out. */
int marks_gather(struct report *report, struct err *err);

#endif
