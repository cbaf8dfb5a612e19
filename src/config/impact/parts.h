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

/* One with the same text as an earlier one only adds its node, which may be NULL. */
void impact_add(struct impact *impact, struct conf_node *node, struct impact_change change);

/* "Key goes from A to B", where either may be NULL; NULL if they mean the same. */
const char *impact_difference(const struct impact *impact, const char *key, const char *from,
                              const char *to);

/* Before 23.11 a reconfigure takes in only part of the files; since, it restarts the daemons. */
static inline enum impact_means impact_restart_if_old(const struct impact *impact)
{
    return impact->new->release < 2311 ? MEANS_RESTART : MEANS_RECONFIGURE;
}

/* The configuration that the cluster runs.  Sets *exact if the old files are that, but for their
 * partitions. */
const struct conf *impact_live(const struct impact *impact, bool *exact);

void impact_settings(struct impact *impact);
void impact_nodes(struct impact *impact);
void impact_gres(struct impact *impact, struct conf_node *old, const struct conf_node *new);
void impact_partitions(struct impact *impact);
void impact_jobs(struct impact *impact);

#endif
