/* From a NodeName line to its nodes, with the values that Slurm settles on. */
#include "slurm/conf/parts.h"

#include <string.h>

static unsigned at_least_one(const struct conf_pair *pair)
{
    return (unsigned)MAX(MIN(conf_number(pair, 1), UINT16_MAX), 1);
}

static void settle_shape(struct conf_group *group)
{
    const struct conf_line *line = group->line;
    const struct conf_pair *cpus = conf_get(line, "CPUs") ?: conf_get(line, "Procs");
    const struct conf_pair *sockets = conf_get(line, "Sockets"),
                           *per_board = conf_get(line, "SocketsPerBoard");

    group->boards = at_least_one(conf_get(line, "Boards"));
    group->cores = at_least_one(conf_get(line, "CoresPerSocket"));
    group->threads = at_least_one(conf_get(line, "ThreadsPerCore"));
    group->cpus = at_least_one(cpus);

    unsigned per_socket = group->cores * group->threads;
    if (per_board)
        group->sockets = MIN(group->boards * at_least_one(per_board), UINT16_MAX);
    else if (sockets)
        group->sockets = at_least_one(sockets);
    else
        group->sockets =
            cpus && group->cpus % per_socket == 0 ? group->cpus / per_socket : group->boards;
    if (group->sockets < group->boards)
        group->boards = 1;
    if (!cpus || (group->cpus != group->sockets && group->cpus != group->sockets * group->cores))
        group->cpus = (unsigned)MIN((uint64_t)group->sockets * per_socket, UINT16_MAX);
}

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

/* A list of one value for each of `count` nodes, or of one for them all. */
static struct texts parallel(struct conf *conf, struct conf_group *group, const char *key,
                             size_t count)
{
    const struct conf_pair *pair = conf_get(group->line, key);
    bool bare_range =
        pair && strcmp(key, "Port") == 0 && *pair->value != '[' && strpbrk(pair->value, "-,");
    struct texts values =
        bare_range ? conf_expand_text(conf, pair, arena_format(conf->arena, "[%s]", pair->value),
                                      CONF_MAX_NODES)
                   : conf_expand(conf, pair, CONF_MAX_NODES);

    if (values.count > 1 && values.count != count && count > 0)
        group->miscounted = pair;
    return values;
}

static const char *value_for(struct texts values, size_t index, const char *fallback)
{
    return values.count == 1      ? values.items[0]
           : index < values.count ? values.items[index]
                                  : fallback;
}

/* Nodes that do not exist yet, or that stand behind a front end, have no slurmd of their own. */
static const struct conf_node *find_twin(struct conf *conf, const struct conf_node *node)
{
    const char *state = conf_text(conf_get(node->group->line, "State"), "");
    const struct conf_node *twin = NULL;

    if (conf_list_has("cloud,future", state) || conf->has_front_end)
        return NULL;
    conf->slurmds.ignores_case = true;
    for (const char *host = node->address; host;
         host = host == node->hostname ? NULL : node->hostname) {
        const struct conf_node *other =
            namemap_claim(conf->arena, &conf->slurmds,
                          arena_format(conf->arena, "%s:%s", host, node->port), node);

        if (other && other != node && !twin)
            twin = other->twin ?: other;
    }
    return twin;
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

    struct texts hostnames = parallel(conf, group, "NodeHostname", names.count);
    struct texts addresses = parallel(conf, group, "NodeAddr", names.count);
    struct texts ports = parallel(conf, group, "Port", names.count);
    parallel(conf, group, "BcastAddr", names.count);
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
        node->twin = group->miscounted ? NULL : find_twin(conf, node);
        list_add(conf->arena, conf->nodes, node);
    }
}
