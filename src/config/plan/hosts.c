/* This file decides which machines a plan is for, and what each of them has. */
#include "config/plan/parts.h"

#include "slurm/hostlist.h"

#define NODE_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-[],"

struct plan_hosts LIST_OF(struct plan_host);

/* Return true if another of the host's names has this node's name as its host name or address. */
static bool is_real_name(const struct plan_host *host, const struct conf_node *node)
{
    list_each (other, host->names) {
        if (other == node)
            continue;
        if (strcmp(other->hostname, node->name) == 0 || strcmp(other->address, node->name) == 0)
            return true;
    }
    return false;
}

/* Return how strong a claim the node has to be the one name that stays.  slurmd finds its own name
 * by its host's, so that counts most.  Failing that, the name with the GPUs stays. */
static unsigned claim_to_stay(const struct plan_host *host, const struct conf_node *node)
{
    unsigned claim = 0;

    if (is_real_name(host, node))
        claim += 2;
    if (node->group->gpus > 0)
        claim += 1;
    return claim;
}

/* Return every machine of the configuration, each with all its names. */
static struct plan_hosts find_hosts(const struct plan *plan)
{
    struct namemap by_name = {0};
    struct plan_hosts hosts = {0};

    list_each (node, plan->request->conf->nodes) {
        struct plan_host *host = NULL;

        if (node->twin)
            host = namemap_get(&by_name, node->twin->name);
        if (!host) {
            host = ARENA_NEW(plan->arena, struct plan_host);
            host->node = node;
            namemap_claim(plan->arena, &by_name, node->name, host);
            list_add(plan->arena, hosts, host);
        }
        list_add(plan->arena, host->names, node);
    }
    list_each (host, hosts)
        for (size_t i = 1; i < MIN(host->names.count, MACHINE_MAX_GPUS); i++)
            if (claim_to_stay(host, host->names.items[i]) > claim_to_stay(host, host->node))
                host->node = host->names.items[i];
    return hosts;
}

/* Return true if the group's line gives only CPUs, from which Slurm makes a socket for each. */
static bool declares_only_cpus(const struct conf_group *group)
{
    return group->cores == 1 && !conf_get(group->line, "Sockets") &&
           !conf_get(group->line, "SocketsPerBoard");
}

/* Return the machine that the host's declarations describe.  Names that differ in shape have
 * divided the cores between them.  If they are alike, each may as well claim all the cores, and the
 * lesser reading is the safe one. */
static struct machine as_declared(const struct plan_host *host)
{
    const struct conf_group *kept = host->node->group;
    struct machine machine = {
        .name = host->node->name,
        .source = "its declaration",
        .sockets = kept->sockets,
        .threads = kept->threads,
        .from_controller = true,
    };
    uint64_t cores = 0;
    bool alike = true;

    list_each (node, host->names) {
        const struct conf_group *group = node->group;

        cores += (uint64_t)group->sockets * group->cores * group->threads / kept->threads;
        if (group->cpus != kept->cpus)
            alike = false;
        machine.memory_mib = MAX(machine.memory_mib, group->memory_mib);
    }
    if (alike)
        cores = (uint64_t)kept->sockets * kept->cores;
    cores = MIN(cores, UINT16_MAX / kept->threads);
    if (declares_only_cpus(kept) || cores % machine.sockets != 0)
        machine.sockets = 1;
    machine.cores = (unsigned)(cores / machine.sockets);
    return machine;
}

/* Return true if the RealMemory of the name that stays is right for the whole machine.  Two names
 * may have divided the memory between them. */
static bool keeps_declared_memory(const struct plan_host *host, const struct machine *machine)
{
    uint64_t declared_mib = host->node->group->memory_mib;

    if (declared_mib <= 1 || declared_mib > machine->memory_mib)
        return false;
    return host->names.count == 1 || declared_mib > machine->memory_mib * 9 / 10;
}

/* Return how many cores a node's line keeps for the system, by CPUSpecList or CoreSpecCount. */
static unsigned count_system_cores(const struct conf_line *line, const struct plan_split *split)
{
    static bool is_listed[UINT16_MAX];
    const struct conf_pair *list = conf_get(line, "CPUSpecList");
    unsigned cores = 0;

    if (!list || !conf_parse_ranges(list->value, is_listed, plan_cpus(split))) {
        uint64_t count = conf_number(conf_get(line, "CoreSpecCount"), 0);

        return (unsigned)MIN(count, UINT16_MAX);
    }
    for (unsigned cpu = 0; cpu < plan_cpus(split); cpu += split->cpus_per_core)
        if (memchr(is_listed + cpu, true, split->cpus_per_core))
            cores++;
    return cores;
}

