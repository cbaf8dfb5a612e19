/* R01 to R10: what a NodeName line says by itself, and beside the others. */
#include "config/lint/parts.h"

static void check_twin(struct lint *lint, struct conf_node *node)
{
    const struct conf_node *twin = node->twin;
    const struct conf_line *line = node->group->line;

    if (strcasecmp(node->address, twin->address) == 0)
        lint_error(
            lint, RULE_SHARED_ADDRESS,
            .pair = conf_get(line, "NodeAddr") ?: conf_get(line, "NodeHostname"), .line = line,
            .nodes = {&node, 1}, .kind = "address",
            .text =
                lint_text(lint,
                          "%s and %s (%s) are one machine, %s port %s. Its slurmd answers to one "
                          "name, so jobs sent to the other fail, and its memory is booked twice.",
                          node->name, twin->name, lint_place(lint, twin->group->line),
                          node->address, node->port),
            .says = "Invalid job credential; or: Invalid node name specified",
            .advice = lint_text(lint,
                                "Declare the machine once and put it in both partitions. 'gpuward "
                                "plan %s' gives the whole change, and a safe order for it.",
                                lint->conf->files[SLURM_CONF]->path));
    else if (strcasecmp(node->hostname, twin->hostname) != 0)
        lint_error(lint, RULE_SHARED_ADDRESS, .line = line, .nodes = {&node, 1}, .kind = "crossed",
                   .says = "Invalid job credential; or: Invalid node name specified",
                   .text = lint_text(lint,
                                     "The address of one of %s and %s (%s) is the other's host "
                                     "name, so one slurmd gets the jobs of both, and refuses half.",
                                     node->name, twin->name, lint_place(lint, twin->group->line)));
}

static void check_names(struct lint *lint, const struct conf_group *group, struct namemap *hosts)
{
    const struct conf_line *line = group->line;

    list_each (node, group->nodes) {
        if (node->namesake) {
            lint_error(lint, RULE_DUPLICATE_NODE, .pair = line->pairs.items[0], .nodes = {&node, 1},
                       .kind = "twice",
                       .text = lint_text(
                           lint, "%s is already declared at %s, so slurmctld does not start.",
                           node->name, lint_place(lint, node->namesake->group->line)),
                       .says = lint_text(lint,
                                         "Duplicated NodeName %s in the config file; or: "
                                         "Duplicated NodeHostName %s in config file",
                                         node->name, node->name),
                       .fix = group->nodes.count == 1 ? "" : NULL);
            continue;
        }
        if (node->twin)
            check_twin(lint, node);

        const struct conf_node *other = namemap_claim(lint->arena, hosts, node->hostname, node);
        if (other && node->twin)
            lint_error(lint, RULE_SHARED_HOSTNAME, .pair = conf_get(line, "NodeHostname"),
                       .line = line, .nodes = {&node, 1}, .kind = "host",
                       .text = lint_text(
                           lint,
                           "%s has the host name and port of %s, so Slurm cannot tell them apart.",
                           node->name, other->name),
                       .says = lint_text(lint, "Duplicated NodeHostName %s in the config file",
                                         node->hostname));
        if (strcasecmp(node->name, "all") == 0 && lint->release >= 2205)
            lint_error(
                lint, RULE_BAD_SYNTAX, .pair = line->pairs.items[0],
                .text = "No node may be called ALL.",
                .says = lint_text(lint, "'%s' is a reserved word disallowed for use with NodeName",
                                  node->name),
                .advice =
                    "List the nodes, or write NodeName=DEFAULT for values that later lines share.");
    }
    if (group->miscounted)
        lint_error(lint, RULE_BAD_VALUE, .pair = group->miscounted,
                   .text = lint_text(lint,
                                     "%s has neither one entry, nor one for each of the %zu nodes, "
                                     "so slurmctld does not start.",
                                     group->miscounted->name, group->nodes.count),
                   .says = lint_text(lint, "%s count must equal that of NodeName records",
                                     group->miscounted->key->name),
                   .advice = "Make the lists equally long.");
}

static void check_defaults(struct lint *lint, const struct conf_line *line)
{
    static const char *const personal[] = {"NodeAddr", "NodeHostname", "BcastAddr"};

    for (size_t i = 0; i < COUNT_OF(personal); i++)
        if (conf_own(line, personal[i]))
            lint_error(lint, RULE_BAD_VALUE, .pair = conf_own(line, personal[i]),
                       .fix = lint_without(lint, conf_own(line, personal[i])),
                       .text = lint_text(lint, "%s has no default, so Slurm refuses the file.",
                                         personal[i]),
                       .says = lint_text(lint, "%s not allowed with NodeName=DEFAULT", personal[i]),
                       .advice = "Put it on the nodes' own lines.");
}

