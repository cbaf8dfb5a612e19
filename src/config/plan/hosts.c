/* Which machines a plan is for, and what each of them has. */
#include "config/plan/parts.h"

#include "slurm/hostlist.h"

struct hosts LIST_OF(struct plan_host);

/* slurmd finds its own name by its host's.  Failing that, keep the name with the GPUs. */
static unsigned claim_to_stay(const struct plan_host *host, const struct conf_node *node)
{
    unsigned claim = node->group->gpus > 0;

    list_each (other, host->names)
        if (other != node &&
            (strcmp(other->hostname, node->name) == 0 || strcmp(other->address, node->name) == 0))
            claim |= 2;
    return claim;
}

static struct hosts find_hosts(const struct plan *plan)
{
    struct namemap by_name = {0};
    struct hosts hosts = {0};

    list_each (node, plan->request->conf->nodes) {
        struct plan_host *host = node->twin ? namemap_get(&by_name, node->twin->name) : NULL;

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

/* Names that differ in shape have divided the cores between them.  If they are alike, each may as
 * well claim them all, and the lesser reading is the safe one. */
static struct machine as_declared(const struct plan_host *host)
{
    const struct conf_group *kept = host->node->group;
    struct machine machine = {host->node->name, "its declaration", .sockets = kept->sockets,
                              .threads = kept->threads, .from_controller = true};
    uint64_t cores = 0;
    bool alike = true;

    list_each (node, host->names) {
        const struct conf_group *group = node->group;

        cores += (uint64_t)group->sockets * group->cores * group->threads / kept->threads;
        alike &= group->cpus == kept->cpus;
        machine.memory_mib = MAX(machine.memory_mib, group->memory_mib);
    }
    cores = MIN(alike ? (uint64_t)kept->sockets * kept->cores : cores, UINT16_MAX / kept->threads);
    if (kept->cores == 1 && !conf_get(kept->line, "Sockets") &&
        !conf_get(kept->line, "SocketsPerBoard"))
        machine.sockets = 1; /* only CPUs is given */
    machine.sockets = cores % machine.sockets == 0 ? machine.sockets : 1;
    machine.cores = (unsigned)(cores / machine.sockets);
    return machine;
}

static void take_declaration(const struct plan_host *host, struct plan_split *split)
{
    const struct conf_group *group = host->node->group;
    const struct machine *machine = &split->machine;
    const struct conf_pair *spec = conf_get(group->line, "CPUSpecList");
    bool same_shape = group->sockets == machine->sockets && group->cores == machine->cores &&
                      group->threads == machine->threads;
    static bool members[UINT16_MAX];

    /* Two names may have divided the memory too. */
    if (group->memory_mib > 1 && group->memory_mib <= machine->memory_mib &&
        (host->names.count == 1 || group->memory_mib > machine->memory_mib * 9 / 10))
        split->memory_mib = group->memory_mib;
    split->usable_mib = rise(group->reserved_mib, split->memory_mib);
    if (same_shape && group->cpus == group->sockets * group->cores)
        split->cpus_per_core = 1;
    split->system_cores =
        (unsigned)MIN(conf_number(conf_get(group->line, "CoreSpecCount"), 0), UINT16_MAX);
    if (spec && conf_parse_ranges(spec->value, members, plan_cpus(split))) {
        split->system_cores = 0;
        for (unsigned cpu = 0; cpu < plan_cpus(split); cpu += split->cpus_per_core)
            split->system_cores += memchr(members + cpu, true, split->cpus_per_core) != NULL;
    }
}

static struct plan_split *new_split(const struct plan *plan, const struct plan_host *host,
                                    const struct machine *machine, struct err *err)
{
    struct plan_split *split = ARENA_NEW(plan->arena, struct plan_split);

    /* The controller only repeats what two names were declared with. */
    split->is_declared = host && (!machine || (machine->from_controller && host->names.count > 1));
    split->machine = split->is_declared ? as_declared(host) : *machine;
    split->usable_mib = split->memory_mib = machine_memory_to_declare(&split->machine);
    split->cpus_per_core = split->machine.threads;
    if (host)
        take_declaration(host, split);
    if (split->memory_mib <= 1) {
        err_format(err, 0,
                   "its memory is not known; give the output of 'slurmd -C' there as --hardware");
        return NULL;
    }
    return plan_gpus(plan, host, split, err) == 0 ? split : NULL;
}

static const char *likeness(const struct plan *plan, const struct plan_split *split)
{
    const struct machine *machine = &split->machine;
    struct buf text = {0};

    buf_printf(&text, "%u %u %u %u %u %" PRIu64 " %" PRIu64 " %d %d", machine->sockets,
               machine->cores, machine->threads, split->cpus_per_core, split->system_cores,
               split->memory_mib, split->usable_mib, split->is_declared, split->keeps_devices);
    list_each (gpu, machine->gpus)
        buf_printf(&text, " %s %s %" PRIu64 " %" PRIu64, gpu->type ?: "", gpu->file,
                   gpu->socket.value, gpu->memory_bytes.value);
    return arena_take(plan->arena, &text);
}

static int take_host(struct plan *plan, struct plan_host *host, const struct machine *machine,
                     struct namemap *kinds, struct err *err)
{
    struct plan_split *split = new_split(plan, host, machine, err);

    if (!split)
        return err_wrap(err, "%s", host->node->name);
    host->split = namemap_claim(plan->arena, kinds, likeness(plan, split), split) ?: split;
    if (host->split == split)
        list_add(plan->arena, plan->splits, split);
    list_add(plan->arena, host->split->nodes, host->node);
    list_each (node, host->names)
        namemap_claim(plan->arena, &plan->hosts, node->name, host);
    return 0;
}

static int add_new_nodes(struct plan *plan, struct err *err)
{
    const struct plan_request *request = plan->request;
    AUTO_HOSTLIST struct hostlist list = {0};
    struct texts names = {0};

    if (request->machines.count == 0)
        return err_set(err, 0,
                       "%s declares no such GPU node; name one with --node, or describe a new one "
                       "with --hardware",
                       request->conf->files[SLURM_CONF]->path);
    if (request->nodes && hostlist_parse(request->nodes, &list, err) != 0)
        return err_wrap(err, "--node");

    const struct machine *chosen = NULL;
    list_each (machine, request->machines) {
        if (request->machines.count > 1 &&
            (request->nodes ? !hostlist_find(&list, machine->name, NULL)
                            : machine->knows_gpus && machine->gpus.count == 0))
            continue;
        if (chosen &&
            (machine->sockets != chosen->sockets || machine->cores != chosen->cores ||
             machine->threads != chosen->threads || machine->gpus.count != chosen->gpus.count))
            return err_set(err, 0,
                           "%s describes unlike nodes, such as %s and %s; choose with --node",
                           machine->source, chosen->name, machine->name);
        chosen = !chosen || machine->memory_mib < chosen->memory_mib ? machine : chosen;
        list_add(plan->arena, names, *machine->name ? machine->name : "gpu1");
    }
    if (!chosen)
        return err_set(err, 0, "%s describes no such GPU node", request->machines.items[0]->source);

    const char *folded = request->nodes ?: conf_fold(plan->arena, names);
    struct plan_split *split = new_split(plan, NULL, chosen, err);
    if (!split)
        return err_wrap(err, "%s", folded);
    split->names = folded;
    if (!*split->names ||
        strspn(split->names,
               "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-[],") !=
            strlen(split->names) ||
        conf_list_has("all,default", split->names))
        return err_set(err, 0, "'%.60s' cannot be a node's name; give one with --node",
                       split->names);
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

static const struct machine *machine_of(const struct plan_host *host, const struct namemap *by_node)
{
    const struct machine *machine = NULL;

    list_each (node, host->names)
        machine = machine ?: namemap_get(by_node, node->name);
    return machine;
}

static bool has_gpus(const struct plan *plan, const struct plan_host *host,
                     const struct machine *machine)
{
    bool has = machine && (machine->gpus.count > 0 || plan->request->machines.count == 1);

    list_each (node, host->names)
        has |= node->group->gpus > 0;
    return has;
}

/* A machine with two names is always repaired, since the result must be free of errors. */
int plan_hosts(struct plan *plan, struct err *err)
{
    const struct plan_request *request = plan->request;
    AUTO_HOSTLIST struct hostlist asked = {0};
    struct namemap by_node = {0}, kinds = {0};
    struct hosts hosts = find_hosts(plan);
    bool any_asked = false;

    if (request->nodes && hostlist_parse(request->nodes, &asked, err) != 0)
        return err_wrap(err, "--node");
    list_each (host, hosts) {
        plan->repairs |= host->names.count > 1;
        any_asked |= has_name_in(host, &asked);
    }
    if ((any_asked || !request->nodes) &&
        hardware_assign(request->conf, request->machines, request->nodes, &by_node, err) != 0)
        return -1;
    if (by_node.count == 0 && request->machines.count > 0 &&
        (any_asked || (plan->repairs && !request->nodes)))
        return err_set(err, 0,
                       "%s describes none of the nodes to be planned; say which it is with --node",
                       request->machines.items[0]->source);
    list_each (host, hosts) {
        const struct machine *machine = machine_of(host, &by_node);
        bool wanted = request->nodes
                          ? has_name_in(host, &asked)
                          : has_gpus(plan, host, machine) &&
                                (request->machines.count > 0 ? machine != NULL : !plan->repairs);

        if ((wanted || host->names.count > 1) && take_host(plan, host, machine, &kinds, err) != 0)
            return -1;
    }
    list_each (split, plan->splits)
        split->names = conf_fold_nodes(plan->arena, split->nodes);
    return plan->splits.count == 0 || (request->nodes && !any_asked) ? add_new_nodes(plan, err) : 0;
}
