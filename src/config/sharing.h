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

/* Return true if a cap on `partition` would hold no GPU job of the node: that partition is plainly
 * for CPU jobs, and the node has an open one with no cap for the others. */
bool sharing_can_cap(const struct conf_partition *partition, const struct conf_node *node);

/* Return the PriorityTier of the partition on this line.  While one of its jobs waits for a node,
 * Slurm holds that whole node back from later jobs, unless their partition has a higher tier. */
uint64_t sharing_tier(const struct conf_line *line);

/* Return the key that sets the tier on this line: the older Priority overrides PriorityTier. */
const char *sharing_tier_key(const struct conf_line *line);

/* Return true if the partition's own line gives it a tier above `tier`, which is then to stay. */
bool sharing_outranks_by_choice(const struct conf_line *line, uint64_t tier);

/* Return true if running jobs of a lower tier can be preempted or suspended for a higher one. */
bool sharing_tiers_preempt(const struct conf *conf);

/* Return a partition of the node with OverSubscribe=FORCE if another lacks that, or else NULL.
 * Slurm does not run jobs of the two kinds side by side, however many cores are free. */
const struct conf_partition *sharing_odd_partition(const struct conf_node *node);

/* The least and the most that a partition's nodes have of something. */
struct sharing_range {
    uint64_t least, most;
};

/* Return the range, widened to take in `value`.  An empty range is all zeros. */
struct sharing_range sharing_widen(struct sharing_range range, uint64_t value);

/* Return true if the least is at least half of the most, and so will do as a default for all. */
bool sharing_is_narrow(struct sharing_range range);

/* Return the MiB that a job in the partition can have for each CPU of its nodes. */
struct sharing_range sharing_mib_per_cpu(const struct conf_partition *partition);

/* Return true if the cluster or this partition's line says how much memory a job gets without
 * asking. */
bool sharing_has_default_memory(const struct conf *conf, const struct conf_line *line);

#endif
