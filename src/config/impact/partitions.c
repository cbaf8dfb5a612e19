/* This file finds the changes of partitions, also of those that scontrol has made or altered. */
#include "config/impact/parts.h"

#include "config/impact/keys.h"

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
        change.detail = "A new name counts as a removal. Its jobs fail, also those that wait, and "
                        "none is requeued.";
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

        if (impact_preempts(impact->new)) {
            change.detail = "Its waiting jobs may then preempt those that run there.";
            change.effect = IMPACT_UNKNOWN;
        }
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

/* Record a change for each key of the partition that differs, other than Nodes. */
static void compare_keys(struct impact *impact, const struct conf_partition *old,
                         const struct conf_partition *new)
{
    list_each (key, impact->new->keys.names[CONF_PARTITION]) {
        struct impact_edit edit = {
            .impact = impact,
            .section = CONF_PARTITION,
            .key = key,
            .from = conf_text(conf_get(old->line, key), NULL),
            .to = conf_text(conf_get(new->line, key), NULL),
            .partition = new->name,
        };
        const char *difference = impact_difference(impact, key, edit.from, edit.to);

        if (!difference || strcmp(key, "Nodes") == 0)
            continue;

        struct impact_change change = impact_judge(edit);
        change.text = impact_text(impact, "Partition %s: %s", new->name, difference);
        if (change.effect == IMPACT_NONE && is_set_by_scontrol(impact, old, key))
            change.detail = "The present value is not the installed file's; one that was set with "
                            "scontrol is lost.";
        impact_add(impact, NULL, change);
    }
}

/* Make the addition of a partition unknown if it names a QOS that may not exist. */
static void check_qos(const struct impact *impact, const struct conf_partition *added,
                      struct impact_change *change)
{
    static const char *const keys[] = {"AllowQos", "DenyQos", "QOS"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct impact_edit edit = {
            .impact = impact,
            .to = conf_text(conf_get(added->line, keys[i]), NULL),
        };

        if (safe_if_qos_exist(&edit))
            continue;
        change->detail =
            "It names a QOS that is not known to exist, and slurmctld may not start without it.";
        change->effect = IMPACT_UNKNOWN;
    }
}

/* Make the addition of a partition unknown if it weighs a TRES that may not exist. */
static void check_weights(const struct impact *impact, const struct conf_partition *added,
                          struct impact_change *change)
{
    struct impact_edit edit = {
        .impact = impact,
        .section = CONF_PARTITION,
        .key = "TRESBillingWeights",
        .to = conf_text(conf_get(added->line, "TRESBillingWeights"), NULL),
    };
    struct impact_change judged = impact_judge(edit);

    if (judged.effect != IMPACT_NONE) {
        change->detail = judged.detail;
        change->effect = judged.effect;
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
        check_qos(impact, new, &change);
        check_weights(impact, new, &change);
        impact_add(impact, NULL, change);
    }
}