static void check_memory(struct lint *lint, const struct conf_group *group)
{
    const struct conf_line *line = group->line;
    const struct conf_pair *kept = conf_get(line, "MemSpecLimit");
    const struct machine *machine =
        namemap_get(&lint->options->machines, group->nodes.items[0]->name);

    if (!conf_get(line, "RealMemory")) {
        bool needed = conf_schedules_memory(lint->conf);

        lint_report(lint, error_if(needed), RULE_NO_REAL_MEMORY, .line = line,
                    .nodes = group->nodes,
                    .text = "Without RealMemory a node has 1 MiB (RealMemory=1), so a job that "
                            "asks for memory is refused.",
                    .says = "Memory specification can not be satisfied",
                    .fix = machine && !machine->from_controller
                               ? conf_edit_number(lint->arena, line->text, "RealMemory",
                                                  machine_memory_to_declare(machine))
                               : conf_edit_set(lint->arena, line->text, "RealMemory", "<MiB>"));
    } else if (conf_number(kept, 0) > group->reserved_mib) {
        lint_warning(lint, RULE_BAD_SPEC_RESOURCES, .pair = kept, .nodes = group->nodes,
                     .fix = lint_without(lint, kept),
                     .text = "MemSpecLimit is all of RealMemory or more, so Slurm ignores it and "
                             "keeps nothing for the system.",
                     .says = lint_text(lint, "MemSpecLimit=%" PRIu64 " is invalid, reset to 0",
                                       kept->number));
    }
}

static void check_shape(struct lint *lint, const struct conf_group *group)
{
    const struct conf_line *line = group->line;
    const struct conf_pair *cpus = conf_get(line, "CPUs") ?: conf_get(line, "Procs"),
                           *sockets = conf_get(line, "Sockets"),
                           *per_board = conf_get(line, "SocketsPerBoard");

    if (conf_number(cpus, group->cpus) != group->cpus)
        lint_warning(
            lint, RULE_CPUS_DISAGREE, .pair = cpus, .nodes = group->nodes,
            .text = lint_text(
                lint, "%s=%s does not fit %u sockets x %u cores x %u threads, so Slurm counts %u.",
                cpus->name, cpus->value, group->sockets, group->cores, group->threads, group->cpus),
            .says = lint_text(lint,
                              "CPUs=%s match no Sockets, Sockets*CoresPerSocket or "
                              "Sockets*CoresPerSocket*ThreadsPerCore. Resetting CPUs.",
                              cpus->value),
            .fix = lint_without(lint, cpus));
    if (sockets && per_board && sockets->line == per_board->line)
        lint_warning(lint, RULE_SOCKETS_TWICE, .pair = sockets, .nodes = group->nodes,
                     .fix = lint_without(lint, sockets),
                     .text = "Beside SocketsPerBoard, Sockets is ignored.",
                     .says = "Sockets=# and SocketsPerBoard=# is invalid , using SocketsPerBoard");
    if (cpus && group->gpus > 0 && group->cpus > 1 && !sockets && !per_board &&
        !conf_get(line, "CoresPerSocket") &&
        !namemap_get(&lint->options->machines, group->nodes.items[0]->name))
        lint_warning(lint, RULE_WRONG_SHAPE, .pair = cpus, .nodes = group->nodes,
                     .text = "With only CPUs given, Slurm takes each core for a socket, and cannot "
                             "keep a job near its GPU.");
}

static void check_kept_cores(struct lint *lint, const struct conf_group *group)
{
    const struct conf_pair *list = conf_get(group->line, "CPUSpecList"),
                           *count = conf_get(group->line, "CoreSpecCount");
    static bool members[UINT16_MAX];

    if (list && !conf_parse_ranges(list->value, members, group->cpus))
        lint_warning(lint, RULE_BAD_SPEC_RESOURCES, .pair = list, .nodes = group->nodes,
                     .says = "Ignoring CpuSpecList.",
                     .text = lint_text(
                         lint,
                         "CpuSpecList is not a list of CPUs from 0 to %u, so Slurm ignores it.",
                         group->cpus - 1));
    else if (list && conf_number(count, 0) > 0)
        lint_warning(lint, RULE_BAD_SPEC_RESOURCES, .pair = count, .nodes = group->nodes,
                     .fix = lint_without(lint, count), .advice = "Keep one.",
                     .text = "Beside CpuSpecList, CoreSpecCount is ignored.",
                     .says =
                         lint_text(lint, "CoreSpecCount=%s is invalid with CPUSpecList, reset to 0",
                                   count->value));
    else if (conf_number(count, 0) >= (uint64_t)group->sockets * group->cores)
        lint_warning(lint, RULE_BAD_SPEC_RESOURCES, .pair = count, .nodes = group->nodes,
                     .text = "CoreSpecCount leaves no core for jobs, so Slurm makes it 1.",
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
        if (group->nodes.count == 0)
            continue;
        check_names(lint, group, &hosts);
        check_memory(lint, group);
        check_shape(lint, group);
        check_kept_cores(lint, group);
    }
}
