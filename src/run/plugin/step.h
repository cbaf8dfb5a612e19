/* step.h - record one step on one node, for the SPANK plugin.
 *
 * It starts as root, in slurmstepd's cgroups, while the tasks are still held.  Root only opens the
 * digest and leaves a child to read the root-only meters.  All else is done as the user.
 */
#ifndef RUN_PLUGIN_STEP_H
#define RUN_PLUGIN_STEP_H

#include "run/plugin/plugin_link.h"
#include "settings/settings.h"

/* Returns at once if nobody asked for this step to be recorded. */
void step_record(struct plugin_link *link, const struct plugin_request *request,
                 const struct settings *settings);

/* Replace each %j in a folder's pattern.  Returns `path`. */
char *step_folder(const char *pattern, const struct job_place *place, char path[PATH_MAX]);

#endif
