/* parts.h - the steps of impact_assess(), each in the file of its name. */
#ifndef CONFIG_IMPACT_PARTS_H
#define CONFIG_IMPACT_PARTS_H

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/impact/impact.h"
#include "slurm/conf/edit.h"

#define impact_text(impact, ...) arena_format((impact)->arena, __VA_ARGS__)

/* Record a change of `node`, which is NULL if the change is not one node's.  A change with the same
 * text as an earlier one only adds its node to that one. */
void impact_add(struct impact *impact, struct conf_node *node, struct impact_change change);

/* Return a text such as "Key goes from A to B", or NULL if the two values mean the same.  A value
 * is NULL if the key is not set. */
const char *impact_difference(const struct impact *impact, const char *key, const char *from,
                              const char *to);

/* Return the means for a change that needs the daemons to start afresh.  Since 23.11 a reconfigure
 * restarts them; before, it takes in only part of the files. */
static inline enum impact_means impact_restart_if_old(const struct impact *impact)
{
    if (impact->new->release < 2311)
        return MEANS_RESTART;
    return MEANS_RECONFIGURE;
}

/* Return true if a job fails when any partition of its list is removed, as up to 25.05. */
static inline bool impact_needs_every_partition(const struct impact *impact)
{
    return impact->new->release < 2511;
}

/* Return what a setting is if `conf` does not set it, or NULL if we do not know. */
const char *impact_usual_setting(const struct conf *conf, const char *key);

/* Return true if Slurm keeps every line that sets this key, and not only the last. */
bool impact_may_repeat(unsigned release, const char *key);

/* Return the minutes for which a job of this partition may run past its time limit.  They may be
 * infinite. */
double impact_overtime_minutes(const struct conf *conf, const char *partition);

/* Return true if jobs can be preempted or take turns under this configuration. */
bool impact_preempts(const struct conf *conf);

/* Return the configuration that the cluster runs.  Set *exact if the old files are that, but for
 * their partitions. */
const struct conf *impact_live(const struct impact *impact, bool *exact);

/* Each of these compares its part of impact->old and impact->new, and records the changes. */
void impact_settings(struct impact *impact);
void impact_nodes(struct impact *impact);
void impact_gres(struct impact *impact, struct conf_node *old, const struct conf_node *new);
void impact_partitions(struct impact *impact);

/* Find the cluster's jobs that each change ends, and set the change's effect by their fate. */
void impact_jobs(struct impact *impact);

#endif
