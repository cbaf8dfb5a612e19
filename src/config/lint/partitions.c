/* R30 to R32, R40 and R41: partitions, their defaults, and what they leave for GPU jobs. */
#include "config/lint/parts.h"

#include "base/spelling.h"
#include "config/sharing.h"

enum { MOST_NAMES_TO_COMPARE = 2000 };

static const char *nearest_node(const struct lint *lint, const struct conf_partition *partition)
{
    struct texts names = {0};

    if (partition->strangers.count > 1 ||
        lint->conf->nodes.count * lint->conf->partitions.count > MOST_NAMES_TO_COMPARE)
        return NULL;
    list_each (node, lint->conf->nodes)
        list_add(lint->arena, names, node->name);
    return spelling_nearest(partition->strangers.items[0], names);
}

static void check_names(struct lint *lint, const struct conf_partition *partition)
{
    const struct conf_line *line = partition->line;
    const struct conf_pair *nodes = conf_get(line, "Nodes");
    bool is_set = line->section == CONF_NODE_SET;

    if (partition->namesake)
        lint_report(
            lint, error_if(!is_set), RULE_BAD_PARTITION_NAMES, .pair = line->pairs.items[0],
            .advice = "Remove one of the two.", .fix = "",
            .text = lint_text(lint, "%s is already declared at %s%s.", partition->name,
                              lint_place(lint, partition->namesake->line),
                              is_set ? "" : ", so slurmctld does not start"),
            .says = is_set ? NULL
                           : lint_text(lint, "duplicate entry for partition %s", partition->name));
    if (is_set && conf_find_node(lint->conf, partition->name))
        lint_error(lint, RULE_BAD_PARTITION_NAMES, .pair = line->pairs.items[0],
                   .advice = "Rename the set.", .text = "A node set may not have a node's name.",
                   .says =
                       lint_text(lint, "NodeSet with name %s overlaps with an existing NodeName",
                                 partition->name));
    if (partition->strangers.count == 0 || lint->conf->incomplete)
        return;

    const char *strangers = conf_fold(lint->arena, partition->strangers),
               *nearest = nearest_node(lint, partition);
    /* Dynamic nodes join a set when they register. */
    lint_report(
        lint, error_if(!is_set), RULE_BAD_PARTITION_NAMES, .pair = nodes,
        .text = lint_text(lint, "No NodeName line declares %.200s%s.", strangers,
                          is_set ? "" : ", so slurmctld does not start"),
        .says =
            is_set ? NULL : lint_text(lint, "Invalid node names in partition %s", partition->name),
        .advice = nearest ? lint_text(lint, "Did you mean %s?", nearest)
                          : "Declare them, or leave them out.",
        .fix = partition->nodes.count + !!nearest == 0
                   ? NULL
                   : lint_with(lint, nodes,
                               conf_list_with(lint->arena,
                                              conf_fold_nodes(lint->arena, partition->nodes),
                                              nearest ?: "")));
}

static void check_default(struct lint *lint)
{
    const struct conf_partition *chosen = NULL;

    list_each (partition, lint->conf->partitions) {
        const struct conf_pair *pair = conf_get(partition->line, "Default");

        if (!conf_number(pair, 0) || partition->namesake)
            continue;
        if (chosen)
            lint_warning(
                lint, RULE_BAD_PARTITION_DEFAULTS, .pair = conf_own(partition->line, "Default"),
                .line = partition->line, .kind = "several", .advice = "Keep one default.",
                .text = lint_text(lint, "%s is the default partition too, and the last one wins.",
                                  chosen->name),
                .says = lint_text(lint, "changing default partition from %s to %s", chosen->name,
                                  partition->name),
                .fix = conf_edit_set(lint->arena, partition->line->text, "Default", "NO"));
        chosen = partition;
    }
    if (!chosen && lint->conf->partitions.count > 0 && !lint->conf->incomplete) {
        const struct conf_line *first = lint->conf->partitions.items[0]->line;

        lint_warning(lint, RULE_BAD_PARTITION_DEFAULTS, .line = first,
                     .text = "No partition is the default, so a job that names none is refused.",
                     .says = "default partition not set.",
                     .advice = "Give one partition Default=YES.",
                     .fix = conf_edit_set(lint->arena, first->text, "Default", "YES"));
    }
}

