/* job_account.h - accounting for a site that profiles every job.
 *
 * Each step leaves a thin recording in StateDir, which only root can open.  When the job leaves the
 * node they become one line of JSON in syslog, and are removed.
 */
#ifndef RUN_PLUGIN_JOB_ACCOUNT_H
#define RUN_PLUGIN_JOB_ACCOUNT_H

#include "base/page.h"
#include "settings/settings.h"

#define JOB_ACCOUNT_INTERVAL_US (10 * SECOND_US)

/* Returns the descriptor of a new file, or -1. */
int job_account_create(const struct settings *settings, const char *job, const char *step,
                       uid_t uid, struct err *err);

/* The summary of the job on this node. */
int job_account_render(const struct settings *settings, const char *job, struct page *page,
                       struct err *err);

/* Log and remove the job's digests, if it has any, and those that a lost epilog left long ago. */
void job_account_log(const struct settings *settings, const char *job);

#endif
