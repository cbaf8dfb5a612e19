/* This file makes partitions and devices from lines, and finds the nodes that each has. */
#include "slurm/conf/parts.h"

#include <string.h>
#include <strings.h>

/* Give the line what it inherits.  If it is a DEFAULT line, add its values to `defaults` for the
 * lines that follow, and return true. */
static bool inherit(struct conf *conf, struct conf_line *line, struct conf_pairs *defaults)
{
    struct conf_pairs merged = {0};

    line->inherited = *defaults;
    if (strcasecmp(conf_line_name(line), "DEFAULT") != 0)
        return false;
    list_each (key, conf->keys.names[line->section]) {
        const struct conf_pair *pair = conf_get(line, key);

        if (pair)
            list_add(conf->arena, merged, pair);
    }
    *defaults = merged;
    return true;
}

/* Add the node to the list that is being built, unless it is there already. */
static void add_node(struct conf *conf, struct conf_nodes *list, struct conf_node *node)
{
    if (node->mark != list)
        list_add(conf->arena, *list, node);
    node->mark = list;
}

/* Add these nodes, which `pair` asks for, unless that would exceed the budget for names. */
static void add_nodes(struct conf *conf, const struct conf_pair *pair, struct conf_nodes *list,
                      struct conf_nodes nodes)
{
    if (conf_spend(conf, pair, nodes.count, CONF_MAX_NODES))
        list_each (node, nodes)
            add_node(conf, list, node);
}

/* Add to a node set the nodes that have its feature. */
static void add_nodes_with_feature(struct conf *conf, struct conf_partition *set,
                                   const struct conf_pair *feature)
{
    if (!conf_spend(conf, feature, conf->groups.count, CONF_MAX_NODES))
        return;
    list_each (group, conf->groups) {
        const struct conf_pair *features = conf_own_either(group->line, "Feature", "Features");

        if (!features)
            features = conf_get_either(group->line, "Feature", "Features");
        if (conf_list_has(conf_text(features, NULL), feature->value))
            add_nodes(conf, feature, &set->nodes, group->nodes);
    }
}

/* Add to a partition or node set the nodes and sets that its Nodes= names.  The pair may be NULL.
 */
static void add_named_nodes(struct conf *conf, struct conf_partition *partition,
                            const struct conf_pair *pair)
{
    if (strcasecmp(conf_text(pair, ""), "ALL") == 0) {
        add_nodes(conf, pair, &partition->nodes, conf->nodes);
        return;
    }

    struct texts names = conf_expand(conf, pair, CONF_MAX_NODES);
    list_each (name, names) {
        const struct conf_partition *set = namemap_get(&conf->node_set_names, name);
        struct conf_node *node = conf_find_node(conf, name);

        if (node)
            add_node(conf, &partition->nodes, node);
        else if (set)
            add_nodes(conf, pair, &partition->nodes, set->nodes);
        else
            list_add(conf->arena, partition->unknown_names, name);
    }
}

/* Return the partition or node set that the line declares, and enter its name in `index`. */
static struct conf_partition *new_partition(struct conf *conf, const struct conf_line *line,
                                            struct namemap *index)
{
    struct conf_partition *partition = ARENA_NEW(conf->arena, struct conf_partition);
    const struct conf_pair *feature = conf_own(line, "Feature");

    partition->line = line;
    partition->name = conf_line_name(line);
    add_named_nodes(conf, partition, conf_get(line, "Nodes"));
    if (feature)
        add_nodes_with_feature(conf, partition, feature);
    partition->namesake = namemap_claim(conf->arena, index, partition->name, partition);
    return partition;
}

static void add_node_set(struct conf *conf, const struct conf_line *line)
{
    struct conf_partition *set = new_partition(conf, line, &conf->node_set_names);

    list_add(conf->arena, conf->node_sets, set);
}

static void add_partition(struct conf *conf, const struct conf_line *line)
{
    struct conf_partition *partition = new_partition(conf, line, &conf->partition_names);

    list_add(conf->arena, conf->partitions, partition);
    list_each (node, partition->nodes)
        if (node->group->gpus == 0)
            partition->has_plain_nodes = true;
    if (!partition->namesake)
        list_each (node, partition->nodes)
            list_add(conf->arena, node->partitions, partition);
}

