/* This file makes the nodes of a NodeName line, with the values that Slurm settles on. */
#include "slurm/conf/parts.h"

#include <string.h>
#include <strings.h>

/* Return the pair's number, within 1 and the most that Slurm keeps, or 1 if there is none. */
static unsigned at_least_one(const struct conf_pair *pair)
{
    return (unsigned)MAX(MIN(conf_number(pair, 1), UINT16_MAX), 1);
}

/* Work out the group's boards, sockets, cores, threads and CPUs from those that its line gives. */
static void settle_shape(struct conf_group *group)
{
    const struct conf_line *line = group->line;
    const struct conf_pair *cpus = conf_get_either(line, "CPUs", "Procs");
    const struct conf_pair *sockets = conf_get(line, "Sockets");
    const struct conf_pair *per_board = conf_get(line, "SocketsPerBoard");

    group->boards = at_least_one(conf_get(line, "Boards"));
    group->cores = at_least_one(conf_get(line, "CoresPerSocket"));
    group->threads = at_least_one(conf_get(line, "ThreadsPerCore"));
    group->cpus = at_least_one(cpus);

    unsigned per_socket = group->cores * group->threads;
    if (per_board)
        group->sockets = MIN(group->boards * at_least_one(per_board), UINT16_MAX);
    else if (sockets)
        group->sockets = at_least_one(sockets);
    else if (cpus && group->cpus % per_socket == 0)
        group->sockets = group->cpus / per_socket;
    else
        group->sockets = group->boards;
    if (group->sockets < group->boards)
        group->boards = 1;

    /* CPUs may count sockets or cores.  Any other number gives way to that of the threads. */
    bool counts_sockets_or_cores =
        group->cpus == group->sockets || group->cpus == group->sockets * group->cores;
    if (!cpus || !counts_sockets_or_cores)
        group->cpus = (unsigned)MIN((uint64_t)group->sockets * per_socket, UINT16_MAX);
}

/* Work out the group's memory and generic resources.  Memory with a unit, which Slurm refuses, is
 * taken as it was meant. */
static void settle_resources(struct conf *conf, struct conf_group *group)
{
    const struct conf_pair *memory = conf_get(group->line, "RealMemory");
    uint64_t bytes;

    group->memory_mib = conf_number(memory, 1);
    if (memory && memory->fault && units_parse_size(memory->value, &bytes, NULL) == 0)
        group->memory_mib = bytes / MIB;
    group->reserved_mib = conf_number(conf_get(group->line, "MemSpecLimit"), 0);
    if (group->reserved_mib >= group->memory_mib)
        group->reserved_mib = 0;
    group->gres = conf_parse_gres(conf->arena, conf_text(conf_get(group->line, "Gres"), NULL));
    group->gpus = conf_gres_count(group->gres, "gpu", NULL);
}

/* Return the values of a key that has one for each of `count` nodes, or one for them all.  If it
 * has neither, note that in group->miscounted. */
static struct texts expand_per_node(struct conf *conf, struct conf_group *group, const char *key,
                                    size_t count)
{
    const struct conf_pair *pair = conf_get(group->line, key);

    if (!pair)
        return (struct texts){0};

    /* A range of ports needs no brackets. */
    const char *text = pair->value;
    if (strcmp(key, "Port") == 0 && *text != '[' && strpbrk(text, "-,"))
        text = arena_format(conf->arena, "[%s]", text);

    struct texts values = conf_expand_text(conf, pair, text, CONF_MAX_NODES);
    if (values.count > 1 && values.count != count && count > 0)
        group->miscounted = pair;
    return values;
}

/* Return the value for the line's node at `index`, or `fallback` if there is none. */
static const char *value_for(struct texts values, size_t index, const char *fallback)
{
    if (values.count == 1)
        return values.items[0];
    if (index < values.count)
        return values.items[index];
    return fallback;
}

/* Enter the node as the slurmd at `host` and its port.  If another node was there first, return
 * that node's twin or else the node itself; otherwise return NULL. */
static const struct conf_node *claim_slurmd(struct conf *conf, const struct conf_node *node,
                                            const char *host)
{
    const char *endpoint = arena_format(conf->arena, "%s:%s", host, node->port);
    const struct conf_node *other = namemap_claim(conf->arena, &conf->slurmds, endpoint, node);

    if (!other || other == node)
        return NULL;
    if (other->twin)
        return other->twin;
    return other;
}

bool conf_is_cloud(const struct conf_group *group)
{
    const char *state = conf_text(conf_get(group->line, "State"), "");

    return strncasecmp(state, "CLOUD", strlen("CLOUD")) == 0;
}

/* Return an earlier node that has the same slurmd, or NULL.  Nodes that do not exist yet, or that
 * stand behind a front end, have no slurmd of their own. */
static const struct conf_node *find_twin(struct conf *conf, const struct conf_node *node)
{
    const char *state = conf_text(conf_get(node->group->line, "State"), "");

    if (conf_list_has("cloud,future", state) || conf->has_front_end)
        return NULL;
    conf->slurmds.ignores_case = true;

    const struct conf_node *by_address = claim_slurmd(conf, node, node->address);
    const struct conf_node *by_hostname = NULL;
    if (node->hostname != node->address)
        by_hostname = claim_slurmd(conf, node, node->hostname);
    if (by_address)
        return by_address;
    return by_hostname;
}

void conf_add_group(struct conf *conf, const struct conf_line *line)
{
    struct conf_group *group = ARENA_NEW(conf->arena, struct conf_group);
    struct texts names =
        conf_expand(conf, line->pairs.items[0], rise(conf->nodes.count, CONF_MAX_NODES));
    const char *port = conf_text(conf_setting(conf, "SlurmdPort"), "6818");

    group->line = line;
    settle_shape(group);
    settle_resources(conf, group);
    list_add(conf->arena, conf->groups, group);

    struct texts hostnames = expand_per_node(conf, group, "NodeHostname", names.count);
    struct texts addresses = expand_per_node(conf, group, "NodeAddr", names.count);
    struct texts ports = expand_per_node(conf, group, "Port", names.count);
    expand_per_node(conf, group, "BcastAddr", names.count);
    for (size_t i = 0; i < names.count; i++) {
        struct conf_node *node = ARENA_NEW(conf->arena, struct conf_node);

        node->group = group;
        node->name = names.items[i];
        node->hostname = value_for(hostnames, i, node->name);
        node->address = value_for(addresses, i, node->hostname);
        node->port = value_for(ports, i, port);
        node->namesake = namemap_claim(conf->arena, &conf->node_names, node->name, node);
        list_add(conf->arena, group->nodes, node);
        if (node->namesake)
            continue;
        if (!group->miscounted)
            node->twin = find_twin(conf, node);
        list_add(conf->arena, conf->nodes, node);
    }
}
