/* This file checks what a NodeName line says by itself, and beside the others. */
#include "config/lint/parts.h"

/* Report a node whose jobs go to the slurmd of an earlier one. */
static void check_twin(struct lint *lint, struct conf_node *node)
{
    const struct conf_node *twin = node->twin;
    const struct conf_line *line = node->group->line;

    if (strcasecmp(node->address, twin->address) == 0)
        lint_error(
            lint, RULE_SHARED_ADDRESS, .pair = conf_get_either(line, "NodeAddr", "NodeHostname"),
            .line = line, .nodes = only_node(&node), .kind = "address",
            .base.text =
                lint_text(lint,
                          "%s and %s (%s) are one machine, %s port %s. Its slurmd answers to one "
                          "name, so jobs sent to the other fail, and its memory is booked twice.",
                          node->name, twin->name, lint_place(lint, twin->group->line),
                          node->address, node->port),
            .says = "Invalid job credential; or: Invalid node name specified",
            .base.advice =
                lint_text(lint,
                          "Declare the machine once and put it in both partitions. 'gpuward "
                          "plan %s' gives the whole change, and a safe order for it.",
                          lint->conf->files[SLURM_CONF]->path));
    else if (strcasecmp(node->hostname, twin->hostname) != 0)
        lint_error(
            lint, RULE_SHARED_ADDRESS, .line = line, .nodes = only_node(&node), .kind = "crossed",
            .says = "Invalid job credential; or: Invalid node name specified",
            .base.text = lint_text(lint,
                                   "The address of one of %s and %s (%s) is the other's host "
                                   "name, so one slurmd gets the jobs of both, and refuses half.",
                                   node->name, twin->name, lint_place(lint, twin->group->line)));
}

static void report_duplicate(struct lint *lint, struct conf_node *node)
{
    const struct conf_group *group = node->group;
    const char *fix = NULL;

    if (group->nodes.count == 1)
        fix = "";
    lint_error(lint, RULE_DUPLICATE_NODE, .pair = group->line->pairs.items[0],
               .nodes = only_node(&node), .kind = "twice", .fix = fix,
               .base.text =
                   lint_text(lint, "%s is already declared at %s, so slurmctld does not start.",
                             node->name, lint_place(lint, node->namesake->group->line)),
               .says = lint_text(lint,
                                 "Duplicated NodeName %s in the config file; or: "
                                 "Duplicated NodeHostName %s in config file",
                                 node->name, node->name));
}

/* Report a node whose name, address or host name is taken.  `hosts` has the earlier nodes by host
 * name, and gets this one. */
static void check_names(struct lint *lint, struct conf_node *node, struct namemap *hosts)
{
    const struct conf_line *line = node->group->line;

    if (node->namesake) {
        report_duplicate(lint, node);
        return;
    }
    if (node->twin)
        check_twin(lint, node);

    const struct conf_node *other = namemap_claim(lint->arena, hosts, node->hostname, node);
    if (other && node->twin)
        lint_error(
            lint, RULE_SHARED_HOSTNAME, .pair = conf_get(line, "NodeHostname"), .line = line,
            .nodes = only_node(&node), .kind = "host",
            .base.text = lint_text(
                lint, "%s has the host name and port of %s, so Slurm cannot tell them apart.",
                node->name, other->name),
            .says =
                lint_text(lint, "Duplicated NodeHostName %s in the config file", node->hostname));
    if (strcasecmp(node->name, "all") == 0 && lint->release >= 2205)
        lint_error(
            lint, RULE_BAD_SYNTAX, .pair = line->pairs.items[0],
            .base.text = "No node may be called ALL.",
            .says = lint_text(lint, "'%s' is a reserved word disallowed for use with NodeName",
                              node->name),
            .base.advice =
                "List the nodes, or write NodeName=DEFAULT for values that later lines share.");
}

