/* This file finds the changes of partitions, also of those that scontrol has made or altered. */
#include "config/impact/parts.h"

/* These keys act on jobs that already run.  The others are read when a job is submitted or
 * scheduled. */
static const char risky[] = "GraceTime,OverTimeLimit,PreemptMode,QOS,SelectTypeParameters";
static const char risky_with_preemption[] = "OverSubscribe,Priority,PriorityTier,Shared";

/* Return true if applying the change leaves the live partitions as they are.  With KeepPartInfo a
 * reconfigure does, but a restart does not. */
static bool keeps_partitions(const struct impact *impact)
{
    return impact->cluster && impact->means != MEANS_RESTART &&
           conf_mentions(impact->old, "ReconfigFlags", "KeepPartInfo") &&
           conf_mentions(impact->new, "ReconfigFlags", "KeepPartInfo");
}

/* Return true if the cluster runs the installed files, and yet has a partition that they lack. */
static bool is_made_by_scontrol(const struct impact *impact, const struct conf_partition *partition)
{
    if (!impact->cluster || !impact->files || conf_find_partition(impact->files, partition->name))
        return false;

    const char *hash = show_get(impact->cluster->config, "HASH_VAL");
    return hash && strcmp(hash, "Match") == 0;
}

static void add_removal(struct impact *impact, const struct conf_partition *partition)
{
    struct impact_change change = {
        .text = impact_text(impact, "Partition %s is removed", partition->name),
    };

    if (is_made_by_scontrol(impact, partition))
        change.text =
            impact_text(impact, "%s: it was made with scontrol, and is in no file", change.text);
    if (keeps_partitions(impact)) {
        change.detail =
            "KeepPartInfo saves it from a reconfigure, but the next restart kills its jobs.";
    } else {
        change.detail = "Its jobs fail, also those that wait, and none is requeued. A new name "
                        "counts as a removal.";
        if (impact->new->release >= 2511)
            change.says = "Killing JobId on defunct partition";
        else
            change.says = "Invalid partition (...) for JobId";
        change.effect = IMPACT_KILLS;
        change.reach = REACH_PARTITION;
        change.partition = partition->name;
    }
    impact_add(impact, NULL, change);
}

/* Return a host list of the nodes in `these` that `those` lacks, and that both configurations
 * have. */
static const char *missing_from(const struct impact *impact, const struct conf_partition *these,
                                const struct conf_partition *those)
{
    struct namemap others = {0};
    struct conf_nodes missing = {0};

    list_each (node, those->nodes)
        namemap_claim(impact->arena, &others, node->name, node);
    list_each (node, these->nodes)
        if (!namemap_get(&others, node->name) && conf_find_node(impact->old, node->name) &&
            conf_find_node(impact->new, node->name))
            list_add(impact->arena, missing, node);
    return conf_fold_nodes(impact->arena, missing);
}

static void compare_nodes(struct impact *impact, const struct conf_partition *old,
                          const struct conf_partition *new)
{
    const char *left = missing_from(impact, old, new);
    const char *joined = missing_from(impact, new, old);

    if (left[0] != '\0') {
        struct impact_change change = {
            .text = impact_text(impact, "Partition %s loses %s", new->name, left),
            .detail = "Its jobs there go on; one that waits for such a node may never start.",
        };

        impact_add(impact, NULL, change);
    }
    if (joined[0] != '\0') {
        struct impact_change change = {
            .text = impact_text(impact, "Partition %s gains %s", new->name, joined),
        };

        impact_add(impact, NULL, change);
    }
}

/* Return true if the live partition's value for `key` is not the one in the installed file. */
static bool is_set_by_scontrol(const struct impact *impact, const struct conf_partition *live,
                               const char *key)
{
    if (!impact->cluster || !impact->files)
        return false;

    const struct conf_partition *written = conf_find_partition(impact->files, live->name);
    if (!written)
        return false;
    return !conf_same_value(key, conf_text(conf_get(live->line, key), ""),
                            conf_text(conf_get(written->line, key), ""));
}

/* Return true if a change of the key may act on jobs that already run. */
static bool is_risky(const struct impact *impact, const char *key)
{
    bool preempts = conf_setting(impact->new, "PreemptType") &&
                    !conf_mentions(impact->new, "PreemptType", "none");

    return conf_list_has(risky, key) || (preempts && conf_list_has(risky_with_preemption, key));
}

/* Record a change for each key of the partition that differs, other than Nodes. */
static void compare_keys(struct impact *impact, const struct conf_partition *old,
                         const struct conf_partition *new)
{
    list_each (key, impact->new->keys.names[CONF_PARTITION]) {
        const char *from = conf_text(conf_get(old->line, key), NULL);
        const char *to = conf_text(conf_get(new->line, key), NULL);
        const char *difference = impact_difference(impact, key, from, to);
        struct impact_change change = {0};

        if (!difference || strcmp(key, "Nodes") == 0)
            continue;
        change.text = impact_text(impact, "Partition %s: %s", new->name, difference);
        if (is_set_by_scontrol(impact, old, key))
            change.detail = "The present value is not the installed file's; one that was set with "
                            "scontrol is lost.";
        else if (text_after(key, "Max"))
            change.detail = "Running jobs go on; a waiting one that is over the limit is held.";
        if (is_risky(impact, key))
            change.effect = IMPACT_UNKNOWN;
        impact_add(impact, NULL, change);
    }
}

void impact_partitions(struct impact *impact)
{
    list_each (old, impact->old->partitions) {
        const struct conf_partition *new = conf_find_partition(impact->new, old->name);

        if (!new) {
            add_removal(impact, old);
            continue;
        }
        compare_nodes(impact, old, new);
        compare_keys(impact, old, new);
    }
    list_each (new, impact->new->partitions) {
        if (conf_find_partition(impact->old, new->name))
            continue;

        struct impact_change change = {
            .text = impact_text(impact, "Partition %s is added", new->name),
        };
        impact_add(impact, NULL, change);
    }
}
