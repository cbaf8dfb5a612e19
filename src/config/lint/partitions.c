/* This file checks partitions and node sets, and their defaults. */
#include "config/lint/parts.h"

#include "base/spelling.h"
#include "config/sharing.h"
#include "slurm/hostlist.h"

enum { MOST_NAMES_TO_COMPARE = 2000 };

/* Return the node that the partition's one unknown name is probably a misspelling of.  Return NULL
 * if none is close, if several names are unknown, or if the cluster is too large to search. */
static const char *nearest_node(const struct lint *lint, const struct conf_partition *partition)
{
    struct texts names = {0};

    if (partition->unknown_names.count > 1 ||
        lint->conf->nodes.count * lint->conf->partitions.count > MOST_NAMES_TO_COMPARE)
        return NULL;
    list_each (node, lint->conf->nodes)
        list_add(lint->arena, names, node->name);
    return spelling_nearest(partition->unknown_names.items[0], names);
}

static bool is_node_set(const struct conf_partition *partition)
{
    return partition->line->section == CONF_NODE_SET;
}

/* Report a partition or node set whose name an earlier one has. */
static void report_duplicate(struct lint *lint, const struct conf_partition *partition)
{
    const char *place = lint_place(lint, partition->namesake->line);
    struct lint_finding finding = {
        .rule = RULE_BAD_PARTITION_NAMES,
        .pair = partition->line->pairs.items[0],
        .base.advice = "Rename one of the two, or make one line of them.",
    };

    if (strcmp(partition->line->text, partition->namesake->line->text) == 0) {
        finding.base.advice = "Remove one of the two.";
        finding.fix = "";
    }
    if (is_node_set(partition)) {
        finding.base.severity = SEVERITY_WARN;
        finding.base.text =
            lint_text(lint, "%s is already declared at %s.", partition->name, place);
    } else {
        finding.base.severity = SEVERITY_FAIL;
        finding.base.text =
            lint_text(lint, "%s is already declared at %s, so slurmctld does not start.",
                      partition->name, place);
        finding.says = lint_text(lint, "duplicate entry for partition %s", partition->name);
    }
    lint_add(lint, finding);
}

/* Return the list in Nodes= without its unknown names.  Node sets stay as they are named. */
static const char *known_names(const struct lint *lint, const struct conf_pair *nodes)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    struct texts names = {0};

    if (hostlist_parse(nodes->value, &list, NULL) != 0)
        return "";
    for (uint64_t i = 0; i < list.count; i++) {
        char name[HOSTLIST_NAME_SIZE];

        hostlist_name(&list, i, name);
        if (conf_find_node(lint->conf, name) || namemap_get(&lint->conf->node_set_names, name))
            list_add(lint->arena, names, lint_text(lint, "%s", name));
    }
    return conf_fold(lint->arena, names);
}

/* Report the names in Nodes= that no line declares. */
static void report_unknown_names(struct lint *lint, const struct conf_partition *partition)
{
    const struct conf_pair *nodes = conf_get(partition->line, "Nodes");
    const char *unknown = conf_fold(lint->arena, partition->unknown_names);
    const char *better = known_names(lint, nodes);
    const char *nearest = nearest_node(lint, partition);
    struct lint_finding finding = {
        .rule = RULE_BAD_PARTITION_NAMES,
        .pair = nodes,
        .base.advice = "Declare them, or leave them out.",
    };

    if (is_node_set(partition)) {
        finding.base.severity = SEVERITY_WARN; /* dynamic nodes join a set when they register */
        finding.base.text = lint_text(lint, "No NodeName line declares %.200s.", unknown);
    } else {
        finding.base.severity = SEVERITY_FAIL;
        finding.base.text = lint_text(
            lint, "No NodeName line declares %.200s, so slurmctld does not start.", unknown);
        finding.says = lint_text(lint, "Invalid node names in partition %s", partition->name);
    }

    /* A node that has its partitions may have been kept out of this one on purpose. */
    if (nearest && (!*better || conf_find_node(lint->conf, nearest)->partitions.count == 0)) {
        finding.base.advice = lint_text(lint, "Did you mean %s?", nearest);
        better = conf_list_with(lint->arena, better, nearest);
    }

    bool may_be_dynamic = is_node_set(partition) && conf_setting(lint->conf, "MaxNodeCount");
    if (*better && !may_be_dynamic)
        finding.fix = lint_with(lint, nodes, better);
    lint_add(lint, finding);
}

/* Check the name of a partition or node set, and the names of its nodes. */
static void check_names(struct lint *lint, const struct conf_partition *partition)
{
    if (partition->namesake)
        report_duplicate(lint, partition);
    if (is_node_set(partition) && conf_find_node(lint->conf, partition->name))
        lint_error(
            lint, RULE_BAD_PARTITION_NAMES, .pair = partition->line->pairs.items[0],
            .base.advice = "Rename the set.", .base.text = "A node set may not have a node's name.",
            .says = lint_text(lint, "NodeSet with name %s overlaps with an existing NodeName",
                              partition->name));
    if (partition->unknown_names.count > 0 && !lint->conf->incomplete)
        report_unknown_names(lint, partition);
}