/* Report a list of addresses, host names or ports that does not have one for each node. */
static void check_list_lengths(struct lint *lint, const struct conf_group *group)
{
    if (group->miscounted)
        lint_error(lint, RULE_BAD_VALUE, .pair = group->miscounted,
                   .base.text =
                       lint_text(lint,
                                 "%s has neither one entry, nor one for each of the %zu nodes, "
                                 "so slurmctld does not start.",
                                 group->miscounted->name, group->nodes.count),
                   .says = lint_text(lint, "%s count must equal that of NodeName records",
                                     group->miscounted->key->name),
                   .base.advice = "Make the lists equally long.");
}

/* Report keys on a NodeName=DEFAULT line that only a node's own line may have. */
static void check_defaults(struct lint *lint, const struct conf_line *line)
{
    static const char *const keys[] = {"NodeAddr", "NodeHostname", "BcastAddr"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct conf_pair *pair = conf_own(line, keys[i]);

        if (pair)
            lint_error(lint, RULE_BAD_VALUE, .pair = pair, .fix = lint_without(lint, pair),
                       .base.text = lint_text(lint, "%s has no default, so Slurm refuses the file.",
                                              keys[i]),
                       .says = lint_text(lint, "%s not allowed with NodeName=DEFAULT", keys[i]),
                       .base.advice = "Put it on the nodes' own lines.");
    }
}

/* Return the hardware of the group's first node, or NULL if it is unknown. */
static const struct machine *machine_of(const struct lint *lint, const struct conf_group *group)
{
    return namemap_get(&lint->options->machines, group->nodes.items[0]->name);
}

/* Return the group's line with a RealMemory: the real one if we know it, or else a placeholder. */
static const char *with_real_memory(const struct lint *lint, const struct conf_group *group)
{
    uint64_t mib = lint_memory_to_declare(lint, group);
    const char *text = group->line->text;

    if (mib == 0)
        return conf_edit_set(lint->arena, text, "RealMemory", "<MiB>");
    return conf_edit_number(lint->arena, text, "RealMemory", mib);
}

/* Report a missing RealMemory, or a MemSpecLimit that leaves nothing of it. */
static void check_memory(struct lint *lint, const struct conf_group *group)
{
    const struct conf_line *line = group->line;
    const struct conf_pair *kept = conf_get(line, "MemSpecLimit");

    if (!conf_get(line, "RealMemory")) {
        bool needed = conf_schedules_memory(lint->conf);

        lint_report(
            lint, error_if(needed), RULE_NO_REAL_MEMORY, .line = line, .nodes = group->nodes,
            .base.text = "Without RealMemory a node has 1 MiB (RealMemory=1), so a job that "
                         "asks for memory is refused.",
            .says = "Memory specification can not be satisfied",
            .fix = with_real_memory(lint, group));
    } else if (conf_number(kept, 0) > group->reserved_mib) {
        lint_warning(lint, RULE_BAD_SPEC_RESOURCES, .pair = kept, .nodes = group->nodes,
                     .fix = lint_without(lint, kept),
                     .base.text =
                         "MemSpecLimit is all of RealMemory or more, so Slurm ignores it and "
                         "keeps nothing for the system.",
                     .says = lint_text(lint, "MemSpecLimit=%" PRIu64 " is invalid, reset to 0",
                                       kept->number));
    }
}

/* Report CPUs, sockets and cores that contradict each other, or that are too vague for a GPU node.
 */