/* Carry into the split what the site has chosen on the host's line. */
static void take_declaration(const struct plan_host *host, struct plan_split *split)
{
    const struct conf_group *group = host->node->group;

    if (keeps_declared_memory(host, &split->machine))
        split->memory_mib = group->memory_mib;
    split->usable_mib = rise(group->reserved_mib, split->memory_mib);
    if (plan_same_shape(group, &split->machine) && group->cpus == group->sockets * group->cores)
        split->cpus_per_core = 1;
    split->system_cores = count_system_cores(group->line, split);
}

/* Return a split with its hardware settled, or NULL if too little is known.  `host` is NULL for a
 * new node, and `machine` is NULL if only the configuration describes the host. */
static struct plan_split *new_split(const struct plan *plan, const struct plan_host *host,
                                    const struct machine *machine, struct err *err)
{
    struct plan_split *split = ARENA_NEW(plan->arena, struct plan_split);

    /* The controller only repeats what two names were declared with. */
    split->is_declared = host && (!machine || (machine->from_controller && host->names.count > 1));
    if (split->is_declared)
        split->machine = as_declared(host);
    else
        split->machine = *machine;
    split->memory_mib = machine_memory_to_declare(&split->machine);
    split->usable_mib = split->memory_mib;
    split->cpus_per_core = split->machine.threads;
    if (host)
        take_declaration(host, split);
    if (split->memory_mib <= 1) {
        err_format(err, 0,
                   "its memory is not known; give the output of 'slurmd -C' there as --hardware");
        return NULL;
    }
    if (plan_gpus(plan, host, split, err) != 0)
        return NULL;
    return split;
}

/* Return a text that is the same for two splits only if one can serve for both. */
static const char *split_key(const struct plan *plan, const struct plan_split *split)
{
    const struct machine *machine = &split->machine;
    struct buf text = {0};

    buf_printf(&text, "%u %u %u %u %u %" PRIu64 " %" PRIu64 " %d %d", machine->sockets,
               machine->cores, machine->threads, split->cpus_per_core, split->system_cores,
               split->memory_mib, split->usable_mib, split->is_declared, split->keeps_devices);
    list_each (gpu, machine->gpus)
        buf_printf(&text, " %s %s %" PRIu64 " %" PRIu64, text_or(gpu->type, ""), gpu->file,
                   gpu->socket.value, gpu->memory_bytes.value);
    return arena_take(plan->arena, &text);
}

/* Add the host to the plan.  It shares the split of an earlier host that is like it. */
static int add_host(struct plan *plan, struct plan_host *host, const struct machine *machine,
                    struct namemap *splits_by_key, struct err *err)
{
    struct plan_split *split = new_split(plan, host, machine, err);

    if (!split)
        return err_wrap(err, "%s", host->node->name);
    host->split = namemap_claim(plan->arena, splits_by_key, split_key(plan, split), split);
    if (!host->split) {
        host->split = split;
        list_add(plan->arena, plan->splits, split);
    }
    list_add(plan->arena, host->split->nodes, host->node);
    list_each (node, host->names)
        namemap_claim(plan->arena, &plan->hosts, node->name, host);
    return 0;
}

/* Return true if the machine should become a new node.  `asked` is the list from --node. */
static bool is_new_node(const struct plan_request *request, const struct machine *machine,
                        const struct hostlist *asked)
{
    if (request->machines.count == 1)
        return true;
    if (request->nodes)
        return hostlist_find(asked, machine->name, NULL);
    return !machine->knows_gpus || machine->gpus.count > 0;
}

static bool are_alike(const struct machine *machine, const struct machine *other)
{
    return machine->sockets == other->sockets && machine->cores == other->cores &&
           machine->threads == other->threads && machine->gpus.count == other->gpus.count;
}

static bool is_valid_node_list(const char *names)
{
    if (names[0] == '\0' || strspn(names, NODE_NAME_CHARACTERS) != strlen(names))
        return false;
    return !conf_list_has("all,default", names);
}

/* Add one split for the machines that the configuration does not have yet.  Fail if there is no
 * such machine, or if they are not alike. */