/* Report that `partition` is the default, and the earlier `loser` too.  The correction changes no
 * job's partition, since the last one wins already. */
static void report_second_default(struct lint *lint, const struct conf_partition *partition,
                                  const struct conf_partition *loser)
{
    struct lint_finding finding = {
        .rule = RULE_BAD_PARTITION_DEFAULTS,
        .base.severity = SEVERITY_WARN,
        .pair = conf_own(partition->line, "Default"),
        .line = partition->line,
        .kind = "several",
        .base.text =
            lint_text(lint, "%s is the default partition too, and the last one wins.", loser->name),
        .says = lint_text(lint, "changing default partition from %s to %s", loser->name,
                          partition->name),
        .base.advice = "Keep one default.",
    };

    lint_edit(lint, &finding, loser->line,
              conf_edit_set(lint->arena, loser->line->text, "Default", "NO"));
    lint_add(lint, finding);
}

/* Report that several partitions are the default, or none. */
static void check_default_partition(struct lint *lint)
{
    struct conf_partitions partitions = lint->conf->partitions;
    const struct conf_partition *chosen = NULL;

    list_each (partition, partitions) {
        if (!conf_number(conf_get(partition->line, "Default"), 0) || partition->namesake)
            continue;
        if (chosen)
            report_second_default(lint, partition, chosen);
        chosen = partition;
    }
    if (chosen || partitions.count == 0 || lint->conf->incomplete)
        return;

    const struct conf_line *first = partitions.items[0]->line;
    const char *fix = NULL;
    if (partitions.count == 1)
        fix = conf_edit_set(lint->arena, first->text, "Default", "YES");
    lint_warning(lint, RULE_BAD_PARTITION_DEFAULTS, .line = first, .fix = fix,
                 .base.text = "No partition is the default, so a job that names none is refused.",
                 .says = "default partition not set.",
                 .base.advice = "Give one partition Default=YES.");
}

/* Report a partition's DefaultTime that is above its MaxTime. */
static void check_times(struct lint *lint, const struct conf_line *line)
{
    const struct conf_pair *usual = conf_get(line, "DefaultTime");
    const struct conf_pair *most = conf_get(line, "MaxTime");

    if (!usual || !most)
        return;

    struct reading usual_minutes = conf_parse_minutes(usual->value);
    struct reading most_minutes = conf_parse_minutes(most->value);
    if (usual_minutes.known && most_minutes.known && usual_minutes.value > most_minutes.value)
        lint_warning(lint, RULE_BAD_PARTITION_DEFAULTS, .pair = conf_own(line, "DefaultTime"),
                     .line = line,
                     .base.text = "DefaultTime is above MaxTime, so Slurm ignores it.",
                     .says = "DefaultTime exceeds MaxTime", .base.advice = "Lower it.",
                     .fix = conf_edit_set(lint->arena, line->text, "DefaultTime", most->value));
}

/* Return the pair that sets a limit on a partition's line, or with a NULL line the cluster's.
 * Return NULL if there is none, or it is 0 or unlimited. */
static const struct conf_pair *limit_on(const struct lint *lint, const struct conf_line *line,
                                        const char *key)
{
    const struct conf_pair *pair;

    if (line)
        pair = conf_get(line, key);
    else
        pair = conf_setting(lint->conf, key);
    if (conf_number(pair, 0) == 0 || pair->number == CONF_UNLIMITED)
        return NULL;
    return pair;
}

/* Return the limit that holds in a partition: its own, or else the cluster's, or NULL. */
static const struct conf_pair *limit_in_force(const struct lint *lint, const struct conf_line *line,
                                              const char *key)
{
    const struct conf_pair *own = limit_on(lint, line, key);

    if (own)
        return own;
    return limit_on(lint, NULL, key);
}

/* Report limits on memory that exclude each other, on a partition's line or with a NULL line in the
 * cluster's settings. */