static void check_times(struct lint *lint, const struct conf_line *line)
{
    const struct conf_pair *usual = conf_get(line, "DefaultTime"),
                           *most = conf_get(line, "MaxTime");
    struct reading usual_minutes = conf_parse_minutes(conf_text(usual, "")),
                   most_minutes = conf_parse_minutes(conf_text(most, ""));

    if (usual && most && usual_minutes.known && most_minutes.known &&
        usual_minutes.value > most_minutes.value)
        lint_warning(lint, RULE_BAD_PARTITION_DEFAULTS, .pair = conf_own(line, "DefaultTime"),
                     .line = line, .text = "DefaultTime is above MaxTime, so Slurm ignores it.",
                     .says = "DefaultTime exceeds MaxTime", .advice = "Lower it.",
                     .fix = conf_edit_set(lint->arena, line->text, "DefaultTime", most->value));
}

/* The partition's own, or with a NULL line the cluster's.  NULL for none or 0. */
static const struct conf_pair *limit(const struct lint *lint, const struct conf_line *line,
                                     const char *key)
{
    const struct conf_pair *pair = line ? conf_get(line, key) : conf_setting(lint->conf, key);

    return conf_number(pair, 0) > 0 && pair->number != CONF_UNLIMITED ? pair : NULL;
}

static void check_rivals(struct lint *lint, const struct conf_line *line)
{
    static const char *const rivals[][2] = {{"DefMemPerCPU", "DefMemPerNode"},
                                            {"MaxMemPerCPU", "MaxMemPerNode"},
                                            {"DefMemPerCPU", "DefMemPerGPU"},
                                            {"DefMemPerNode", "DefMemPerGPU"}};

    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        const struct conf_pair *loser = limit(lint, line, rivals[i][0]),
                               *winner = limit(lint, line, rivals[i][1]);
        bool logged = text_ends_with(rivals[i][1], "Node");

        if (loser && winner && (logged || loser->line == winner->line || !line))
            lint_report(
                lint, logged ? LINT_WARNING : LINT_NOTE, RULE_BAD_JOB_DEFAULTS, .pair = loser,
                .advice = "Keep one.", .fix = lint_without(lint, loser),
                .text = lint_text(lint,
                                  logged ? "Beside %s, %s is ignored."
                                         : "Slurm's manual calls %s and %s mutually exclusive.",
                                  rivals[i][1], rivals[i][0]),
                .says = logged
                            ? lint_text(lint, "%s ignored, since it's mutually exclusive with %s",
                                        rivals[i][0], rivals[i][1])
                            : NULL);
    }
}

static void check_per_gpu(struct lint *lint, const struct conf_pair *pair, struct conf_node *node,
                          uint64_t has, const char *unit)
{
    uint64_t gpus = node->group->gpus;

    if (pair && pair->number > has / gpus)
        lint_warning(
            lint, RULE_BAD_JOB_DEFAULTS, .pair = pair, .nodes = {&node, 1}, .advice = "Lower it.",
            .fix = lint_with(lint, pair, lint_text(lint, "%" PRIu64, MAX(has / gpus, 1))),
            .text = lint_text(lint,
                              "%" PRIu64 " GPUs x %" PRIu64 " %s is more than the node's %" PRIu64
                              ", so jobs with the default leave %" PRIu64 " of them idle.",
                              gpus, pair->number, unit, has, gpus - has / pair->number));
}

