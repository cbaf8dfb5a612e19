/* account_files.h - the files of one job's account on a node.
 *
 * Each step writes a file.  So that a job of thousands of steps does not fill StateDir, those of
 * steps that have ended are now and then folded into one, as a single step called "earlier".
 */
#ifndef RUN_PLUGIN_ACCOUNT_FILES_H
#define RUN_PLUGIN_ACCOUNT_FILES_H

#include "report/load/load.h"

/* Create a step's file in the job's folder, and return its descriptor, or -1.  The step counts as
 * running until that is closed.  Steps with the same `user_folder` take turns at the sensors. */
int account_files_create(const char *folder, const char *step, const char *user_folder,
                         double tolerance, struct err *err);

/* Read all the catalog's files into one report, however a user's variables have labelled them.  The
 * catalog must outlive the report. */
int account_files_load(struct catalog *catalog, double tolerance, struct report *report,
                       struct err *err);

/* Return a new object with what the GPUs and the meters come to, folded steps included.  Its "gpus"
 * has a key for each GPU, and its other members are numbers or null. */
json_t *account_sensor_totals(const struct summary *summary);

#endif
