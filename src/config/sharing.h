/* sharing.h - which of a GPU node's partitions are for CPU jobs, and what they can take of it.
 *
 * Slurm has no such notion, so this goes by names, caps and the partition's other nodes.
 */
#ifndef CONFIG_SHARING_H
#define CONFIG_SHARING_H

#include "slurm/conf/conf.h"

/* Those that say so themselves.  If none does and several could take the whole node, the last of
 * them that does not look like a GPU partition; *guessed is then set. */
struct conf_partitions sharing_cpu_partitions(const struct conf *conf, const struct conf_node *node,
                                              bool *guessed);

/* Whether it differs from the node's first in who may use it or for how long, and so has another
 * reason to overlap. */
bool sharing_has_terms_of_its_own(const struct conf_partition *partition,
                                  const struct conf_node *node);

/* The most CPUs that the partition's jobs can hold on such a node. */
unsigned sharing_cap(const struct conf_partition *partition, const struct conf_group *group);

#endif