static void check_shape(struct lint *lint, const struct conf_group *group)
{
    const struct conf_line *line = group->line;
    const struct conf_pair *cpus = conf_get_either(line, "CPUs", "Procs");
    const struct conf_pair *sockets = conf_get(line, "Sockets");
    const struct conf_pair *per_board = conf_get(line, "SocketsPerBoard");
    bool has_only_cpus = cpus && !sockets && !per_board && !conf_get(line, "CoresPerSocket");

    if (conf_number(cpus, group->cpus) != group->cpus)
        lint_warning(
            lint, RULE_CPUS_DISAGREE, .pair = cpus, .nodes = group->nodes,
            .base.text = lint_text(
                lint, "%s=%s does not fit %u sockets x %u cores x %u threads, so Slurm counts %u.",
                cpus->name, cpus->value, group->sockets, group->cores, group->threads, group->cpus),
            .says = lint_text(lint,
                              "CPUs=%s match no Sockets, Sockets*CoresPerSocket or "
                              "Sockets*CoresPerSocket*ThreadsPerCore. Resetting CPUs.",
                              cpus->value),
            .fix = lint_without(lint, cpus));
    if (cpus && group->cpus < group->sockets * group->cores && lint->release <= 2205 &&
        text_after(conf_select_type(lint->conf), "cons_"))
        lint_error(lint, RULE_CPUS_DISAGREE, .pair = cpus, .nodes = group->nodes,
                   .base.text = "CPUs counts only the sockets, so up to 22.05 slurmctld does not "
                                "start.",
                   .says = lint_text(lint, "CPUs=%u doesn't match neither Sockets", group->cpus),
                   .fix = lint_without(lint, cpus));
    if (sockets && per_board && sockets->line == per_board->line &&
        sockets->number != group->sockets)
        lint_warning(lint, RULE_SOCKETS_TWICE, .pair = sockets, .nodes = group->nodes,
                     .fix = lint_without(lint, sockets),
                     .base.text = "Beside SocketsPerBoard, Sockets is ignored.",
                     .says = "Sockets=# and SocketsPerBoard=# is invalid , using SocketsPerBoard");
    if (has_only_cpus && group->gpus > 0 && group->cpus > 1 && !machine_of(lint, group))
        lint_warning(lint, RULE_WRONG_SHAPE, .pair = cpus, .nodes = group->nodes,
                     .base.text =
                         "With only CPUs given, Slurm takes each core for a socket, and cannot "
                         "keep a job near its GPU.");
}

/* Report a CpuSpecList or CoreSpecCount, which keep cores for the system, that Slurm will not
 * follow. */
static void check_kept_cores(struct lint *lint, const struct conf_group *group)
{
    const struct conf_pair *list = conf_get(group->line, "CPUSpecList");
    const struct conf_pair *count = conf_get(group->line, "CoreSpecCount");
    static bool members[UINT16_MAX];

    if (list && !conf_parse_ranges(list->value, members, group->cpus))
        lint_warning(lint, RULE_BAD_SPEC_RESOURCES, .pair = list, .nodes = group->nodes,
                     .says = "Ignoring CpuSpecList.",
                     .base.text = lint_text(
                         lint,
                         "CpuSpecList is not a list of CPUs from 0 to %u, so Slurm ignores it.",
                         group->cpus - 1));
    else if (list && conf_number(count, 0) > 0)
        lint_warning(lint, RULE_BAD_SPEC_RESOURCES, .pair = count, .nodes = group->nodes,
                     .fix = lint_without(lint, count), .base.advice = "Keep one.",
                     .base.text = "Beside CpuSpecList, CoreSpecCount is ignored.",
                     .says =
                         lint_text(lint, "CoreSpecCount=%s is invalid with CPUSpecList, reset to 0",
                                   count->value));
    else if (conf_number(count, 0) >= (uint64_t)group->sockets * group->cores)
        lint_warning(lint, RULE_BAD_SPEC_RESOURCES, .pair = count, .nodes = group->nodes,
                     .base.text = "CoreSpecCount leaves no core for jobs, so Slurm makes it 1.",
                     .says =
                         lint_text(lint, "CoreSpecCount=%s is invalid, reset to 1", count->value));
}

void lint_nodes(struct lint *lint)
{
    struct namemap hosts = {0};

    list_each (line, lint->conf->lines)
        if (line->section == CONF_NODE && strcasecmp(conf_line_name(line), "DEFAULT") == 0)
            check_defaults(lint, line);
    list_each (group, lint->conf->groups) {
        if (!*conf_line_name(group->line) && !group->line->pairs.items[0]->empty)
            lint_error(lint, RULE_BAD_VALUE, .pair = group->line->pairs.items[0],
                       .base.text = "The node has no name, so slurmctld does not start.",
                       .says = "Empty NodeName in config.", .base.advice = "Name it.");
        if (group->nodes.count == 0)
            continue;
        list_each (node, group->nodes)
            check_names(lint, node, &hosts);
        check_list_lengths(lint, group);
        check_memory(lint, group);
        check_shape(lint, group);
        check_kept_cores(lint, group);
    }
}