static void check_exclusive_limits(struct lint *lint, const struct conf_line *line)
{
    static const struct {
        const char *loser, *winner;
    } rows[] = {
        {"DefMemPerCPU", "DefMemPerNode"},
        {"MaxMemPerCPU", "MaxMemPerNode"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct conf_pair *loser = limit_on(lint, line, rows[i].loser);
        const struct conf_pair *winner = limit_on(lint, line, rows[i].winner);

        if (!loser || !winner)
            continue;

        struct lint_finding finding = {
            .rule = RULE_BAD_JOB_DEFAULTS,
            .base.severity = SEVERITY_WARN,
            .pair = loser,
            .base.text =
                lint_text(lint, "Beside %s, %s is ignored.", rows[i].winner, rows[i].loser),
            .says = lint_text(lint, "%s ignored, since it's mutually exclusive with %s",
                              rows[i].loser, rows[i].winner),
            .base.advice = "Move it from the DEFAULT line to the partitions that need it.",
        };
        if (!line || loser->line == line || loser->line == winner->line) {
            finding.base.advice = "Keep one.";
            finding.fix = lint_without(lint, loser);
        }
        lint_add(lint, finding);
    }
}

static uint64_t cpus_of(const struct conf_group *group)
{
    return group->cpus;
}

/* Return the memory that jobs can have on one of the group's nodes, or 0 without RealMemory. */
static uint64_t mib_of(const struct conf_group *group)
{
    if (group->memory_mib <= 1)
        return 0;
    return group->memory_mib - group->reserved_mib;
}

/* The defaults that a job gets for each of its GPUs. */
static const struct gpu_default {
    const char *key, *unit;
    uint64_t (*supply)(const struct conf_group *group);
} gpu_defaults[] = {
    {"DefCPUPerGPU", "CPUs", cpus_of},
    {"DefMemPerGPU", "MiB", mib_of},
};

/* Give the finding the correction that lowers a default in this partition alone.  There is none if
 * that would needlessly lower it for another of its nodes. */
static void lower_gpu_default(const struct lint *lint, const struct conf_partition *partition,
                              const struct gpu_default *row, struct lint_finding *finding)
{
    const struct conf_line *line = partition->line;
    struct sharing_range each = {0};

    list_each (node, partition->nodes)
        if (node->group->gpus > 0)
            each = sharing_widen(each, MAX(row->supply(node->group) / node->group->gpus, 1));
    if (each.most >= finding->pair->number || !sharing_is_narrow(each)) {
        finding->base.advice = "Put these nodes in a partition of their own, with a lower default.";
        return;
    }

    const char *text = conf_edit_number(lint->arena, line->text, row->key, each.least);
    finding->base.advice = "Lower it.";
    if (finding->pair->line == line)
        finding->fix = text;
    else
        lint_edit(lint, finding, line, text);
}

/* Report each node of the partition that cannot give a default to all its GPUs. */
static void check_gpu_default(struct lint *lint, const struct conf_partition *partition,
                              const struct gpu_default *row)
{
    const struct conf_pair *pair = limit_in_force(lint, partition->line, row->key);
    struct lint_finding finding = {
        .rule = RULE_BAD_JOB_DEFAULTS,
        .base.severity = SEVERITY_WARN,
        .pair = pair,
    };

    if (!pair)
        return;
    lower_gpu_default(lint, partition, row, &finding);
    list_each (node, partition->nodes) {
        uint64_t gpus = node->group->gpus;
        uint64_t has = row->supply(node->group);

        if (gpus == 0 || has == 0 || pair->number <= has / gpus)
            continue;
        finding.nodes = only_node(&node);
        finding.base.text =
            lint_text(lint,
                      "%" PRIu64 " GPUs x %" PRIu64 " %s is more than the node's %" PRIu64
                      ", so jobs with the default leave %" PRIu64 " of them idle.",
                      gpus, pair->number, row->unit, has, gpus - has / pair->number);
        lint_add(lint, finding);
    }
}

/* Report a partition in which a job without --mem gets all of a node's memory. */
static void check_default_memory(struct lint *lint, const struct conf_partition *partition)
{
    const struct conf_line *line = partition->line;

    if (!conf_schedules_memory(lint->conf) || strcmp(conf_select_type(lint->conf), "linear") == 0)
        return;
    if (sharing_has_default_memory(lint->conf, line))
        return;

    struct sharing_range mib = sharing_mib_per_cpu(partition);
    if (mib.most <= 1)
        return; /* no node has a RealMemory */

    struct lint_finding finding = {
        .rule = RULE_NO_DEFAULT_MEMORY,
        .base.severity = SEVERITY_WARN,
        .line = line,
        .base.text = "Here a job without --mem takes all of a node's memory, so no other can run "
                     "beside it.",
    };
    if (sharing_is_narrow(mib)) {
        finding.fix = conf_edit_number(lint->arena, line->text, "DefMemPerCPU", mib.least);
    } else {
        finding.kind = partition->name;
        finding.base.advice = lint_text(lint,
                                        "Set a DefMemPerCPU that suits its jobs. Its nodes have "
                                        "from %" PRIu64 " to %" PRIu64 " MiB for each CPU.",
                                        mib.least, mib.most);
    }
    lint_add(lint, finding);
}

void lint_partitions(struct lint *lint)
{
    const struct conf *conf = lint->conf;

    check_default_partition(lint);
    check_exclusive_limits(lint, NULL);
    list_each (set, conf->node_sets)
        check_names(lint, set);
    list_each (partition, conf->partitions) {
        check_names(lint, partition);
        check_times(lint, partition->line);
        check_exclusive_limits(lint, partition->line);
        for (size_t i = 0; i < COUNT_OF(gpu_defaults); i++)
            check_gpu_default(lint, partition, &gpu_defaults[i]);
        check_default_memory(lint, partition);
    }
}
