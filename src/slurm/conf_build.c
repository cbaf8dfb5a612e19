/* From lines to nodes, partitions and devices. */
#include "slurm/conf_build.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "slurm/hostlist.h"

/* Of all lists together, so that no file can keep us busy for long. */
#define MAX_NAMES_SPENT (UINT64_C(16) * CONF_MAX_NODES)

static void note_list(struct conf *conf, struct conf_names names)
{
    struct conf_names *kept = ARENA_NEW(conf->arena, struct conf_names);

    *kept = names;
    list_add(conf->arena, conf->odd_lists, kept);
    conf->incomplete |= names.problem != NULL;
}

static bool spend(struct conf *conf, const struct conf_pair *pair, uint64_t count, uint64_t most)
{
    if (count <= most && count <= MAX_NAMES_SPENT - conf->names_spent) {
        conf->names_spent += count;
        return true;
    }
    note_list(
        conf,
        (struct conf_names){
            pair,
            .problem =
                count > most
                    ? arena_format(conf->arena,
                                   "it stands for %" PRIu64 " names, far more than Slurm can hold",
                                   count)
                    : "with the lists before it, it stands for more names than can be checked"});
    return false;
}

static bool parse_list(struct conf *conf, const struct conf_pair *pair, const char *text,
                       struct hostlist *list)
{
    struct err err;

    if (hostlist_parse(text, list, &err) != 0) {
        note_list(conf,
                  (struct conf_names){pair, .problem = arena_format(conf->arena, "%s", err.text)});
        return false;
    }
    if (list->has_suffix)
        note_list(conf, (struct conf_names){pair, .has_suffix = true});
    return true;
}

static struct texts expand_text(struct conf *conf, const struct conf_pair *pair, const char *text,
                                uint64_t most)
{
    AUTO_HOSTLIST struct hostlist list = {0};
    struct texts names = {0};

    if (*text && !strpbrk(text, "[, \t")) {
        list_add(conf->arena, names, text);
    } else if (parse_list(conf, pair, text, &list) && spend(conf, pair, list.count, most)) {
        for (uint64_t i = 0; i < list.count; i++) {
            char name[HOSTLIST_NAME_SIZE];

            hostlist_name(&list, i, name);
            list_add(conf->arena, names, arena_copy(conf->arena, name, strlen(name)));
        }
    }
    return names;
}

static struct texts expand(struct conf *conf, const struct conf_pair *pair, uint64_t most)
{
    return pair ? expand_text(conf, pair, pair->value, most) : (struct texts){0};
}

/* DEFAULT lines add up.  Returns whether the line is one. */
static bool inherit(struct conf *conf, struct conf_line *line, struct conf_pairs *defaults)
{
    struct conf_pairs merged = {0};

    line->inherited = *defaults;
    if (strcasecmp(conf_line_name(line), "DEFAULT") != 0)
        return false;
    list_each (key, conf->keys.names[line->section])
        if (conf_get(line, key))
            list_add(conf->arena, merged, conf_get(line, key));
    *defaults = merged;
    return true;
}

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
        bare_range ? expand_text(conf, pair, arena_format(conf->arena, "[%s]", pair->value),
                                 CONF_MAX_NODES)
                   : expand(conf, pair, CONF_MAX_NODES);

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