static void check_defaults(struct lint *lint, const struct conf_partition *partition)
{
    static const char *const keys[] = {"DefMemPerCPU", "DefMemPerNode", "DefMemPerGPU",
                                       "MaxMemPerCPU"};
    const struct conf_line *line = partition->line;
    const struct conf_pair *cpus =
        limit(lint, line, "DefCPUPerGPU") ?: limit(lint, NULL, "DefCPUPerGPU");
    const struct conf_pair *memory =
        limit(lint, line, "DefMemPerGPU") ?: limit(lint, NULL, "DefMemPerGPU");
    bool has_default = false;
    uint64_t share = UINT64_MAX;

    list_each (node, partition->nodes) {
        const struct conf_group *group = node->group;
        uint64_t usable = group->memory_mib - group->reserved_mib;

        if (group->gpus > 0)
            check_per_gpu(lint, cpus, node, group->cpus, "CPUs");
        if (group->gpus > 0 && usable > 1)
            check_per_gpu(lint, memory, node, usable, "MiB");
        if (usable > 1)
            share = MIN(share, usable / group->cpus);
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        has_default |= limit(lint, line, keys[i]) || limit(lint, NULL, keys[i]);
    if (!has_default && share != UINT64_MAX && conf_schedules_memory(lint->conf) &&
        strcmp(conf_select_type(lint->conf), "linear") != 0)
        lint_warning(lint, RULE_NO_DEFAULT_MEMORY, .line = line,
                     .text = "Here a job without --mem takes all of a node's memory, so no other "
                             "can run beside it.",
                     .fix =
                         conf_edit_number(lint->arena, line->text, "DefMemPerCPU", MAX(share, 1)));
}

static void check_starvation(struct lint *lint, struct conf_node *node)
{
    const struct conf_group *group = node->group;
    bool guessed;
    struct conf_partitions takers = sharing_cpu_partitions(lint->conf, node, &guessed);
    const struct conf_partition *greediest = NULL;
    uint64_t taken = 0, kept = group->gpus * MAX(group->cpus / group->sockets / group->cores, 2);

    list_each (partition, takers) {
        taken += sharing_cap(partition, group);
        if (!greediest || sharing_cap(partition, group) > sharing_cap(greediest, group))
            greediest = partition;
    }
    if (!greediest || taken < group->cpus)
        return;

    bool alone = sharing_cap(greediest, group) == group->cpus;
    lint_report(
        lint, guessed && sharing_has_terms_of_its_own(greediest, node) ? LINT_NOTE : LINT_WARNING,
        RULE_GPU_STARVATION, .line = greediest->line, .nodes = {&node, 1},
        .text = lint_text(lint,
                          "Jobs without GPUs in %s%s can take every CPU of a GPU node. GPU jobs "
                          "then wait while the GPUs are idle.",
                          greediest->name, alone ? "" : " and other capped partitions together"),
        .fix = alone && kept < group->cpus ? conf_edit_number(lint->arena, greediest->line->text,
                                                              "MaxCPUsPerNode", group->cpus - kept)
                                           : NULL);
}

static void check_double_cap(struct lint *lint, struct conf_node *node)
{
    list_each (partition, node->partitions) {
        const struct conf_pair *cap = conf_get(partition->line, "MaxCPUsPerNode")
                                          ?: conf_get(partition->line, "MaxCPUsPerSocket");

        if (cap && sharing_cap(partition, node->group) < node->group->cpus)
            lint_note(lint, RULE_BAD_RESTRICTED_CORES, .pair = cap, .nodes = {&node, 1},
                      .fix = lint_without(lint, cap),
                      .advice = "RestrictedCoresPerGPU is enough by itself.",
                      .text = "Slurm 24.11 counts restricted cores against this cap too, and can "
                              "then refuse a job that would fit.");
    }
}

void lint_partitions(struct lint *lint)
{
    const struct conf *conf = lint->conf;

    check_default(lint);
    check_rivals(lint, NULL);
    list_each (set, conf->node_sets)
        check_names(lint, set);
    list_each (partition, conf->partitions) {
        check_names(lint, partition);
        check_times(lint, partition->line);
        check_rivals(lint, partition->line);
        check_defaults(lint, partition);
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
