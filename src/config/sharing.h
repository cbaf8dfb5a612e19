/* sharing.h - which of a GPU node's partitions are for CPU jobs, and what they can take of it.
 *
 * Slurm has no such notion, so this goes by names, caps and the partition's other nodes.
 */
#ifndef CONFIG_SHARING_H
#define CONFIG_SHARING_H

#include "slurm/conf/conf.h"

/* Return the node's open partitions that show by their name, cap or other nodes that they are for
 * CPU jobs.  If none does and several could take the whole node, return the last of them that does
 * not look like a GPU partition, and set *guessed. */
struct conf_partitions sharing_cpu_partitions(const struct conf *conf, const struct conf_node *node,
                                              bool *guessed);

/* Return true if the partition differs from the node's first in who may use it or for how long, and
 * so has another reason to overlap with it. */
bool sharing_has_terms_of_its_own(const struct conf_partition *partition,
                                  const struct conf_node *node);

/* Return the most CPUs that the partition's jobs can hold on a node of this group. */
unsigned sharing_cap(const struct conf_partition *partition, const struct conf_group *group);

#endif