static void add_group(struct conf *conf, const struct conf_line *line)
{
    struct conf_group *group = ARENA_NEW(conf->arena, struct conf_group);
    struct texts names =
        expand(conf, line->pairs.items[0], rise(conf->nodes.count, CONF_MAX_NODES));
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

static void take_in(struct conf *conf, struct conf_nodes *list, struct conf_node *node)
{
    if (node->mark != list)
        list_add(conf->arena, *list, node);
    node->mark = list;
}

static void take_in_all(struct conf *conf, const struct conf_pair *pair, struct conf_nodes *list,
                        struct conf_nodes nodes)
{
    if (spend(conf, pair, nodes.count, CONF_MAX_NODES))
        list_each (node, nodes)
            take_in(conf, list, node);
}

static void take_in_feature(struct conf *conf, struct conf_partition *set,
                            const struct conf_pair *feature)
{
    if (!spend(conf, feature, conf->groups.count, CONF_MAX_NODES))
        return;
    list_each (group, conf->groups) {
        const struct conf_line *line = group->line;
        const struct conf_pair *features = conf_own(line, "Feature") ?: conf_own(line, "Features") ?: conf_get(line, "Feature") ?: conf_get(line, "Features");

        if (conf_list_has(conf_text(features, NULL), feature->value))
            take_in_all(conf, feature, &set->nodes, group->nodes);
    }
}

static struct conf_partition *new_partition(struct conf *conf, const struct conf_line *line,
                                            struct namemap *index)
{
    struct conf_partition *partition = ARENA_NEW(conf->arena, struct conf_partition);
    const struct conf_pair *nodes = conf_get(line, "Nodes"), *feature = conf_own(line, "Feature");
    bool all = strcasecmp(conf_text(nodes, ""), "ALL") == 0;
    struct texts names = expand(conf, all ? NULL : nodes, CONF_MAX_NODES);

    partition->line = line;
    partition->name = conf_line_name(line);
    if (all)
        take_in_all(conf, nodes, &partition->nodes, conf->nodes);
    list_each (name, names) {
        const struct conf_partition *set = namemap_get(&conf->node_set_names, name);
        struct conf_node *node = conf_find_node(conf, name);

        if (node)
            take_in(conf, &partition->nodes, node);
        else if (set)
            take_in_all(conf, nodes, &partition->nodes, set->nodes);
        else
            list_add(conf->arena, partition->strangers, name);
    }
    if (feature)
        take_in_feature(conf, partition, feature);
    partition->namesake = namemap_claim(conf->arena, index, partition->name, partition);
    return partition;
}

static void add_partition(struct conf *conf, const struct conf_line *line)
{
    struct conf_partition *partition = new_partition(conf, line, &conf->partition_names);

    list_add(conf->arena, conf->partitions, partition);
    list_each (node, partition->nodes)
        partition->has_plain_nodes |= node->group->gpus == 0;
    if (!partition->namesake)
        list_each (node, partition->nodes)
            list_add(conf->arena, node->partitions, partition);
}

/* Slurm only searches this list, so it may be far longer than the cluster. */
static void find_device_nodes(struct conf *conf, struct conf_device *device)
{
    const struct conf_pair *pair = device->line->pairs.items[0];
    struct conf_node *only = conf_find_node(conf, pair->value);
    AUTO_HOSTLIST struct hostlist list = {0};
    char name[HOSTLIST_NAME_SIZE];

    if (only) {
        take_in(conf, &device->nodes, only);
        return;
    }
    if (!parse_list(conf, pair, pair->value, &list) ||
        !spend(conf, pair, MIN(list.count, conf->nodes.count), CONF_MAX_NODES))
        return;

    bool search = list.count > MAX(conf->nodes.count, CONF_MAX_NODES / 16);
    for (uint64_t i = 0; i < (search ? conf->nodes.count : list.count); i++) {
        struct conf_node *node =
            search ? conf->nodes.items[i] : conf_find_node(conf, hostlist_name(&list, i, name));

        if (node && (!search || hostlist_find(&list, node->name, NULL)))
            take_in(conf, &device->nodes, node);
    }
}

static void add_device(struct conf *conf, const struct conf_line *line)
{
    struct conf_device *device = ARENA_NEW(conf->arena, struct conf_device);
    const struct conf_pair *single = conf_own(line, "File") ?: conf_own(line, "Files");
    struct reading count = conf_parse_count(conf_text(conf_own(line, "Count"), ""));

    device->line = line;
    device->name = conf_text(conf_own(line, "Name"), "");
    device->type = conf_text(conf_own(line, "Type"), NULL);
    device->for_all = conf_line_is(line, "Name");
    device->file = single ?: conf_own(line, "MultipleFiles");
    device->cores = conf_own(line, "Cores") ?: conf_own(line, "CPUs");
    device->files = expand(conf, device->file, CONF_MAX_DEVICES);
    device->count = single ? device->files.count : 1;
    if (count.known && (!device->file || conf_gres_is_share(device->name)))
        device->count = count.value;
    list_add(conf->arena, conf->devices, device);
    if (!device->for_all)
        find_device_nodes(conf, device);
    else if (spend(conf, line->pairs.items[0], conf->nodes.count, CONF_MAX_NODES))
        list_add(conf->arena, conf->devices_for_all, device);
    list_each (node, device->nodes)
        list_add(conf->arena, node->devices, device);
}

/* Sets and partitions may name nodes that come later, so each kind of record has its own pass. */
void conf_build(struct conf *conf)
{
    static const enum conf_section passes[] = {CONF_NODE, CONF_NODE_SET, CONF_PARTITION, CONF_GRES};

    for (size_t pass = 0; pass < COUNT_OF(passes); pass++) {
        struct conf_pairs defaults = {0};

        list_each (line, conf->lines) {
            if (!line->is_record || line->section != passes[pass])
                continue;
            if (line->section == CONF_GRES)
                add_device(conf, line);
            else if (line->section == CONF_NODE_SET)
                list_add(conf->arena, conf->node_sets,
                         new_partition(conf, line, &conf->node_set_names));
            else if (!inherit(conf, line, &defaults))
                (line->section == CONF_NODE ? add_group : add_partition)(conf, line);
        }
    }
}

struct conf_node *conf_find_node(const struct conf *conf, const char *name)
{
    return namemap_get(&conf->node_names, name);
}

struct conf_partition *conf_find_partition(const struct conf *conf, const char *name)
{
    return namemap_get(&conf->partition_names, name);
}

struct conf_devices conf_devices_of(const struct conf *conf, const struct conf_node *node)
{
    struct conf_devices devices = {0};

    if (conf->devices_for_all.count == 0 || node->devices.count == 0)
        return node->devices.count > 0 ? node->devices : conf->devices_for_all;
    list_each (device, conf->devices_for_all)
        list_add(conf->arena, devices, device);
    list_each (device, node->devices)
        list_add(conf->arena, devices, device);
    return devices;
}

const struct conf_pair *conf_autodetect_of(const struct conf *conf, const struct conf_node *node)
{
    const struct conf_pair *pair = conf_setting(conf, "AutoDetect");

    list_each (device, node->devices)
        pair = conf_own(device->line, "AutoDetect") ?: pair;
    return pair && strcasecmp(pair->value, "off") != 0 ? pair : NULL;
}
