/* This file checks partitions and node sets, their defaults, and what they leave for GPU jobs. */
#include "config/lint/parts.h"

#include "base/spelling.h"
#include "config/sharing.h"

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
        .base.advice = "Remove one of the two.",
        .fix = "",
    };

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

/* Report the names in Nodes= that no line declares. */
static void report_unknown_names(struct lint *lint, const struct conf_partition *partition)
{
    const struct conf_pair *nodes = conf_get(partition->line, "Nodes");
    const char *unknown = conf_fold(lint->arena, partition->unknown_names);
    const char *better = conf_fold_nodes(lint->arena, partition->nodes);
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
    if (nearest) {
        finding.base.advice = lint_text(lint, "Did you mean %s?", nearest);
        better = conf_list_with(lint->arena, better, nearest);
    }
    if (nearest || partition->nodes.count > 0)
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

/* Report that several partitions are the default, or none. */
static void check_default_partition(struct lint *lint)
{
    const struct conf_partition *chosen = NULL;

    list_each (partition, lint->conf->partitions) {
        const struct conf_pair *pair = conf_get(partition->line, "Default");

        if (!conf_number(pair, 0) || partition->namesake)
            continue;
        if (chosen)
            lint_warning(
                lint, RULE_BAD_PARTITION_DEFAULTS, .pair = conf_own(partition->line, "Default"),
                .line = partition->line, .kind = "several", .base.advice = "Keep one default.",
                .base.text = lint_text(
                    lint, "%s is the default partition too, and the last one wins.", chosen->name),
                .says = lint_text(lint, "changing default partition from %s to %s", chosen->name,
                                  partition->name),
                .fix = conf_edit_set(lint->arena, partition->line->text, "Default", "NO"));
        chosen = partition;
    }
    if (!chosen && lint->conf->partitions.count > 0 && !lint->conf->incomplete) {
        const struct conf_line *first = lint->conf->partitions.items[0]->line;

        lint_warning(
            lint, RULE_BAD_PARTITION_DEFAULTS, .line = first,
            .base.text = "No partition is the default, so a job that names none is refused.",
            .says = "default partition not set.", .base.advice = "Give one partition Default=YES.",
            .fix = conf_edit_set(lint->arena, first->text, "Default", "YES"));
    }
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
        bool logged; /* Slurm ignores the loser, and says so */
    } rows[] = {
        {"DefMemPerCPU", "DefMemPerNode", true},
        {"MaxMemPerCPU", "MaxMemPerNode", true},
        {"DefMemPerCPU", "DefMemPerGPU", false},
        {"DefMemPerNode", "DefMemPerGPU", false},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct conf_pair *loser = limit_on(lint, line, rows[i].loser);
        const struct conf_pair *winner = limit_on(lint, line, rows[i].winner);

        if (!loser || !winner)
            continue;
        if (rows[i].logged)
            lint_warning(
                lint, RULE_BAD_JOB_DEFAULTS, .pair = loser, .base.advice = "Keep one.",
                .fix = lint_without(lint, loser),
                .base.text =
                    lint_text(lint, "Beside %s, %s is ignored.", rows[i].winner, rows[i].loser),
                .says = lint_text(lint, "%s ignored, since it's mutually exclusive with %s",
                                  rows[i].loser, rows[i].winner));
        else if (!line || loser->line == winner->line)
            lint_note(lint, RULE_BAD_JOB_DEFAULTS, .pair = loser, .base.advice = "Keep one.",
                      .fix = lint_without(lint, loser),
                      .base.text =
                          lint_text(lint, "Slurm's manual calls %s and %s mutually exclusive.",
                                    rows[i].winner, rows[i].loser));
    }
}

/* Report a default for each GPU that the node, which `has` so many of `unit`, cannot give to all
 * its GPUs.  `pair` may be NULL. */
static void check_per_gpu(struct lint *lint, const struct conf_pair *pair, struct conf_node *node,
                          uint64_t has, const char *unit)
{
    uint64_t gpus = node->group->gpus;

    if (!pair || gpus == 0 || pair->number <= has / gpus)
        return;

    const char *better = lint_text(lint, "%" PRIu64, MAX(has / gpus, 1));
    lint_warning(lint, RULE_BAD_JOB_DEFAULTS, .pair = pair, .nodes = only_node(&node),
                 .base.advice = "Lower it.", .fix = lint_with(lint, pair, better),
                 .base.text =
                     lint_text(lint,
                               "%" PRIu64 " GPUs x %" PRIu64 " %s is more than the node's %" PRIu64
                               ", so jobs with the default leave %" PRIu64 " of them idle.",
                               gpus, pair->number, unit, has, gpus - has / pair->number));
}

/* Return the memory that jobs can have on one of the group's nodes.  It is 1 without RealMemory. */
static uint64_t usable_mib(const struct conf_group *group)
{
    return group->memory_mib - group->reserved_mib;
}

