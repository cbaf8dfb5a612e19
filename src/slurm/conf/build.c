/* From lines to partitions and devices, and the nodes that each has. */
#include "slurm/conf/parts.h"

#include <string.h>
#include <strings.h>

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

static void take_in(struct conf *conf, struct conf_nodes *list, struct conf_node *node)
{
    if (node->mark != list)
        list_add(conf->arena, *list, node);
    node->mark = list;
}

static void take_in_all(struct conf *conf, const struct conf_pair *pair, struct conf_nodes *list,
                        struct conf_nodes nodes)
{
    if (conf_spend(conf, pair, nodes.count, CONF_MAX_NODES))
        list_each (node, nodes)
            take_in(conf, list, node);
}

static void take_in_feature(struct conf *conf, struct conf_partition *set,
                            const struct conf_pair *feature)
{
    if (!conf_spend(conf, feature, conf->groups.count, CONF_MAX_NODES))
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
    struct texts names = conf_expand(conf, all ? NULL : nodes, CONF_MAX_NODES);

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
    if (!conf_parse_list(conf, pair, pair->value, &list) ||
        !conf_spend(conf, pair, MIN(list.count, conf->nodes.count), CONF_MAX_NODES))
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
    device->files = conf_expand(conf, device->file, CONF_MAX_DEVICES);
    device->count = single ? device->files.count : 1;
    if (count.known && (!device->file || conf_gres_is_share(device->name)))
        device->count = count.value;
    list_add(conf->arena, conf->devices, device);
    if (!device->for_all)
        find_device_nodes(conf, device);
    else if (conf_spend(conf, line->pairs.items[0], conf->nodes.count, CONF_MAX_NODES))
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
                (line->section == CONF_NODE ? conf_add_group : add_partition)(conf, line);
        }
    }
}

struct conf_node *conf_find_node(const struct conf *conf, const char *name)
{
    return namemap_get(&conf->node_names, name);
}

const struct conf_node *conf_find_host(const struct conf *conf, const char *name)
{
    const struct conf_node *named = conf_find_node(conf, name), *hosted = NULL;
    size_t count = 0;

    list_each (node, conf->nodes) {
        if (strcmp(node->hostname, name) == 0) {
            hosted = node;
            count++;
        }
    }
    return named ?: count == 1 ? hosted : NULL;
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