static int add_new_nodes(struct plan *plan, const struct hostlist *asked, struct err *err)
{
    const struct plan_request *request = plan->request;
    const struct machine *smallest = NULL;
    struct texts names = {0};

    if (request->machines.count == 0)
        return err_set(err, 0,
                       "%s declares no such GPU node; name one with --node, or describe a new one "
                       "with --hardware",
                       request->conf->files[SLURM_CONF]->path);
    list_each (machine, request->machines) {
        if (!is_new_node(request, machine, asked))
            continue;
        if (smallest && !are_alike(machine, smallest))
            return err_set(err, 0,
                           "%s describes unlike nodes, such as %s and %s; choose with --node",
                           machine->source, smallest->name, machine->name);
        if (!smallest || machine->memory_mib < smallest->memory_mib)
            smallest = machine;
        if (machine->name[0] != '\0')
            list_add(plan->arena, names, machine->name);
        else
            list_add(plan->arena, names, "gpu1");
    }
    if (!smallest)
        return err_set(err, 0, "%s describes no such GPU node", request->machines.items[0]->source);

    const char *node_list = request->nodes;
    if (!node_list)
        node_list = conf_fold(plan->arena, names);

    struct plan_split *split = new_split(plan, NULL, smallest, err);
    if (!split)
        return err_wrap(err, "%s", node_list);
    if (!is_valid_node_list(node_list))
        return err_set(err, 0, "'%.60s' cannot be a node's name; give one with --node", node_list);
    split->names = node_list;
    list_add(plan->arena, plan->splits, split);
    return 0;
}

static bool has_name_in(const struct plan_host *host, const struct hostlist *list)
{
    list_each (node, host->names)
        if (hostlist_find(list, node->name, NULL))
            return true;
    return false;
}

/* Return the hardware that is assigned to any of the host's names, or NULL. */
static const struct machine *machine_of(const struct plan_host *host, const struct namemap *by_node)
{
    list_each (node, host->names) {
        const struct machine *machine = namemap_get(by_node, node->name);

        if (machine)
            return machine;
    }
    return NULL;
}

static bool declares_gpus(const struct plan_host *host)
{
    list_each (node, host->names)
        if (node->group->gpus > 0)
            return true;
    return false;
}

/* Return true if the plan is for this host.  `machine` is its hardware or NULL, and `asked` is the
 * list from --node. */
static bool is_wanted(const struct plan *plan, const struct plan_host *host,
                      const struct machine *machine, const struct hostlist *asked)
{
    const struct plan_request *request = plan->request;

    /* A machine with two names is always repaired, since the result must be free of errors. */
    if (host->names.count > 1)
        return true;
    if (request->nodes)
        return has_name_in(host, asked);
    if (request->machines.count == 0)
        return declares_gpus(host) && !plan->repairs;
    if (!machine)
        return false;
    return machine->gpus.count > 0 || request->machines.count == 1 || declares_gpus(host);
}

int plan_hosts(struct plan *plan, struct err *err)
{
    const struct plan_request *request = plan->request;
    AUTO_HOSTLIST struct hostlist asked = {0};
    struct namemap by_node = {0};
    struct namemap splits_by_key = {0};
    struct plan_hosts hosts = find_hosts(plan);
    bool any_asked = false;

    if (request->nodes && hostlist_parse(request->nodes, &asked, err) != 0)
        return err_wrap(err, "--node");
    list_each (host, hosts) {
        if (host->names.count > 1)
            plan->repairs = true;
        if (has_name_in(host, &asked))
            any_asked = true;
    }

    bool asks_for_new = request->nodes && !any_asked;
    if (!asks_for_new &&
        hardware_assign(request->conf, request->machines, request->nodes, &by_node, err) != 0)
        return -1;

    bool is_about_old = any_asked || (plan->repairs && !request->nodes);
    if (is_about_old && request->machines.count > 0 && by_node.count == 0)
        return err_set(err, 0,
                       "%s describes none of the nodes to be planned; say which it is with --node",
                       request->machines.items[0]->source);

    list_each (host, hosts) {
        const struct machine *machine = machine_of(host, &by_node);

        if (!is_wanted(plan, host, machine, &asked))
            continue;
        if (add_host(plan, host, machine, &splits_by_key, err) != 0)
            return -1;
    }
    list_each (split, plan->splits)
        split->names = conf_fold_nodes(plan->arena, split->nodes);
    if (asks_for_new || plan->splits.count == 0)
        return add_new_nodes(plan, &asked, err);
    return 0;
}