/* Check DefCPUPerGPU and DefMemPerGPU against each of the partition's nodes. */
static void check_gpu_defaults(struct lint *lint, const struct conf_partition *partition)
{
    const struct conf_pair *cpus = limit_in_force(lint, partition->line, "DefCPUPerGPU");
    const struct conf_pair *memory = limit_in_force(lint, partition->line, "DefMemPerGPU");

    list_each (node, partition->nodes) {
        check_per_gpu(lint, cpus, node, node->group->cpus, "CPUs");
        if (usable_mib(node->group) > 1)
            check_per_gpu(lint, memory, node, usable_mib(node->group), "MiB");
    }
}

/* Report a partition in which a job without --mem gets all of a node's memory. */
static void check_default_memory(struct lint *lint, const struct conf_partition *partition)
{
    static const char *const keys[] = {"DefMemPerCPU", "DefMemPerNode", "DefMemPerGPU",
                                       "MaxMemPerCPU"};
    const struct conf_line *line = partition->line;
    uint64_t share = UINT64_MAX; /* the least that a node has for each CPU */

    if (!conf_schedules_memory(lint->conf) || strcmp(conf_select_type(lint->conf), "linear") == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (limit_in_force(lint, line, keys[i]))
            return;
    list_each (node, partition->nodes)
        if (usable_mib(node->group) > 1)
            share = MIN(share, usable_mib(node->group) / node->group->cpus);
    if (share != UINT64_MAX)
        lint_warning(
            lint, RULE_NO_DEFAULT_MEMORY, .line = line,
            .base.text = "Here a job without --mem takes all of a node's memory, so no other "
                         "can run beside it.",
            .fix = conf_edit_number(lint->arena, line->text, "DefMemPerCPU", MAX(share, 1)));
}

/* Report a GPU node of which the partitions for CPU jobs can take every CPU. */
static void check_starvation(struct lint *lint, struct conf_node *node)
{
    const struct conf_group *group = node->group;
    bool guessed;
    struct conf_partitions cpu_partitions = sharing_cpu_partitions(lint->conf, node, &guessed);
    const struct conf_partition *largest = NULL;
    uint64_t taken = 0;

    list_each (partition, cpu_partitions) {
        taken += sharing_cap(partition, group);
        if (!largest || sharing_cap(partition, group) > sharing_cap(largest, group))
            largest = partition;
    }
    if (!largest || taken < group->cpus)
        return;

    /* The correction keeps a core for each GPU, and at least two CPUs. */
    uint64_t kept = group->gpus * MAX(group->cpus / group->sockets / group->cores, 2);
    struct lint_finding finding = {
        .rule = RULE_GPU_STARVATION,
        .base.severity = SEVERITY_WARN,
        .line = largest->line,
        .nodes = only_node(&node),
    };
    const char *others = "";

    if (guessed && sharing_has_terms_of_its_own(largest, node))
        finding.base.severity = SEVERITY_OK;
    if (sharing_cap(largest, group) != group->cpus)
        others = " and other capped partitions together";
    else if (kept < group->cpus)
        finding.fix = conf_edit_number(lint->arena, largest->line->text, "MaxCPUsPerNode",
                                       group->cpus - kept);
    finding.base.text =
        lint_text(lint,
                  "Jobs without GPUs in %s%s can take every CPU of a GPU node. GPU jobs "
                  "then wait while the GPUs are idle.",
                  largest->name, others);
    lint_add(lint, finding);
}

/* Report each partition that caps the CPUs of a node which has RestrictedCoresPerGPU as well. */
static void check_double_cap(struct lint *lint, struct conf_node *node)
{
    list_each (partition, node->partitions) {
        const struct conf_pair *cap =
            conf_get_either(partition->line, "MaxCPUsPerNode", "MaxCPUsPerSocket");

        if (cap && sharing_cap(partition, node->group) < node->group->cpus)
            lint_note(lint, RULE_BAD_RESTRICTED_CORES, .pair = cap, .nodes = only_node(&node),
                      .fix = lint_without(lint, cap),
                      .base.advice = "RestrictedCoresPerGPU is enough by itself.",
                      .base.text =
                          "Slurm 24.11 counts restricted cores against this cap too, and can "
                          "then refuse a job that would fit.");
    }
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
        check_gpu_defaults(lint, partition);
        check_default_memory(lint, partition);
    }
    list_each (node, conf->nodes) {
        if (node->group->gpus == 0 || !text_after(conf_select_type(conf), "cons_"))
            continue;
        if (conf_number(conf_get(node->group->line, "RestrictedCoresPerGPU"), 0) == 0)
            check_starvation(lint, node);
        else if (lint->release >= 2405)
            check_double_cap(lint, node);
    }
}
