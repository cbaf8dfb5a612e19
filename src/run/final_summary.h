/* final_summary.h - the summary of what several writers left in a folder, for one of them to print.
 */
#ifndef RUN_FINAL_SUMMARY_H
#define RUN_FINAL_SUMMARY_H

#include "run/identity.h"

struct final_summary_request {
    const char *folder, *job; /* the job is as `report` takes it */
    double tolerance;
    bool colour;

    const struct identity *if_last; /* unless NULL, only if this task is the last to finish */
    int64_t began_us;
};

/* Append it to `text`, or nothing if it is for another task to print.  The work is a child's, so
 * this returns in time whatever the file system does. */
int final_summary_make(const struct final_summary_request *summary_request, struct buf *text,
                       struct err *err);

#endif
