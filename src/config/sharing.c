#include "config/sharing.h"

#include <string.h>
#include <strings.h>

unsigned sharing_cap(const struct conf_partition *partition, const struct conf_group *group)
{
    uint64_t per_node = conf_number(conf_get(partition->line, "MaxCPUsPerNode"), group->cpus);
    uint64_t per_socket = conf_number(conf_get(partition->line, "MaxCPUsPerSocket"), group->cpus);
    uint64_t on_all_sockets = MIN(per_socket, group->cpus) * group->sockets;
    uint64_t cap = MIN(per_node, on_all_sockets);

    return (unsigned)MIN(cap, group->cpus);
}

static bool is_for_gpus(const struct conf_partition *partition, const struct conf_group *group)
{
    list_each (gres, group->gres)
        if (gres->type && strcasestr(partition->name, gres->type))
            return true;
    return strcasestr(partition->name, "gpu") || conf_get(partition->line, "DefCPUPerGPU") ||
           conf_get(partition->line, "DefMemPerGPU");
}

static bool is_named_for_cpus(const struct conf_partition *partition)
{
    return strcasestr(partition->name, "cpu") || strcasestr(partition->name, "nogpu");
}

static bool is_open(const struct conf_partition *partition)
{
    return !conf_list_has("down,inactive", conf_text(conf_get(partition->line, "State"), ""));
}

static bool is_for_cpus(const struct conf_partition *partition, const struct conf_node *node)
{
    if (is_named_for_cpus(partition))
        return true;
    if (is_for_gpus(partition, node->group))
        return false;
    if (partition->has_plain_nodes)
        return true;
    return node->partitions.count > 1 && sharing_cap(partition, node->group) < node->group->cpus;
}

struct conf_partitions sharing_cpu_partitions(const struct conf *conf, const struct conf_node *node,
                                              bool *guessed)
{
    struct conf_partitions found = {0};
    struct conf_partition *suspect = NULL;
    size_t open = 0;

    list_each (partition, node->partitions) {
        if (!is_open(partition))
            continue;
        open++;
        if (is_for_cpus(partition, node))
            list_add(conf->arena, found, partition);
        else if (!is_for_gpus(partition, node->group))
            suspect = partition;
    }
    *guessed = found.count == 0 && suspect && open > 1;
    if (*guessed)
        list_add(conf->arena, found, suspect);
    return found;
}

/* Return true if two partitions differ in who may use them or for how long. */
static bool differ_in_terms(const struct conf_partition *partition,
                            const struct conf_partition *other)
{
    static const char *const terms[] = {"MaxTime",       "PriorityTier", "Priority", "AllowGroups",
                                        "AllowAccounts", "AllowQos",     "QOS"};

    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        const char *own = conf_text(conf_get(partition->line, terms[i]), "");
        const char *others = conf_text(conf_get(other->line, terms[i]), "");

        if (strcmp(own, others) != 0)
            return true;
    }
    return false;
}

bool sharing_has_terms_of_its_own(const struct conf_partition *partition,
                                  const struct conf_node *node)
{
    return differ_in_terms(partition, node->partitions.items[0]);
}

bool sharing_can_cap(const struct conf_partition *partition, const struct conf_node *node)
{
    list_each (other, node->partitions) {
        if (other == partition || !is_open(other) || is_named_for_cpus(other))
            continue;
        if (sharing_cap(other, node->group) < node->group->cpus)
            continue;
        if (is_named_for_cpus(partition))
            return true;
        if (is_for_gpus(other, node->group) && !differ_in_terms(partition, other))
            return true;
    }
    return false;
}

uint64_t sharing_tier(const struct conf_line *line)
{
    return conf_number(conf_get_either(line, "Priority", "PriorityTier"), 1);
}

const char *sharing_tier_key(const struct conf_line *line)
{
    if (conf_get(line, "Priority"))
        return "Priority";
    return "PriorityTier";
}

bool sharing_outranks_by_choice(const struct conf_line *line, uint64_t tier)
{
    return conf_own_either(line, "Priority", "PriorityTier") && sharing_tier(line) > tier;
}

bool sharing_tiers_preempt(const struct conf *conf)
{
    return conf_mentions(conf, "PreemptType", "partition_prio") ||
           conf_mentions(conf, "PreemptMode", "gang");
}

const struct conf_partition *sharing_odd_partition(const struct conf_node *node)
{
    const struct conf_partition *forced = NULL;
    bool has_plain = false;

    list_each (partition, node->partitions) {
        const struct conf_pair *pair = conf_get_either(partition->line, "OverSubscribe", "Shared");

        if (!is_open(partition))
            continue;
        if (strcasestr(conf_text(pair, ""), "force"))
            forced = partition;
        else
            has_plain = true;
    }
    if (!has_plain)
        return NULL;
    return forced;
}

struct sharing_range sharing_widen(struct sharing_range range, uint64_t value)
{
    if (range.most == 0 || value < range.least)
        range.least = value;
    range.most = MAX(range.most, value);
    return range;
}

bool sharing_is_narrow(struct sharing_range range)
{
    return range.least > 0 && range.least >= range.most / 2;
}

/* Return true if the pair, which may be NULL, sets a limit that is neither 0 nor unlimited. */
static bool is_limit(const struct conf_pair *pair)
{
    return conf_number(pair, 0) > 0 && pair->number != CONF_UNLIMITED;
}

struct sharing_range sharing_mib_per_cpu(const struct conf_partition *partition)
{
    const struct conf_pair *limit = conf_get(partition->line, "MaxMemPerNode");
    struct sharing_range range = {0};

    list_each (node, partition->nodes) {
        uint64_t mib = node->group->memory_mib - node->group->reserved_mib;

        if (is_limit(limit))
            mib = MIN(mib, limit->number);
        range = sharing_widen(range, MAX(mib / node->group->cpus, 1));
    }
    return range;
}

bool sharing_has_default_memory(const struct conf *conf, const struct conf_line *line)
{
    static const char *const keys[] = {"DefMemPerCPU", "DefMemPerNode", "DefMemPerGPU",
                                       "MaxMemPerCPU"};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (is_limit(conf_get(line, keys[i])) || is_limit(conf_setting(conf, keys[i])))
            return true;
    return false;
}
