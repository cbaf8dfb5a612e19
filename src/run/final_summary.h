/* final_summary.h - the summary of what several writers left in a folder, for one of them to print.
 */
#ifndef RUN_FINAL_SUMMARY_H
#define RUN_FINAL_SUMMARY_H

#include "run/identity.h"

struct final_summary_request {
    const char *folder;
    const char *job; /* as `report` takes it */
    double tolerance;
    bool colour;

    const struct identity *if_last; /* unless NULL, only if this task is the last to finish */
    int64_t began_us;               /* when that task began */
};

/* Append the summary to `text`, or nothing if it is for another task to print.  The work is a
 * child's, so this returns in time whatever the file system does.  On failure, nothing is appended.
 */
int final_summary_make(const struct final_summary_request *request, struct buf *text,
                       struct err *err);

/* Find out whether this task is the last of its step to finish.  Call it once the task's file is
 * closed; it may block.  Return 1 if it is, 0 if not, or -1 with errno. */
int elect_printer(const struct identity *identity, const char *folder, int64_t began_us);

#endif
