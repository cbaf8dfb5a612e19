/* confinement.h - what the Constrain settings of cgroup.conf need in order to work. */
#ifndef CONFIG_CONFINEMENT_H
#define CONFIG_CONFINEMENT_H

#include "slurm/conf/conf.h"

/* Return true if TaskPlugin has task/cgroup, without which no Constrain setting does anything. */
bool confinement_is_loaded(const struct conf *conf);

/* Return true if cgroup.conf asks for a limit on memory or on swap. */
bool confinement_has_memory(const struct conf *conf);

/* Return a sentence that says what must change before task/cgroup can be added, or NULL if nothing
 * must. */
const char *confinement_obstacle(const struct conf *conf);

/* Return the value of TaskPlugin with task/cgroup in it. */
const char *confinement_task_plugins(const struct conf *conf);

#endif
