/* Changes of partitions, also of those that scontrol has made or altered. */
#include "config/impact/parts.h"

/* These act on jobs that already run.  The others are read when one is submitted or scheduled. */
static const char risky[] = "GraceTime,OverTimeLimit,PreemptMode,QOS,SelectTypeParameters";
static const char risky_with_preemption[] = "OverSubscribe,Priority,PriorityTier,Shared";

/* A reconfigure then leaves partitions as they are, but a restart does not. */
static bool keeps_partitions(const struct impact *impact)
{
    return impact->cluster && impact->means != MEANS_RESTART &&
           conf_mentions(impact->old, "ReconfigFlags", "KeepPartInfo") &&
           conf_mentions(impact->new, "ReconfigFlags", "KeepPartInfo");
}

static void report_removal(struct impact *impact, const struct conf_partition *partition)
{
    bool by_hand = impact->cluster && impact->files &&
                   !conf_find_partition(impact->files, partition->name) &&
                   strcmp(show_get(impact->cluster->config, "HASH_VAL") ?: "", "Match") == 0;
    const char *text = impact_text(impact, "Partition %s is removed%s", partition->name,
                                   by_hand ? ": it was made with scontrol, and is in no file" : "");

    if (keeps_partitions(impact))
        impact_add(impact, NULL,
                   (struct impact_change){text, .detail =
                                                    "KeepPartInfo saves it from a reconfigure, but "
                                                    "the next restart kills its jobs."});
    else
        impact_add(impact, NULL,
                   (struct impact_change){
                       text,
                       "Its jobs fail, also those that wait, and none is requeued. A new name "
                       "counts as a removal.",
                       impact->new->release >= 2511 ? "Killing JobId on defunct partition"
                                                    : "Invalid partition (...) for JobId",
                       IMPACT_KILLS, .reach = REACH_PARTITION, .partition = partition->name});
}

/* The nodes of `these` that `those` lacks, and that both configurations have. */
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

static void compare(struct impact *impact, const struct conf_partition *old,
                    const struct conf_partition *new)
{
    const struct conf_partition *written =
        impact->cluster && impact->files ? conf_find_partition(impact->files, new->name) : NULL;
    const char *left = missing_from(impact, old, new), *joined = missing_from(impact, new, old);
    bool preempts = conf_setting(impact->new, "PreemptType") &&
                    !conf_mentions(impact->new, "PreemptType", "none");

    if (*left)
        impact_add(
            impact, NULL,
            (struct impact_change){
                impact_text(impact, "Partition %s loses %s", new->name, left),
                .detail = "Its jobs there go on; one that waits for such a node may never start."});
    if (*joined)
        impact_add(impact, NULL,
                   (struct impact_change){
                       .text = impact_text(impact, "Partition %s gains %s", new->name, joined)});
    list_each (key, impact->new->keys.names[CONF_PARTITION]) {
        const char *from = conf_text(conf_get(old->line, key), NULL),
                   *text = impact_difference(impact, key, from,
                                             conf_text(conf_get(new->line, key), NULL));
        bool by_hand = written && !conf_same_value(key, from ?: "",
                                                   conf_text(conf_get(written->line, key), ""));

        if (text && strcmp(key, "Nodes") != 0)
            impact_add(impact, NULL,
                       (struct impact_change){
                           impact_text(impact, "Partition %s: %s", new->name, text),
                           by_hand ? "The present value is not the installed file's; one that was "
                                     "set with scontrol is lost."
                           : text_after(key, "Max")
                               ? "Running jobs go on; a waiting one that is over the limit is held."
                               : NULL,
                           .effect = conf_list_has(risky, key) ||
                                             (preempts && conf_list_has(risky_with_preemption, key))
                                         ? IMPACT_UNKNOWN
                                         : IMPACT_NONE});
    }
}

void impact_partitions(struct impact *impact)
{
    list_each (old, impact->old->partitions) {
        const struct conf_partition *new = conf_find_partition(impact->new, old->name);

        if (new)
            compare(impact, old, new);
        else
            report_removal(impact, old);
    }
    list_each (new, impact->new->partitions)
        if (!conf_find_partition(impact->old, new->name))
            impact_add(impact, NULL,
                       (struct impact_change){
                           .text = impact_text(impact, "Partition %s is added", new->name)});
}
