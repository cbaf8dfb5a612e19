/* job_account.h - accounting for a site that profiles every job.
 *
 * Each step leaves a thin recording in StateDir, which only root can open.  When the job leaves the
 * node they become one line of JSON in syslog, and are removed.
 */
#ifndef RUN_PLUGIN_JOB_ACCOUNT_H
#define RUN_PLUGIN_JOB_ACCOUNT_H

#include "base/page.h"
#include "run/plugin/plugin_link.h"
#include "settings/settings.h"

#define JOB_ACCOUNT_INTERVAL_US (10 * SECOND_US)

/* Create the file for a step's thin recording, and return its descriptor, or -1.  `user_folder` is
 * where the user has the step recorded too, or "". */
int job_account_create(const struct settings *settings, const struct plugin_request *request,
                       const char *user_folder, struct err *err);

/* Put the summary of the job's steps on this node on the page.  This fails if they left no file. */
int job_account_render(const struct settings *settings, const char *job, struct page *page,
                       struct err *err);

/* Log the job's account, if it has one, and remove its files.  Do the same for any job whose epilog
 * was lost long ago. */
void job_account_log(const struct settings *settings, const char *job);

#endif