/* Find the nodes that a line of gres.conf names.  Slurm only searches this list, so it may be far
 * longer than the cluster, and then we search it too. */
static void find_device_nodes(struct conf *conf, struct conf_device *device)
{
    const struct conf_pair *pair = device->line->pairs.items[0];
    struct conf_node *only = conf_find_node(conf, pair->value);
    AUTO_HOSTLIST struct hostlist list = {0};
    char name[HOSTLIST_NAME_SIZE];

    if (only) {
        add_node(conf, &device->nodes, only);
        return;
    }
    if (!conf_parse_list(conf, pair, pair->value, &list) ||
        !conf_spend(conf, pair, MIN(list.count, conf->nodes.count), CONF_MAX_NODES))
        return;

    if (list.count > MAX(conf->nodes.count, CONF_MAX_NODES / 16)) {
        list_each (node, conf->nodes)
            if (hostlist_find(&list, node->name, NULL))
                add_node(conf, &device->nodes, node);
        return;
    }
    for (uint64_t i = 0; i < list.count; i++) {
        struct conf_node *node = conf_find_node(conf, hostlist_name(&list, i, name));

        if (node)
            add_node(conf, &device->nodes, node);
    }
}

static void add_device(struct conf *conf, const struct conf_line *line)
{
    struct conf_device *device = ARENA_NEW(conf->arena, struct conf_device);
    const struct conf_pair *file = conf_own_either(line, "File", "Files");
    struct reading count = conf_parse_count(conf_text(conf_own(line, "Count"), ""));

    device->line = line;
    device->name = conf_text(conf_own(line, "Name"), "");
    device->type = conf_text(conf_own(line, "Type"), NULL);
    device->for_all = conf_line_is(line, "Name");
    device->cores = conf_own_either(line, "Cores", "CPUs");
    if (file) {
        device->file = file;
        device->files = conf_expand(conf, file, CONF_MAX_DEVICES);
        device->count = device->files.count;
    } else {
        device->file = conf_own(line, "MultipleFiles");
        device->files = conf_expand(conf, device->file, CONF_MAX_DEVICES);
        device->count = 1;
    }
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
    static const struct {
        enum conf_section section;
        bool has_defaults;
        void (*add)(struct conf *conf, const struct conf_line *line);
    } passes[] = {
        {CONF_NODE, true, conf_add_group},
        {CONF_NODE_SET, false, add_node_set},
        {CONF_PARTITION, true, add_partition},
        {CONF_GRES, false, add_device},
    };

    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        struct conf_pairs defaults = {0};

        list_each (line, conf->lines) {
            if (!line->is_record || line->section != passes[i].section)
                continue;
            if (passes[i].has_defaults && inherit(conf, line, &defaults))
                continue;
            passes[i].add(conf, line);
        }
    }
}

struct conf_node *conf_find_node(const struct conf *conf, const char *name)
{
    return namemap_get(&conf->node_names, name);
}

const struct conf_node *conf_find_host(const struct conf *conf, const char *name)
{
    const struct conf_node *found = conf_find_node(conf, name);

    if (found)
        return found;
    list_each (node, conf->nodes) {
        if (strcmp(node->hostname, name) != 0)
            continue;
        if (found)
            return NULL;
        found = node;
    }
    return found;
}

struct conf_partition *conf_find_partition(const struct conf *conf, const char *name)
{
    return namemap_get(&conf->partition_names, name);
}

struct conf_devices conf_devices_of(const struct conf *conf, const struct conf_node *node)
{
    struct conf_devices devices = {0};

    if (node->devices.count == 0)
        return conf->devices_for_all;
    if (conf->devices_for_all.count == 0)
        return node->devices;
    list_each (device, conf->devices_for_all)
        list_add(conf->arena, devices, device);
    list_each (device, node->devices)
        list_add(conf->arena, devices, device);
    return devices;
}

const struct conf_pair *conf_autodetect_of(const struct conf *conf, const struct conf_node *node)
{
    const struct conf_pair *pair = conf_setting(conf, "AutoDetect");

    list_each (device, node->devices) {
        const struct conf_pair *own = conf_own(device->line, "AutoDetect");

        if (own)
            pair = own;
    }
    if (pair && strcasecmp(pair->value, "off") == 0)
        return NULL;
    return pair;
}
