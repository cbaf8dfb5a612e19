/* step.h - record one step on one node, for the SPANK plugin.
 *
 * It starts as root, in slurmstepd's cgroups, while the tasks are still held.  Root only opens the
 * step's account file and leaves a child to read the root-only meters.  All else is done as the
 * user.
 */
#ifndef RUN_PLUGIN_STEP_H
#define RUN_PLUGIN_STEP_H

#include "run/plugin/plugin_link.h"
#include "settings/settings.h"

/* Record the step until the plugin says that its tasks have ended, and tell the user the result.
 * Return at once if nobody asked for this step to be recorded. */
void step_record(struct plugin_link *link, const struct plugin_request *request,
                 const struct settings *settings);

/* Copy a folder's pattern to `path`, with the job in place of each %j, and return `path`. */
char *step_folder(const char *pattern, const struct job_place *place, char path[PATH_MAX]);

#endif
